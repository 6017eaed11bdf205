import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { SnapshotReceiver } from "../../src/groups/host/snapshot-receiver.ts";
import {
  declare,
  drain,
  drainNumbers,
  numbered,
  numberOf,
  publish,
  publishOne,
  range,
  readyCount,
} from "../support/clients.ts";
import { leaderOf, startCluster } from "../support/cluster.ts";
import { eventually, standstill } from "../support/waiting.ts";
import { publishUnbatched } from "./support.ts";

const MIB = 2 ** 20;
const BODY_BYTES = 200;
const [HAD, MISSED] = [300, 1200];

/** Leaves `behind` cut off, and the others without the entries that it has missed. `steps` lists what it is then sent. */
async function withFollowerBehind() {
  const [first, second, behind] = (await startCluster()).nodes;
  const channel = await first.channel();
  await declare(channel, "q", "quorum");
  // Without the second, a confirm shows that the third has them.
  await second.stop();
  await publishUnbatched(channel, "q", range(1, HAD), BODY_BYTES);
  // One more entry tells it that they are committed.
  await publish(channel, "q", [HAD + 1], { bodyBytes: BODY_BYTES });
  await second.start();
  behind.network.pull();
  await publishUnbatched(channel, "q", range(HAD + 2, HAD + MISSED + 1), BODY_BYTES);
  await Promise.all([first.stop(), second.stop()]);
  await Promise.all([first.start(), second.start()]);
  // A snapshot has only what the new leader has applied so far.
  expect(await readyCount(await first.channel(), "q")).toBe(HAD + MISSED + 1);

  const take = vi.spyOn(SnapshotReceiver.prototype, "take");
  onTestFinished(() => take.mockRestore());
  const steps = (kind) =>
    take.mock.calls
      .map(([step], i) => ({ ...step, answer: take.mock.settledResults[i]?.value }))
      .filter((step) => step.kind === kind && step.group > 0);
  return { first, second, behind, steps };
}

/** Makes `behind` the only member that can lead, and reads the queue from it. */
async function expectAllFrom({ first, second, behind }) {
  await second.stop();
  await publish(await first.channel(), "q", [HAD + MISSED + 2], { bodyBytes: BODY_BYTES });
  await Promise.all([first.stop(), behind.stop()]);
  await Promise.all([second.start(), behind.start()]);
  const messages = await drain(await behind.channel(), "q");
  expect(await leaderOf(behind, "q")).toBe(behind.name);
  const expected = range(1, HAD + MISSED + 2).map((number) => String(numbered(number, BODY_BYTES)));
  expect(messages.map(({ content }) => String(content))).toEqual(expected);
}

test("a snapshot brings only the bodies that a follower lacks, and it serves them all as leader", async () => {
  const setup = await withFollowerBehind();
  setup.behind.network.plugIn();
  await eventually(() => expect(setup.steps("end")).not.toEqual([]));
  expect(setup.steps("batches").reduce((sum, { count }) => sum + count, 0)).toBeOneOf([MISSED, MISSED + 1]);
  await expectAllFrom(setup);
});

test("a member in a disk alarm refuses a snapshot's bodies, and catches up afterwards", async () => {
  const setup = await withFollowerBehind();
  const { behind, steps } = setup;
  behind.disk.freeBytes = 1000;
  await behind.logged({ level: "warn", resource: "disk" });
  behind.network.plugIn();
  await eventually(() => expect(steps("batches")[0]?.answer).toBe(false));
  expect(steps("end")).toEqual([]);
  behind.disk.freeBytes = 2 ** 40;
  await expectAllFrom(setup);
});

