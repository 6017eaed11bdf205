import {
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { crc32 } from "node:zlib";
import { expect, test } from "vitest";
import { FLUSH_MAGIC, RecordKind, SEGMENT_HEADER_BYTES } from "../../src/log/format.ts";
import { seeds, TIMEOUT_MS } from "../fuzz/support.ts";
import { seededRandom } from "../raft/seeded-random.ts";
import { localBroker, startBroker } from "../support/broker.ts";
import { declare, drain, drainNumbers, publish, range } from "../support/clients.ts";
import { memberNames, startCluster } from "../support/cluster.ts";
import { temporaryDirectory, Weir } from "../support/processes.ts";
import { eventually } from "../support/waiting.ts";
import {
  contentsOf,
  copyOf,
  digestsOf,
  FORMAT_1,
  flip,
  logFiles,
  publishEach,
  recordsOf,
  recordWith,
  repaired,
  runRepair,
  SMALL_SEGMENTS,
} from "./support.ts";

const ACKED = range(1, 5);
const ALL = { classic: range(6, 40), quorum: range(101, 140), late: range(201, 210) };
const SEEDS = seeds(20);

/** Three queues in a few segments, after a clean stop. */
async function filledDirectory() {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  await declare(channel, "classic");
  await declare(channel, "quorum", "quorum");
  await declare(channel, "late");
  await publishEach(channel, "classic", [...ACKED, ...ALL.classic]);
  for (const _ of ACKED) channel.ack(await channel.get("classic"));
  await publishEach(channel, "quorum", ALL.quorum);
  await publishEach(channel, "late", ALL.late);
  await broker.stop();
  return broker.dataDir;
}

const without = (numbers, lost) => numbers.filter((number) => number !== lost);

test("what a start mends by itself is left to it", async () => {
  const dataDir = await filledDirectory();
  const records = recordsOf(dataDir);
  flip(records[0].index, 40);
  truncateSync(records.at(-1).path, statSync(records.at(-1).path).size - 1);
  const before = digestsOf(dataDir);
  expect((await runRepair(dataDir)).report).toMatch(/damaged index.*\n.*torn write.*\n.*nothing to repair/);
  expect(digestsOf(dataDir)).toEqual(before);
  expect(await contentsOf(dataDir, "")).toEqual(ALL);
});

test("a damaged body stops the node, which names the way out, and costs only its own messages", async () => {
  const dataDir = await filledDirectory();
  const { path, bodyAt } = recordWith(dataDir, "7 classic ");
  flip(path, bodyAt + 500);
  const broker = await startBroker({}, { dataDir: copyOf(dataDir) });
  const fault = broker.fault();
  drain(await broker.channel(), "classic").catch(() => {});
  expect((await fault).message).toMatch(new RegExp(`${basename(path)} is damaged at offset ${bodyAt},.*weir repair`));

  const before = digestsOf(dataDir);
  const dryRun = await new Weir(["repair", "--data-dir", dataDir, "--dry-run"]).exited;
  expect(dryRun).toMatchObject({ status: 1, stderr: expect.stringContaining("is damaged") });
  expect(dryRun.stdout.split("\n")).toEqual([
    `${basename(path)} has a damaged body at offset ${bodyAt}`,
    "queue 'classic' in vhost '/': 34 kept, 1 lost",
    "durable queues: 3; messages: 84 kept, 1 lost",
    "",
  ]);
  expect(digestsOf(dataDir)).toEqual(before);
  expect((await repaired(dataDir)).contents).toEqual({ ...ALL, classic: without(ALL.classic, 7) });
});

test.each([
  ["a segment's salt", () => 17],
  ["a flush header", () => SEGMENT_HEADER_BYTES + 11],
  ["the head of a record that an index repeats", ({ offset }) => offset + 12],
])("a flipped bit in %s costs nothing", async (_, offsetIn) => {
  const dataDir = await filledDirectory();
  const record = recordWith(dataDir, "7 classic ");
  flip(record.path, offsetIn(record));
  expect((await repaired(dataDir)).contents).toEqual(ALL);
});

test("without an index, a damaged head costs its record, and the report says how much that may be", async () => {
  const dataDir = await filledDirectory();
  const { path, index, offset } = recordWith(dataDir, "7 classic ");
  flip(path, offset + 13);
  rmSync(index);
  const { report, contents } = await repaired(dataDir);
  expect(report).toContain("queue 'classic' in vhost '/': 34 kept, 0 lost, up to 1 unaccounted for");
  expect(contents).toEqual({ ...ALL, classic: without(ALL.classic, 7) });
});

test("the report warns of the definitions when their last change is what was lost", async () => {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  await declare(channel, "classic");
  await broker.api("PUT", "/users/dismissed", { password: "p" });
  await broker.api("DELETE", "/users/dismissed");
  await publishEach(channel, "classic", range(1, 40));
  await broker.stop();
  const { dataDir } = broker;
  const { path, index, offset } = recordWith(dataDir, "delete-user");
  flip(path, offset + 60);
  rmSync(index);
  expect((await runRepair(dataDir)).report).toContain("the latest changes to the definitions may be lost: check users");
});

test("a lost declare puts no message into another queue", async () => {
  const dataDir = await filledDirectory();
  const { path, index, offset } = recordWith(dataDir, '"name":"quorum"');
  flip(path, offset + 60);
  rmSync(index);
  const { report, contents } = await repaired(dataDir);
  expect(report).toContain("changes to the definitions are lost");
  expect(contents).toEqual({
    classic: ALL.classic,
    late: [],
    "salvaged/queue-2": ALL.quorum,
    "salvaged/queue-3": ALL.late,
  });
});

test.each([
  ["a queue's", 1, "salvaged/unclaimed"],
  ["the catalog's", 0, "salvaged/queue-1"],
])("messages outlive %s only checkpoint", async (_, group, refuge) => {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  await declare(channel, "classic");
  await declare(channel, "passing");
  await publishEach(channel, "classic", [1, 2, 3]);
  await publish(channel, "passing", range(1, 10), { bodyBytes: 10_000 });
  await channel.purgeQueue("passing");
  // A disk alarm forces the compaction that moves the three, and leaves only checkpoints to tell whose they are.
  broker.settings = { ...SMALL_SEGMENTS, "disk_free_limit.absolute": "100000GB" };
  await broker.restart();
  await eventually(() => expect(logFiles(broker.dataDir)).not.toContain("0000000001.log"));
  await broker.stop();
  for (const record of recordsOf(broker.dataDir)) {
    if (record.kind === RecordKind.checkpoint && record.group === group) flip(record.path, record.bodyAt + 6);
  }
  expect((await repaired(broker.dataDir)).contents[refuge]).toEqual([1, 2, 3]);
});

test(
  "seeded damage loses only messages whose records it hit, and never in silence",
  async () => {
    const original = await filledDirectory();
    const records = recordsOf(original);
    for (const seed of SEEDS) {
      const random = seededRandom(seed);
      const dataDir = copyOf(original);
      const hit = [];
      // Not the last segment, whose loss looks like a crash before it.
      const files = logFiles(dataDir).slice(0, -1);
      for (let left = 1 + random.below(3); left > 0; left--) {
        const [file] = files.splice(random.below(files.length), 1);
        const path = join(dataDir, file);
        const bytes = readFileSync(path);
        const own = records.filter((record) => basename(record.path) === file);
        const aimed = own[random.below(own.length + 1)];
        const at = Math.min(bytes.length - 1, aimed ? aimed.offset + random.below(40) : random.below(bytes.length));
        const [from, to, harm] = [
          [at, at + 1, () => flip(path, at, random.below(8))],
          [at, at + 4096, () => writeFileSync(path, bytes.fill(0, at, Math.min(bytes.length, at + 4096)))],
          [at, bytes.length, () => truncateSync(path, at)],
          [0, bytes.length, () => rmSync(path)],
        ][random.below(4)];
        harm();
        // A flush is read on from its next header at the latest, and here it has at most a message and a few marks.
        hit.push(...own.filter(({ offset, bodyAt, bodyBytes }) => offset < to + 200 && bodyAt + 4 + bodyBytes > from));
      }
      const { report, refusal } = await runRepair(dataDir);
      expect(refusal, `seed ${seed}`).toBeUndefined();
      const found = new Set(Object.values(await contentsOf(dataDir, report)).flat());
      const lost = Object.entries(ALL).flatMap(([queue, numbers]) =>
        numbers.filter((number) => !found.has(number)).map((number) => `${number} ${queue} `),
      );
      const spared = lost.filter((message) => !hit.some(({ text }) => text.includes(message)));
      expect(spared, `seed ${seed}\n${report}`).toEqual([]);
      if (!report.includes("lost more than is counted")) {
        expect(Number(/(\d+) lost\n.*$/.exec(report)?.[1] ?? 0), `seed ${seed}\n${report}`).toBeGreaterThanOrEqual(
          lost.length,
        );
      }
    }
  },
  TIMEOUT_MS,
);

test("a newer format, a running node and a directory without a log are refused", async () => {
  const dataDir = await filledDirectory();
  const broker = await startBroker({}, { dataDir });
  expect((await runRepair(dataDir)).refusal).toContain("locked by another process");
  await broker.stop();
  const { path } = recordsOf(dataDir)[0];
  const bytes = readFileSync(path);
  bytes.writeUInt32LE(3, 8);
  bytes.writeUInt32LE(crc32(bytes.subarray(0, 20)), 20);
  writeFileSync(path, bytes);
  expect((await runRepair(dataDir)).refusal).toContain("has format version 3");
  expect((await runRepair(temporaryDirectory())).refusal).toContain("holds no log");
  expect((await runRepair(join(dataDir, "typo"))).refusal).toContain("there is no data directory");
  expect(existsSync(join(dataDir, "typo"))).toBe(false);
});

test("a directory that is not migrated, or not to the end, is refused", async () => {
  const [old, unfinished] = [copyOf(FORMAT_1), await filledDirectory()];
  writeFileSync(join(unfinished, "migration-unfinished"), "");
  for (const dataDir of [old, unfinished]) {
    flip(recordsOf(dataDir)[0].path, 0);
    const before = digestsOf(dataDir);
    expect((await runRepair(dataDir)).refusal).toMatch(/start the node once to migrate it.*version 0\.1\.0/);
    expect(digestsOf(dataDir)).toEqual(before);
  }
});

test.each(["repair.moving-out", "repair.moving-in"])(
  "a repair that stopped at %s is finished by the next",
  async (stage) => {
    const dataDir = await filledDirectory();
    flip(recordsOf(dataDir)[0].path, 0);
    const before = digestsOf(dataDir);
    await runRepair(dataDir);
    const folder = join(dataDir, stage);
    renameSync(join(dataDir, "before-repair-1"), folder);
    mkdirSync(join(folder, "new"));
    const isMovingIn = stage === "repair.moving-in";
    for (const file of logFiles(dataDir).slice(isMovingIn ? 1 : 0))
      renameSync(join(dataDir, file), join(folder, "new", file));
    for (const file of isMovingIn ? [] : logFiles(folder).slice(2)) renameSync(join(folder, file), join(dataDir, file));

    await expect(localBroker({}, { dataDir }).start()).rejects.toThrow("run weir repair again");
    expect((await runRepair(dataDir)).refusal).toBeUndefined();
    expect(digestsOf(join(dataDir, "before-repair-1"))).toEqual(before);
    expect(await contentsOf(dataDir, "")).toEqual(ALL);
  },
);

test.runIf(process.geteuid?.() === 0)("what root makes belongs to the owner of the data directory", async () => {
  const dataDir = await filledDirectory();
  flip(recordsOf(dataDir)[0].path, 0);
  rmSync(join(dataDir, "lock"));
  const paths = () => ["", ...readdirSync(dataDir, { recursive: true })].map((name) => join(dataDir, name));
  const owners = () => new Set(paths().map((path) => `${statSync(path).uid}:${statSync(path).gid}`));
  for (const path of paths()) chownSync(path, 1234, 5678);
  await runRepair(dataDir, { isDryRun: true });
  expect(owners()).toEqual(new Set(["1234:5678"]));
  expect((await runRepair(dataDir)).report).toContain("repaired");
  expect(owners()).toEqual(new Set(["1234:5678"]));
});

/** As a crash leaves it, with one bit flipped in the flush of this message. */
function endInDamagedFlush(dataDir, text) {
  const { path, index, bodyAt, bodyBytes } = recordWith(dataDir, text);
  for (const file of logFiles(dataDir)) if (file > basename(path)) rmSync(join(dataDir, file));
  rmSync(index, { force: true });
  const nextFlushAt = readFileSync(path).indexOf(FLUSH_MAGIC, bodyAt + bodyBytes);
  if (nextFlushAt > 0) truncateSync(path, nextFlushAt);
  flip(path, bodyAt + 500);
}

test("a damaged last flush is counted, and one that a start has cut off goes with the originals", async () => {
  const dataDir = await filledDirectory();
  endInDamagedFlush(dataDir, "210 late ");
  const flushes = ["damaged-flush-1", "damaged-flush-2.pending"];
  for (const file of flushes) writeFileSync(join(dataDir, file), "");
  const { report, contents } = await repaired(dataDir);
  expect(report).toMatch(
    /ends in a damaged flush.*\ndamaged-flush-2.pending .* not counted\nqueue 'late'.* 9 kept, 1 lost/,
  );
  expect(contents).toEqual({ ...ALL, late: without(ALL.late, 210) });
  const flushesIn = (path) => readdirSync(path).filter((file) => file.startsWith("damaged-flush"));
  expect([flushesIn(dataDir), flushesIn(join(dataDir, "before-repair-1"))]).toEqual([[], flushes]);
});

test("a member of a cluster is told to rejoin blank, unless it is to go on alone", async () => {
  const cluster = await startCluster();
  const [n1, n2] = cluster.nodes;
  const channel = await n1.channel();
  await declare(channel, "quorum", "quorum");
  await declare(await n2.channel(), "classic");
  await publishEach(channel, "quorum", range(1, 9));
  await Promise.all(cluster.nodes.map((node) => node.stop()));
  const damaged = copyOf(n1.dataDir);
  const { path, bodyAt } = recordWith(damaged, "7 quorum ");
  flip(path, bodyAt + 500);
  const before = digestsOf(damaged);
  expect((await runRepair(damaged)).refusal).toMatch(/weir cluster replace.*--alone/);
  expect(digestsOf(damaged)).toEqual(before);
  const recoverable = copyOf(n1.dataDir);
  endInDamagedFlush(recoverable, "9 quorum ");
  expect(await runRepair(recoverable)).toEqual({ report: expect.stringMatching(/other nodes.*nothing to repair/) });

  const { report } = await runRepair(n1.dataDir, { goesAlone: true });
  expect(report).toContain(
    "queue 'classic' in vhost '/': this node was no member of it, so its messages are not here and are not counted\n" +
      "durable queues: 2, of which 1 on other nodes and not counted; messages: 9 kept, 0 lost",
  );
  const alone = await startBroker({}, { dataDir: n1.dataDir });
  const again = await alone.channel();
  await publishEach(again, "quorum", [10]);
  await publishEach(again, "classic", [11]);
  await alone.restart();
  const messages = await drain(await alone.channel(), "quorum");
  expect(messages.map(({ fields }) => fields.redelivered)).toEqual([...Array(9).fill(true), false]);
  expect(await drainNumbers(await alone.channel(), "classic")).toEqual([11]);
  await alone.stop();

  n1.expectedErrors.push("peer refused");
  n2.expectedErrors.push("peer refused");
  await Promise.all([n1.start(), n2.open()]);
  expect((await n2.logged({ msg: "peer refused" })).reason).toContain("belongs to another cluster");
  await n2.stop();

  await publishEach(await n1.channel(), "quorum", [12]);
  const blank = cluster.node("n2", ["n1", "n2"]);
  await blank.open();
  await blank.logged({ run: "weir cluster add n2" });
  expect((await n1.api("PUT", "/cluster/nodes/n2")).status).toBe(204);
  await blank.serving();
  await n1.api("POST", "/queues/quorum/replicas/on/n2/grow", { strategy: "all" });
  await n1.api("DELETE", "/queues/quorum/%2F/quorum/replicas/delete", { node: "n1" });
  expect(await memberNames(blank, "quorum")).toEqual(["n2"]);
  expect(await drainNumbers(await blank.channel(), "quorum")).toEqual([12]);
});
