import { expect, test } from "vitest";
import { drainNumbers, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";

test("more queues than fit in one slice of work fail over, and take back the member that returns", async () => {
  const [first, second, third] = (await startCluster()).nodes;
  const names = range(1, 300).map((n) => `q${n}`);
  const queues = names.map((name) => ({ vhost: "/", name, durable: true, arguments: { "x-queue-type": "quorum" } }));
  expect((await first.api("POST", "/definitions", { queues })).status).toBeLessThan(300);
  const channel = await second.channel();
  const publishToAll = (number) => Promise.all(names.map((name) => publish(channel, name, [number])));
  await publishToAll(1);

  first.network.pull();
  await publishToAll(2);
  await first.stop();
  first.network.plugIn();
  await first.start();
  await third.stop();
  await publishToAll(3);
  expect(await drainNumbers(channel, "q300")).toEqual([1, 2, 3]);
});
