import { expect, test } from "vitest";
import { indexFile, segmentFile } from "../../src/log/segment.ts";
import { range } from "../support/clients.ts";
import { checkpoint, command, enqueue, identity, logFiles, seal, segmentHeader } from "./format-1.ts";
import { DATA, fixtureFiles, Machine } from "./machine.ts";

const TAIL = 16;
const BEGIN_AND_END = ["migrating the data directory to a new storage format", "migrated the data directory"];
const whole = await (await Machine.with(fixtureFiles())).start();

function changed(change) {
  const files = fixtureFiles();
  change(files);
  return files;
}

function tear(files) {
  files.set(segmentFile(TAIL), Buffer.concat([files.get(segmentFile(TAIL)), Buffer.from("torn")]));
}

/** With segments of 1 KiB, its migration writes several. It ends in a torn write. */
function smallLog() {
  const entries = range(1, 60).map((id) => command(1, id, enqueue({ firstId: id })));
  const member = [checkpoint(2, { voters: ["self", "b"] }), command(2, 1, enqueue({ firstId: 1 }))];
  const files = logFiles([[identity(), checkpoint(1), ...member], entries]);
  return files.set(segmentFile(2), Buffer.concat([files.get(segmentFile(2)), Buffer.from("torn")]));
}

test("it runs once, says so, and changes no file of format 1", async () => {
  const machine = await Machine.with(fixtureFiles());
  await machine.migrate();
  for (const [name, bytes] of fixtureFiles()) expect(machine.files.get(name).equals(bytes), name).toBe(true);
  expect(await machine.start()).toEqual(whole);
  expect(await machine.start()).toEqual(whole);
  expect(machine.logged).toEqual(BEGIN_AND_END);
});

test.each([
  ["a torn write", tear],
  ["a segment without an index", (files) => files.delete(indexFile(14))],
  ["a damaged index", (files) => files.get(indexFile(14)).fill(0, 10, 20)],
  ["an empty newest segment", (files) => files.set(segmentFile(TAIL + 1), Buffer.alloc(0))],
  ["a newest segment without a flush", (files) => files.set(segmentFile(TAIL + 1), segmentHeader(TAIL + 1))],
  ["a torn first flush", (files) => files.set(segmentFile(TAIL + 1), Buffer.concat([segmentHeader(TAIL + 1)], 30))],
  ["a segment that compaction had yet to delete", (files) => files.set(segmentFile(1), smallLog().get(segmentFile(1)))],
])("a directory with %s is migrated whole", async (_, change) => {
  expect(await (await Machine.with(changed(change))).start()).toEqual(whole);
});

test("a directory whose first start crashed before its first flush is blank", async () => {
  expect(await (await Machine.with([[segmentFile(1), segmentHeader(1)]])).start()).toEqual({});
});

test.each(["kill", "crash"])("a %s at any step loses nothing, and neither does a second", async (how) => {
  const files = smallLog();
  const expected = await (await Machine.with(files)).start();
  expect(expected[1].ids).toEqual([1, 61]);
  let step = 0;
  for (let isInterrupted = true; isInterrupted; step++) {
    // The second falls into the undoing of the first, or anywhere after that.
    for (const second of [undefined, step % 2 === 0 ? 2 + ((step / 2) % 16) : (step * 37) % 90]) {
      const machine = await Machine.with(files, { seed: 100 * step + (second ?? 99), segmentBytes: 1024 });
      isInterrupted = await machine.migrateUntil(step, how);
      if (second !== undefined) await machine.migrateUntil(second, "crash");
      expect(await machine.start(), `steps ${step} and ${second}`).toEqual(expected);
      machine.disk.crash();
      expect(await machine.start(), `steps ${step} and ${second}, and a start`).toEqual(expected);
    }
  }
  expect(step).toBeGreaterThan(50);
});

test("without enough space it says how much it needs, and writes nothing", async () => {
  const machine = await Machine.with(changed(tear));
  machine.disk.capacityBytes = machine.disk.usedBytes + 2 ** 20;
  await expect(machine.migrate()).rejects.toThrow("needs 2 MiB of free disk space, and there are 1 MiB");
  expect(Object.keys(machine.disk.counts).sort()).toEqual(["close", "freeBytes", "list", "lock", "read", "sizeOf"]);
  machine.disk.capacityBytes += 2 ** 20;
  expect(await machine.start()).toEqual(whole);
});

test("a failed sync ends it, and the next start begins again", async () => {
  const machine = await Machine.with(fixtureFiles());
  const migration = machine.migrate();
  while (!machine.files.has(segmentFile(TAIL + 1))) await new Promise(setImmediate);
  machine.disk.failSyncs(1);
  await expect(migration).rejects.toThrow("EIO");
  expect(await machine.start()).toEqual(whole);
});

test.each([
  ["is missing", (files) => files.delete(segmentFile(14))],
  ["is damaged at offset 0", (files) => files.get(segmentFile(TAIL)).fill(0, 0, 8)],
  ["is damaged at offset 24", (files) => files.get(segmentFile(TAIL)).fill(0, 50, 60)],
  // Its index is intact, so this shows only in the checkpoints that are read.
  ["is damaged at offset", (files) => [13, 14, 15].map((number) => files.get(segmentFile(number)).fill(0, 24))],
])("a segment that %s stops it, with the directory as 0.1.0 left it", async (problem, change) => {
  const machine = await Machine.with(changed(change));
  await expect(machine.migrate()).rejects.toThrow(new RegExp(`${problem}.*weir repair.*with Weir 0.1.0`));
  expect(machine.disk.counts).not.toHaveProperty("write");
  expect([...machine.files.keys()]).toEqual([...changed(change).keys()].sort());
});

test("a gap in the log of a queue that exists stops it, and it removes what it wrote", async () => {
  const id = Object.keys(whole).find((key) => whole[key].ids?.length > 0);
  const files = fixtureFiles();
  const earlier = [13, 14, 15, TAIL].map((number) => ({ number, sizeBytes: files.get(segmentFile(number)).length }));
  const added = logFiles([...Array(TAIL), [command(Number(id), 1000, seal())]], earlier);
  const machine = await Machine.with([...files, ...added]);
  await expect(machine.migrate()).rejects.toThrow("cannot migrate queue '");
  expect([...machine.files.keys()]).toEqual([...files.keys(), ...added.keys()].sort());
});

test("damage after a migration never passes for an unfinished one", async () => {
  const machine = await Machine.with(fixtureFiles());
  await machine.start();
  const names = [...machine.files.keys()];
  for (const name of names.filter((name) => name.endsWith(".log") && name > segmentFile(TAIL))) {
    machine.disk.flipBit(`${DATA}/${name}`, 50);
  }
  await expect(machine.start()).rejects.toThrow("is damaged");
  expect([...machine.files.keys()]).toEqual(names);
});
