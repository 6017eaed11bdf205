import { expect, test } from "vitest";
import { Compactor } from "../../src/log/compactor.ts";
import { cases } from "../support/effort.ts";
import { bytesFor, DATA, forSeeds, Machine, segmentPath } from "./machine.ts";
import { GROUPS, Store } from "./store.ts";

const SEGMENT_BYTES = 100_000;
const BODY_BYTES = 10_000;
const PER_SEGMENT = SEGMENT_BYTES / BODY_BYTES;

/** Fills segments, and drops all but the bodies that `isKept` picks. */
async function filled(segmentCount, isKept, seed = 1) {
  const machine = new Machine(seed, { segmentBytes: SEGMENT_BYTES });
  const store = await Store.open(machine);
  const keys = Array.from({ length: segmentCount * PER_SEGMENT }, (_, i) => store.put(GROUPS[i % 3], BODY_BYTES));
  for (const key of keys) if (!isKept(key)) store.drop(GROUPS[key % 3], key);
  await machine.settle();
  return { machine, store, compactor: store.startCompactor(), disk: machine.disk, kept: keys.filter(isKept) };
}

async function compact({ machine, compactor }, isUrgent = false) {
  compactor.poke(isUrgent);
  await machine.settle();
  expect(machine.failures).toEqual([]);
}

async function expectAfterCrash({ machine, kept }) {
  machine.crash();
  const store = await Store.open(machine);
  expect([...store.bodies.keys()].sort((a, b) => a - b)).toEqual(kept);
  expect(await machine.finish(store.wrongBodies())).toEqual([]);
  return store;
}

const firstOfSegment = (key) => key % PER_SEGMENT === 0;

test("a segment goes, unasked, when its last body does", async () => {
  const { machine, store, disk } = await filled(2, (key) => key === 0 || key >= PER_SEGMENT);
  expect(disk.files(DATA)).toContain(segmentPath(1));
  store.drop(1, 0);
  await machine.settle();

  expect(disk.files(DATA).filter((path) => path.includes("0000000001"))).toEqual([]);
});

test("one old body does not pin the segments after it, and the groups outlive their first snapshots", async () => {
  const setup = await filled(10, (key) => key === 15);
  const { serials } = setup.store;
  await compact(setup);

  expect(setup.store.log.segments.map(({ number }) => number)).toEqual([2, 11]);
  expect(setup.disk.usedBytes).toBeLessThan(1.3 * SEGMENT_BYTES);
  expect((await expectAfterCrash(setup)).serials).toEqual(serials);
});

test("mostly dead segments are emptied and removed", async () => {
  const setup = await filled(20, firstOfSegment);
  await compact(setup);

  expect(setup.disk.usedBytes).toBeLessThan(setup.kept.length * BODY_BYTES + 4.5 * SEGMENT_BYTES);
  await expectAfterCrash(setup);
});

test("sparse segments go beside a deep queue, whose snapshot no single round would pay for", async () => {
  const setup = await filled(40, firstOfSegment);
  setup.store.groups.get(1).checkpointBytes = 6 * SEGMENT_BYTES;
  await compact(setup);

  expect(setup.disk.usedBytes).toBeLessThan(setup.kept.length * BODY_BYTES + 6 * SEGMENT_BYTES);
  await expectAfterCrash(setup);
});

test("mostly live segments are left alone, even in an alarm", async () => {
  const setup = await filled(20, (key) => key % PER_SEGMENT < 6);
  await compact(setup, true);

  const withBodies = Array.from({ length: 20 }, (_, i) => segmentPath(i + 1));
  expect(setup.disk.files(DATA)).toEqual(expect.arrayContaining(withBodies));
});

test("bodies that are smaller than their records' headers are not copied again and again", async () => {
  const machine = new Machine(1, { segmentBytes: SEGMENT_BYTES });
  const store = await Store.open(machine);
  for (let i = 0; i < 4000; i++) store.put(GROUPS[0], 10);
  store.groups.get(GROUPS[0]).checkpoint = () => store.log.appendCheckpoint(GROUPS[0], Buffer.from("small"));
  await machine.settle();
  const compactor = store.startCompactor();
  const pokeInAlarm = async () => {
    compactor.poke(true);
    for (let steps = 0; steps < 1000 && (await machine.step()); steps++);
  };
  for (let i = 0; i < 3; i++) await pokeInAlarm();

  machine.disk.counts = {};
  await pokeInAlarm();
  expect(machine.disk.counts).toEqual({});
});

test("a little garbage is tolerated, but not in an alarm", async () => {
  const setup = await filled(3, firstOfSegment);
  await compact(setup);
  expect(setup.disk.counts.remove).toBeUndefined();

  await compact(setup, true);
  expect(setup.disk.usedBytes).toBeLessThan(4 * BODY_BYTES);
  await expectAfterCrash(setup);
});

test("an alarm frees the segment that is being appended to, and then comes to rest", async () => {
  const setup = await filled(0.5, () => false);
  await compact(setup, true);
  expect(setup.disk.usedBytes).toBeLessThan(1000);

  setup.disk.counts = {};
  await compact(setup, true);
  expect(setup.disk.counts).toEqual({});
});

