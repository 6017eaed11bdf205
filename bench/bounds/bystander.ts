// A quiet publisher that times its confirms. It has a thread of its own, so that it does not time the load's event loop.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { isMainThread, type MessagePort, parentPort, Worker, workerData } from "node:worker_threads";
import { connect } from "amqplib";
import { declare } from "./traffic.ts";

const PAUSE_MS = 20;

/** Resolves when it is connected, to a function that returns the p99 of its confirms while `work` runs. */
export async function startBystander(port: number): Promise<(work: Promise<unknown>) => Promise<number>> {
  const worker = new Worker(new URL(import.meta.url), { workerData: port });
  await once(worker, "message");
  return async (work) => {
    const waitsMs: number[] = [];
    worker.on("message", (waitMs: number) => waitsMs.push(waitMs));
    await work;
    await worker.terminate();
    return waitsMs.sort((a, b) => a - b)[Math.floor(0.99 * waitsMs.length)] as number;
  };
}

async function publishForEver(port: number, parent: MessagePort): Promise<void> {
  const channel = await (await connect(`amqp://127.0.0.1:${port}`, { noDelay: true })).createConfirmChannel();
  await declare(channel, "aside");
  for (;;) {
    const startMs = performance.now();
    channel.sendToQueue("aside", Buffer.alloc(100), { persistent: true });
    await channel.waitForConfirms();
    parent.postMessage(performance.now() - startMs);
    await sleep(PAUSE_MS);
  }
}

if (!isMainThread) await publishForEver(workerData, parentPort as MessagePort);
