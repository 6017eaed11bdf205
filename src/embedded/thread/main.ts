// The entry of a broker's thread. It runs one broker at a time. An error that it does not catch ends the thread, and
// reaches the host as the broker's failure.
import { Session } from "node:inspector";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { heapProbe } from "../../platform/memory.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { nodePlatform } from "../../platform/platform.ts";
import type { ThreadMessage, ThreadRequest } from "../messages.ts";
import { Supervisor } from "./supervisor.ts";

const IDLE_AFTER_MS = 2000;

// The host's limit on the heap holds for this thread too, and the memory probe looks for it here. `env` is a copy.
process.env.NODE_OPTIONS = workerData;

const host = parentPort as MessagePort;
const platform = nodePlatform(heapProbe(0, collectGarbage));
let inspector: Session | undefined;
let supervisor: Supervisor | undefined;
let idleTimer: NodeJS.Timeout | undefined;

host.on("message", async ({ id, ...request }: ThreadRequest & { id: number }) => {
  try {
    send({ kind: "done", id, result: await perform(request) });
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    send({ kind: "refused", id, reason: error.message });
  }
});

async function perform({ method, argument }: ThreadRequest): Promise<unknown> {
  if (method !== "start") {
    await supervisor?.[method](argument as never);
    if (method === "stop") rest();
    return undefined;
  }
  clearTimeout(idleTimer);
  try {
    supervisor = new Supervisor(argument, platform, (record) => send({ kind: "log", record }));
    return await supervisor.start();
  } catch (error) {
    rest();
    throw error;
  }
}

function rest(): void {
  supervisor = undefined;
  idleTimer = setTimeout(() => send({ kind: "idle" }), IDLE_AFTER_MS);
}

/** Collects this thread's heap, a moment later. `gc()` would need a flag of V8, and those hold for the whole process. */
function collectGarbage(): void {
  if (!inspector) {
    inspector = new Session();
    inspector.connect();
  }
  inspector.post("HeapProfiler.collectGarbage");
}

function send(message: ThreadMessage): void {
  host.postMessage(message);
}