test("compaction fits in a reserve of two segments", async () => {
  const setup = await filled(20, (key) => key % PER_SEGMENT < 4);
  setup.disk.capacityBytes = setup.disk.usedBytes + 2 * SEGMENT_BYTES;
  await compact(setup, true);

  expect(setup.disk.usedBytes).toBeLessThan(10 * SEGMENT_BYTES);
});

test("a segment is not removed under a read", async () => {
  const setup = await filled(3, (key) => key === 0);
  const { machine, store, compactor, disk } = setup;
  const read = store.log.read([store.bodies.get(0)]);
  store.drop(1, 0);
  compactor.poke(false);
  await machine.settle(({ kind }) => kind === "read");
  expect(disk.files(DATA)).toContain(segmentPath(1));

  expect(await machine.finish(read)).toEqual([bytesFor(0, BODY_BYTES)]);
  await machine.settle();
  expect(disk.files(DATA)).not.toContain(segmentPath(1));
});

test("a damaged body stops compaction, and is neither copied nor deleted", async () => {
  const { machine, store, compactor, disk } = await filled(3, firstOfSegment);
  const { offset } = store.bodies.get(0);
  disk.flipBit(segmentPath(1), offset + 100);
  compactor.poke(true);
  await machine.settle();

  expect(machine.failures.map(({ message }) => message)).toEqual([
    expect.stringContaining(`${segmentPath(1)} is damaged at offset ${offset},`),
  ]);
  expect(disk.files(DATA)).toContain(segmentPath(1));
});

test("a crash after any step of a compaction loses no live body", async () => {
  await forSeeds(cases(3), async (seed) => {
    for (let steps = 0, isRunning = true; isRunning; steps++) {
      const setup = await filled(4, (key) => key % PER_SEGMENT < 3, seed * 1000 + steps);
      setup.compactor.poke(true);
      for (let left = steps; left > 0; left--) isRunning = await setup.machine.step();
      if (!isRunning) expect(setup.disk.files(DATA)).not.toContain(segmentPath(1));
      await expectAfterCrash(setup);
    }
  });
});

test("a group is checkpointed by the count of records, so a restart passes over few however long the log is", async () => {
  const machine = new Machine();
  const { log } = await machine.open();
  const groups = new Map(
    [1, 2].map((id) => [id, { checkpointBytes: 1, checkpoint: () => log.appendCheckpoint(id, Buffer.of(id)) }]),
  );
  for (const group of groups.values()) group.checkpoint();
  new Compactor(log, { groupOf: (id) => groups.get(id), bodyHolders: () => [] }, machine).start();
  log.appendEntry(2, Buffer.from("the idle group's last"));
  for (let round = 0; round < 20; round++) {
    // Every body stays, so no segment is worth removing.
    for (let i = 0; i < 10_000; i++) log.appendEntry(1, Buffer.of(1), log.hold(1, bytesFor(i, 100)));
    await machine.settle();
  }
  machine.kill();

  const { replay } = await machine.open();
  expect(replay.checkpoints.replayWork).toBeLessThan(80_000);
  expect(replay.entriesOf(1).length).toBeLessThan(70_000);
  expect([...replay.checkpoints.groups.keys()]).toEqual([1, 2]);
});

test("a group is also checkpointed by the length of its commands, though they are few", async () => {
  const machine = new Machine();
  const { log } = await machine.open();
  const group = { checkpointBytes: 1, checkpoint: () => log.appendCheckpoint(1, Buffer.of(1)) };
  group.checkpoint();
  const compactor = new Compactor(log, { groupOf: () => group, bodyHolders: () => [] }, machine);
  compactor.start();
  for (let round = 0; round < 20; round++) {
    for (let i = 0; i < 100; i++) log.appendEntry(1, Buffer.alloc(8192), log.hold(1, bytesFor(i, 100)));
    compactor.poke(false);
    await machine.settle();
  }
  machine.kill();

  const { replay } = await machine.open();
  expect(replay.entriesOf(1).length).toBeLessThan(1000);
});

test("a body that two groups store is written once, and stays until both have let go", async () => {
  const machine = new Machine(1, { segmentBytes: SEGMENT_BYTES });
  const store = await Store.open(machine);
  const bytes = bytesFor("shared", 2 * SEGMENT_BYTES);
  const put = (group, serial) => {
    const body = store.log.hold(group, bytes);
    store.log.appendEntry(group, Buffer.from(JSON.stringify({ serial })), body);
    store.groups.get(group).apply({ serial }, body);
  };
  put(1, 0);
  put(2, 1);
  store.drop(1, 0);
  store.startCompactor();
  await machine.settle();
  expect(machine.disk.usedBytes).toBeLessThan(1.1 * bytes.length);
  machine.crash();

  const restarted = await Store.open(machine);
  expect((await machine.finish(restarted.log.read([restarted.bodies.get(1)])))[0].equals(bytes)).toBe(true);
  restarted.drop(2, 1);
  restarted.startCompactor();
  await machine.settle();
  expect(machine.disk.usedBytes).toBeLessThan(SEGMENT_BYTES);
});
