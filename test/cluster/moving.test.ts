import { expect, test } from "vitest";
import { browse, browseAll, jobAtEnd, jobNow, numbersIn, startJob, untilJob } from "../api/message-support.ts";
import { clientOf } from "../api/support.ts";
import { declare, drainNumbers, publish, QUEUE_TYPES, range } from "../support/clients.ts";
import { leaderOf, startCluster } from "../support/cluster.ts";

test("any node browses and moves the messages of queues that others lead, and answers for the job", async () => {
  const [n1, n2, n3] = (await startCluster()).nodes;
  const [first, second] = [await n1.channel(), await n2.channel()];
  for (const type of QUEUE_TYPES) {
    await declare(first, `from-${type}`, type);
    await declare(second, `to-${type}`, type);
    await publish(first, `from-${type}`, range(1, 30));
    expect(numbersIn(await browseAll(clientOf(n3), `from-${type}`, { contains: "3", count: 1 }))).toEqual([
      3, 13, 23, 30,
    ]);
    const job = await startJob(clientOf(n3), "move", `from-${type}`, { to: `to-${type}` });
    expect(await jobAtEnd(clientOf(n2), job)).toMatchObject({ node: "n3", state: "done", processed: 30 });
    expect(await drainNumbers(first, `to-${type}`)).toEqual(range(1, 30));
  }
  expect(await clientOf(n1).get("/message-jobs/%2F")).toHaveLength(2);
});

test("a move and a cursor go on when the source's leader is lost, and take no more than was asked for", async () => {
  const [n1, n2] = (await startCluster()).nodes;
  const [api, channel] = [clientOf(n2), await n2.channel()];
  await declare(await n1.channel(), "from", "quorum");
  await declare(channel, "to", "quorum");
  expect(await leaderOf(n2, "from")).toBe("n1");
  await publish(channel, "from", range(1, 20_005));
  const { cursor } = await browse(api, "from", { contains: "20002", count: 1 });

  const job = await startJob(api, "move", "from", { to: "to", count: 20_000 });
  while ((await jobNow(api, job)).processed === 0);
  n1.network.pull();
  expect((await jobNow(api, job)).state).toBe("running");

  expect(numbersIn(await browseAll(api, "from", { cursor }))).toEqual([20_003, 20_004, 20_005]);
  expect(await jobAtEnd(api, job)).toMatchObject({ state: "done", processed: 20_000 });
  const moved = await drainNumbers(channel, "to");
  expect([...new Set(moved)]).toEqual(range(1, 20_000));
  expect(moved.length).toBeLessThanOrEqual(21_000);
  expect(await drainNumbers(channel, "from")).toEqual(range(20_001, 20_005));
});

test("a move waits for a target whose node is away", async () => {
  const [n1, n2] = (await startCluster()).nodes;
  const [api, channel] = [clientOf(n1), await n1.channel()];
  await declare(channel, "from", "quorum");
  await declare(await n2.channel(), "to", "classic");
  await publish(channel, "from", range(1, 10));
  await n2.stop();
  const job = await startJob(api, "move", "from", { to: "to" });
  await untilJob(api, job, { state: "running", processed: 0, reason: "queue 'to' in vhost '/' is not available" });
  expect(await api.status("GET", "/queues/%2F/to/messages")).toBe(503);

  await n2.start();
  expect(await jobAtEnd(api, job)).toMatchObject({ state: "done", processed: 10 });
  expect(await drainNumbers(channel, "to")).toEqual(range(1, 10));
});
