import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { RecordKind } from "../../src/log/format.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drain, numberOf, publish, range } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";
import {
  bodyOf,
  contentsOf,
  flip,
  logFiles,
  publishEach,
  recordsOf,
  recordWith,
  repaired,
  runRepair,
  SMALL_SEGMENTS,
} from "./support.ts";

const ALL = range(1, 40);

const pagesOf = (dataDir, group) =>
  recordsOf(dataDir).filter((record) => record.kind === RecordKind.page && record.group === group);
const damage = ({ path, bodyAt }) => flip(path, bodyAt + 6);

/** A disk alarm makes the node remove a segment of garbage, for which it checkpoints the queues that have entries there. */
async function stopAfterCompaction(broker, channel, lastWrite) {
  await declare(channel, "passing");
  for (const number of range(1, 10)) await publish(channel, "passing", [number], { bodyBytes: 10_000 });
  await lastWrite();
  for (const number of range(1, 10)) await publish(channel, "passing", [number], { bodyBytes: 10_000 });
  await channel.purgeQueue("passing");
  await broker.stop();
  const { path } = recordsOf(broker.dataDir).findLast(({ bodyBytes }) => bodyBytes > 2000 && bodyBytes < 3000);
  broker.settings = { ...SMALL_SEGMENTS, "disk_free_limit.absolute": "100000GB" };
  await broker.start();
  await eventually(() => expect(logFiles(broker.dataDir).filter((file) => path.endsWith(file))).toEqual([]));
  await broker.stop();
  return broker.dataDir;
}

/** Its checkpoint names pages. Compaction has moved the last messages, and the others still have their entries. */
async function pagedDirectory() {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  await declare(channel, "classic");
  await publishEach(channel, "classic", ALL.slice(0, -1));
  return stopAfterCompaction(broker, channel, () => publishEach(channel, "classic", ALL.slice(-1)));
}

/** The queues `classic` and `quorum` share every body. */
async function sharedDirectory() {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  for (const queue of ["classic", "quorum"]) {
    await declare(channel, queue, queue);
    await channel.bindQueue(queue, "amq.fanout", "");
  }
  for (const number of ALL) {
    channel.publish("amq.fanout", "both", bodyOf("both", number), { persistent: true });
    await channel.waitForConfirms();
  }
  await broker.stop();
  return broker.dataDir;
}

/** Leaves a log without entries. */
async function rewrite(dataDir) {
  flip(recordsOf(dataDir)[0].path, 0);
  expect((await runRepair(dataDir, { settings: SMALL_SEGMENTS })).report).toContain("repaired");
  rmSync(`${dataDir}/before-repair-1`, { recursive: true });
}

test("the entries put the messages of damaged pages back in their queue, and the others are unclaimed", async () => {
  const dataDir = await pagedDirectory();
  const pages = pagesOf(dataDir, 1);
  expect(pages.length).toBeGreaterThan(5);
  const entries = recordsOf(dataDir).filter(({ kind, group }) => kind === RecordKind.entry && group === 1);
  const told = ALL.filter((number) =>
    entries.some(({ text }) => text.includes(bodyOf("classic", number).toString("latin1", 0, 60))),
  );
  expect(told.length).toBeGreaterThan(20);
  for (const record of [...pages, recordWith(dataDir, "7 classic ")]) damage(record);
  const { report, contents } = await repaired(dataDir);
  expect(report).toContain("messages: 39 kept, 1 lost\n");
  expect(contents.classic).toEqual(expect.arrayContaining(told.filter((number) => number !== 7)));
  const found = [...contents.classic, ...contents["salvaged/unclaimed"]];
  expect(found.sort((a, b) => a - b)).toEqual(ALL.filter((number) => number !== 7));
});

test("a damaged checkpoint costs none of the messages that compaction has moved", async () => {
  const dataDir = await pagedDirectory();
  for (const record of recordsOf(dataDir)
    .filter(({ kind, group }) => kind === RecordKind.checkpoint && group === 1)
    .slice(1)) {
    damage(record);
  }
  const { contents } = await repaired(dataDir);
  expect(new Set(Object.values(contents).flat())).toEqual(new Set(ALL));
});

test("without entries, the messages of a damaged page are unclaimed, and no others are", async () => {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  for (const queue of ["classic", "late"]) {
    await declare(channel, queue);
    await publishEach(channel, queue, range(1, 6));
  }
  await broker.stop();
  await rewrite(broker.dataDir);
  damage(pagesOf(broker.dataDir, 1)[0]);
  const { report, contents } = await repaired(broker.dataDir);
  expect(report).toContain("queue 'classic' in vhost '/': 1 kept, 0 lost, up to 5 unaccounted for; look for those");
  expect(contents).toEqual({ classic: [6], late: range(1, 6), "salvaged/unclaimed": range(1, 5) });
});

test("a damaged shared body is lost for each queue, and the others stay shared", async () => {
  const dataDir = await sharedDirectory();
  damage(recordWith(dataDir, "7 both "));
  const { report } = await runRepair(dataDir);
  expect(recordsOf(dataDir).filter(({ text }) => text.includes(" both "))).toHaveLength(39);
  expect(report).toMatch(/'classic'.* 39 kept, 1 lost\n.*'quorum'.* 39 kept, 1 lost\n.* 78 kept, 2 lost/);
  const kept = ALL.filter((number) => number !== 7);
  expect(await contentsOf(dataDir, report)).toEqual({ classic: kept, quorum: kept });
});

test("the shared messages of a damaged page are unclaimed although another queue keeps them", async () => {
  const dataDir = await sharedDirectory();
  await rewrite(dataDir);
  damage(pagesOf(dataDir, 2)[1]);
  const { classic, quorum, "salvaged/unclaimed": unclaimed } = (await repaired(dataDir)).contents;
  expect(classic).toEqual(ALL);
  expect(unclaimed).toHaveLength(5);
  expect(quorum).toEqual(ALL.filter((number) => !unclaimed.includes(number)));
});

test("of a batch, only the persistent messages that were not acknowledged are kept, each with its priority", async () => {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "classic", "classic", { "x-max-priority": 2 });
  for (const number of range(1, 9)) {
    channel.sendToQueue("classic", bodyOf("classic", number), {
      persistent: number !== 2,
      priority: number > 6 ? 1 : 0,
    });
  }
  await channel.waitForConfirms();
  channel.ack(await channel.get("classic"));
  await channel.checkQueue("classic");
  await broker.stop();
  await rewrite(broker.dataDir);
  await broker.start();
  expect((await drain(await broker.channel(), "classic")).map(numberOf)).toEqual([8, 9, 1, 3, 4, 5, 6]);
});
