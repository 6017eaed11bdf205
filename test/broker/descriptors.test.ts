import { once } from "node:events";
import { readdirSync } from "node:fs";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { declare, numberOf, openChannel, openConnection, publish, range } from "../support/clients.ts";
import { methodFrame } from "../support/frames.ts";
import { serveArgs, temporaryDirectory, Weir } from "../support/processes.ts";
import { RawClient } from "../support/raw-client.ts";
import { eventually } from "../support/waiting.ts";

const MAX_OPEN_FILES = 420;

test("out of descriptors, a node refuses new clients, keeps the old, and still rolls and reads its log", async () => {
  const dataDir = temporaryDirectory();
  const settings = ["--set", "storage.segment_size=256KiB", "--set", "storage.cache_size=2MiB"];
  const weir = new Weir([...serveArgs(dataDir), ...settings], { maxOpenFiles: MAX_OPEN_FILES });
  const { amqp, management, metrics } = JSON.parse(await weir.waitFor("stdout", /^.*"msg":"listening".*\n/m));
  const channel = await openChannel(await openConnection(amqp));
  const reader = await (await RawClient.connect(Number(new URL(amqp).port))).open();
  const queues = range(1, 300).map((number) => `q${number}`);
  await Promise.all(queues.map((queue) => declare(channel, queue)));

  const clients = [];
  await expect(async () => {
    while (clients.length < MAX_OPEN_FILES) clients.push(await openConnection(amqp));
  }).rejects.toThrow();
  await weir.waitFor("stdout", /connection refused: this node has as many as it may/);
  for (const url of [amqp, management, metrics]) {
    for (const _ of range(1, 130)) {
      const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
      onTestFinished(() => void socket.destroy());
      await once(socket, "connect");
    }
  }

  await Promise.all(queues.map((queue) => publish(channel, queue, [1], { bodyBytes: 20_000 })));
  expect(readdirSync(dataDir).length).toBeGreaterThan(20);
  // All at once, and most from the disk.
  const numbers = queues.map((_, i) => i + 2);
  for (const channel of numbers) await reader.call("channel.open", { channel });
  reader.write(...numbers.map((channel, i) => methodFrame(channel, "basic.get", { queue: queues[i], noAck: true })));
  for (const _ of queues) expect(numberOf(await reader.next("basic.get-ok"))).toBe(1);

  await clients.pop().close();
  await eventually(() => openConnection(amqp));
  expect((await weir.kill("SIGTERM")).status).toBe(0);
});