test("a member whose disk is full of messages that are gone makes room for the snapshot that it needs", async () => {
  const settings = { "storage.segment_size": "1MiB", "disk_free_limit.absolute": "4MiB" };
  const [first, second, full] = (await startCluster(3, settings)).nodes;
  const channel = await first.channel();
  await declare(channel, "q", "quorum");
  await second.stop();
  // A restart applies only some of so many entries.
  await publishUnbatched(channel, "q", range(1, 800), 20_000);
  await second.start();
  await full.stop();
  await channel.purgeQueue("q");
  await publishUnbatched(channel, "q", range(801, 2000));
  await channel.purgeQueue("q");
  await publish(channel, "q", range(2001, 2005), { bodyBytes: MIB });
  await Promise.all([first.stop(), second.stop()]);
  await Promise.all([first.start(), second.start()]);

  const sizeOf = (file) => statSync(join(full.dataDir, file), { throwIfNoEntry: false })?.size ?? 0;
  const usedBytes = () => readdirSync(full.dataDir).reduce((sum, file) => sum + sizeOf(file), 0);
  Object.defineProperty(full.disk, "freeBytes", { get: () => Math.max(1000, 12 * MIB - usedBytes()) });
  await full.start();
  await full.logged({ level: "warn", resource: "disk" });
  await eventually(async () => expect(await full.metric("rabbitmq_raft_last_applied")).toBeGreaterThan(2000));

  for (const { name } of [first, second]) {
    expect((await full.api("DELETE", "/queues/quorum/%2F/q/replicas/delete", { node: name })).status).toBe(204);
  }
  await full.restart();
  await publish(await first.channel(), "q", [2006]);
  expect(await drainNumbers(await full.channel(), "q")).toEqual(range(2001, 2006));
});

test("a leader whose disk is far behind stops confirming, although its followers are a majority", async () => {
  const [leader, follower] = (await startCluster(3, { "flow.budget": "1GiB" })).nodes;
  const channel = await leader.channel();
  await declare(channel, "q", "quorum");
  const bystander = await follower.channel();
  await declare(bystander, "aside");
  leader.disk.hold();
  let confirmed = 0;
  const publishing = (async () => {
    while (confirmed < 48 && (await publishOne(channel, "q", numbered(confirmed + 1, MIB)))) confirmed++;
  })();
  await eventually(() => expect(confirmed).toBeGreaterThanOrEqual(30));
  const otherWork = async () => {
    for (const number of range(1, 3)) await publish(bystander, "aside", [number], { bodyBytes: MIB });
  };
  expect(await standstill(() => confirmed, otherWork)).toBeLessThanOrEqual(33);

  leader.disk.release();
  await publishing;
  expect(await drainNumbers(channel, "q")).toEqual(range(1, 48));
});

test("a leader whose disk is far behind counts no message and no return twice", async () => {
  const [leader, follower] = (await startCluster(3, { "flow.budget": "1GiB" })).nodes;
  const [channel, flood] = [await follower.channel(), await leader.channel()];
  await declare(flood, "q", "quorum", { "x-max-length": 4, "x-overflow": "reject-publish" });
  await declare(flood, "bulk", "quorum");
  await publish(channel, "q", [1]);
  const held = await channel.get("q");
  leader.disk.hold();
  // Confirms stop at 32 MiB. Had more than a few not come by then, the queue would count as stuck and take no more.
  await publish(flood, "bulk", range(1, 30), { bodyBytes: MIB });
  for (const number of range(31, 40)) flood.sendToQueue("bulk", numbered(number, MIB));
  await eventually(async () => expect(await readyCount(channel, "bulk")).toBe(40));

  const [worker, publisher] = [channel, await follower.channel()];
  const answers = [];
  for (const number of range(2, 5)) {
    answers.push(publishOne(publisher, "q", numbered(number)));
    await eventually(async () => expect(await readyCount(worker, "q")).toBe(number - 1));
  }
  const applied = () => leader.metric("rabbitmq_raft_last_applied");
  const appliedBefore = await applied();
  worker.nack(held);
  await eventually(async () => expect(await applied()).toBeGreaterThan(appliedBefore));
  expect((await worker.get("q")).properties.headers["x-delivery-count"]).toBe(1);
  leader.disk.release();
  expect(await Promise.all(answers)).toEqual([true, true, true, true]);
});

test("a cluster that is restarted whole after many batches has just those that were not acknowledged", async () => {
  const { nodes } = await startCluster();
  const channel = await nodes[0].channel();
  await declare(channel, "q", "quorum");
  await publishUnbatched(channel, "q", range(1, 700));
  for (const number of range(1, 10)) expect(numberOf(await channel.get("q", { noAck: true }))).toBe(number);
  await publishUnbatched(channel, "q", range(701, 1500));
  await Promise.all(nodes.map((node) => node.stop()));
  await Promise.all(nodes.map((node) => node.start()));

  const next = await nodes[2].channel();
  await publish(next, "q", [1501]);
  expect(await drainNumbers(next, "q")).toEqual(range(11, 1501));
});
