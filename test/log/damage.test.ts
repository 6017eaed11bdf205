import { crc32 } from "node:zlib";
import { describe, expect, test } from "vitest";
import { OperatorError } from "../../src/platform/operator-error.ts";
import { cases } from "../support/effort.ts";
import { bytesFor, DATA, forSeeds, indexPath, Machine, segmentPath } from "./machine.ts";
import { Store } from "./store.ts";

const HEADER_BYTES = 24;
const BODY_BYTES = 200;
const ALL = [0, 1, 2, 3, 4, 5, 6, 7, 8];

/** Three segments, each with a first flush and then three of one put. `flushes[n]` has the offsets of segment n's. */
async function written(seed = 1) {
  const machine = new Machine(seed);
  const store = await Store.open(machine);
  const flushes = {};
  for (const number of [1, 2, 3]) {
    if (number > 1) store.log.roll();
    await machine.settle();
    flushes[number] = [HEADER_BYTES];
    for (let put = 0; put < 3; put++) {
      flushes[number].push(store.log.segments.at(-1).sizeBytes);
      store.put(1, BODY_BYTES);
      await machine.settle();
    }
  }
  const sizeOf = (path) => machine.disk.contents(path).length;
  return { machine, store, flushes, sizeOf, disk: machine.disk, random: machine.random };
}

function restart(machine) {
  machine.kill();
  return Store.open(machine);
}

/** A refusal is the operator's to mend, and leaves every file as it was. */
async function expectRefusal(machine, words) {
  const files = () => machine.disk.files(DATA).map((path) => [path, machine.disk.contents(path).toString("hex")]);
  const before = files();
  const error = await restart(machine).catch((refusal) => refusal);
  expect(error).toBeInstanceOf(OperatorError);
  expect(error.message).toContain(words);
  expect(files()).toEqual(before);
}

const TORN = "cut a torn write off the log";
const DAMAGED = "cut a damaged flush off the log, which may have been confirmed";
const COPY = `${DATA}/damaged-flush-1.pending`;

describe("a torn write", () => {
  test("is cut from the last flush, once, and the cut is logged", async () => {
    await forSeeds(cases(60), async (seed) => {
      const { machine, disk, flushes, random, sizeOf } = await written(seed);
      const [file, offset] = [segmentPath(3), flushes[3].at(-1)];
      disk.truncate(file, offset + 1 + random.below(sizeOf(file) - offset - 1));
      const cut = { file, offset, bytes: sizeOf(file) - offset, message: TORN };

      expect((await restart(machine)).serials).toEqual(ALL.slice(0, -1));
      expect(sizeOf(file)).toBe(offset);
      await machine.settle();
      machine.crash();
      expect((await Store.open(machine)).serials).toEqual(ALL.slice(0, -1));
      expect(machine.warnings).toEqual([cut]);
    });
  });

  test.each([
    ["the flush", 0],
    ["a later record", 1024],
  ])("is told by zeros where %s should begin", async (_, skippedBytes) => {
    const { machine, disk, store, sizeOf } = await written();
    const file = segmentPath(3);
    const from = sizeOf(file) + skippedBytes;
    for (const _ of [1, 2]) store.put(1, 2000);
    await machine.settle();
    disk.overwrite(file, from, Buffer.alloc(sizeOf(file) - from));

    expect((await restart(machine)).log.damagedFlushes.pendingCount).toBe(0);
    expect(machine.warnings).toMatchObject([{ message: TORN }]);
  });
});

describe("a damaged last flush", () => {
  test("is copied and cut, and stays pending through restarts until it is resolved", async () => {
    await forSeeds(cases(60), async (seed) => {
      const { machine, disk, flushes, random, sizeOf } = await written(seed);
      const [file, offset] = [segmentPath(3), flushes[3].at(-1)];
      disk.flipBit(file, offset + random.below(sizeOf(file) - offset), random.below(8));
      const flush = disk.contents(file).subarray(offset);

      expect((await restart(machine)).serials).toEqual(ALL.slice(0, -1));
      expect(machine.warnings).toEqual([{ file, offset, bytes: flush.length, copy: COPY, message: DAMAGED }]);
      machine.crash();
      const { damagedFlushes } = (await Store.open(machine)).log;
      expect(damagedFlushes.pendingCount).toBe(1);
      await machine.finish(damagedFlushes.resolve());
      machine.crash();
      expect((await Store.open(machine)).log.damagedFlushes.pendingCount).toBe(0);
      expect(disk.contents(`${DATA}/damaged-flush-1`)).toEqual(flush);
    });
  });

  test("is pending wherever a crash interrupts the start, also if it was the first of its segment", async () => {
    await forSeeds(cases(120), async (seed) => {
      const { machine, disk, store, random, sizeOf } = await written(seed);
      if (seed % 2 === 0) store.log.roll();
      store.put(1, BODY_BYTES);
      await machine.settle();
      const file = segmentPath(store.log.segments.at(-1).number);
      disk.flipBit(file, sizeOf(file) - 1);
      machine.kill();
      await machine.finish(Store.start(machine), random.below(35));
      machine.crash();

      const { serials, log } = await Store.open(machine);
      expect(serials).toEqual(ALL);
      expect(log.damagedFlushes.pendingCount).toBeGreaterThan(0);
    });
  });

  test("is cut if the next segment had been begun and has no flush", async () => {
    const { machine, disk, store, flushes } = await written();
    store.log.roll();
    await machine.settle(({ kind }) => kind === "sync");
    disk.flipBit(segmentPath(3), flushes[3].at(-1) + 50);

    expect((await restart(machine)).serials).toEqual(ALL.slice(0, -1));
    expect(machine.warnings).toMatchObject([{ message: DAMAGED }]);
  });

  test("is not taken for torn because a message in it is all zeros", async () => {
    const { machine, disk, store, sizeOf } = await written();
    store.log.appendEntry(2, Buffer.from("{}"), store.log.hold(1, Buffer.alloc(4096)));
    await machine.settle();
    disk.flipBit(segmentPath(3), sizeOf(segmentPath(3)) - 2000);

    const { damagedFlushes } = (await restart(machine)).log;
    expect(await machine.finish(damagedFlushes.readGroups())).toEqual({ groups: new Set([2]), isComplete: true });
  });

  test("is not the one that a deletion of segments relies on", async () => {
    const { machine, disk, store, sizeOf } = await written();
    for (const key of ALL) store.drop(1, key);
    store.log.roll();
    for (const group of store.groups.values()) group.checkpoint();
    await machine.settle();
    await machine.finish(store.log.remove(store.log.segments.slice(0, -1)));
    disk.flipBit(segmentPath(4), sizeOf(segmentPath(4)) - 1);

    expect((await restart(machine)).serials).toHaveLength(2 * ALL.length);
  });

  test("is cut even if a message in it holds flushes of another log", async () => {
    const other = (await written(2)).disk.contents(segmentPath(3));
    const { machine, disk, store, sizeOf } = await written();
    const offset = sizeOf(segmentPath(3));
    store.log.appendEntry(1, Buffer.from("{}"), store.log.hold(1, other));
    await machine.settle();
    disk.flipBit(segmentPath(3), offset);

    expect((await restart(machine)).serials).toEqual(ALL);
    expect(machine.warnings).toMatchObject([{ offset }]);
  });
});

describe("a restart refuses", () => {
  test("a flipped bit before the last flush, and names the flush", async () => {
    await forSeeds(cases(100), async (seed) => {
      const { machine, disk, flushes, random } = await written(seed);
      const at = random.below(flushes[3].at(-1));
      disk.flipBit(segmentPath(3), at, random.below(8));
      const offset = flushes[3].findLast((start) => start <= at) ?? 0;
      await expectRefusal(machine, `${segmentPath(3)} is damaged at offset ${offset},`);
    });
  });

  test("a flipped bit anywhere in an earlier segment that has no index", async () => {
    await forSeeds(cases(100), async (seed) => {
      const { machine, disk, flushes, random, sizeOf } = await written(seed);
      const at = random.below(sizeOf(segmentPath(2)));
      disk.delete(indexPath(2));
      disk.flipBit(segmentPath(2), at, random.below(8));
      const offset = flushes[2].findLast((start) => start <= at) ?? 0;
      await expectRefusal(machine, `${segmentPath(2)} is damaged at offset ${offset},`);
    });
  });

  test.each([0, 10, HEADER_BYTES, 500])("an earlier segment cut to %i bytes", async (size) => {
    const { machine, disk, sizeOf } = await written();
    const whole = sizeOf(segmentPath(2));
    disk.truncate(segmentPath(2), size);
    await expectRefusal(machine, `${segmentPath(2)} has ${size} bytes instead of ${whole}`);
  });

  test.each([0, HEADER_BYTES, HEADER_BYTES + 5])("the last segment cut to %i bytes", async (size) => {
    const { machine, disk } = await written();
    disk.truncate(segmentPath(3), size);
    await expectRefusal(machine, `${segmentPath(3)} is missing or has lost its first flush`);
  });

  test.each([1, 2, 3])("a log without segment %i", async (number) => {
    const { machine, disk } = await written();
    disk.delete(segmentPath(number));
    await expectRefusal(machine, `${segmentPath(number)} is missing`);
  });

  test("a segment under another's name", async () => {
    const { machine, disk } = await written();
    disk.overwrite(segmentPath(2), 0, disk.contents(segmentPath(3)).subarray(0, HEADER_BYTES));
    await expectRefusal(machine, `${segmentPath(2)} is damaged at offset 0,`);
  });

  test.each([1, 3])("a newer format version in segment %i", async (number) => {
    const { machine, disk } = await written();
    const header = disk.contents(segmentPath(number)).subarray(0, HEADER_BYTES);
    header.writeUInt32LE(3, 8);
    header.writeUInt32LE(crc32(header.subarray(0, 20)), 20);
    disk.overwrite(segmentPath(number), 0, header);
    await expectRefusal(machine, `${segmentPath(number)} has format version 3, and this Weir reads up to 2`);
  });

  test("damage that runs from an earlier flush to the end of the file", async () => {
    const { machine, disk, flushes, sizeOf } = await written();
    const from = flushes[3][2] + 100;
    disk.overwrite(segmentPath(3), from, Buffer.alloc(sizeOf(segmentPath(3)) - from));
    await expectRefusal(machine, `${segmentPath(3)} is damaged at offset ${flushes[3][2]},`);
  });

  test("a last flush that is cut short although the next segment had been begun", async () => {
    const { machine, disk, store, flushes } = await written();
    store.log.roll();
    await machine.settle(({ kind }) => kind === "sync");
    disk.truncate(segmentPath(3), flushes[3].at(-1) + 50);
    await expectRefusal(machine, `${segmentPath(3)} is damaged at offset ${flushes[3].at(-1)},`);
  });

  test("a log that lost its last segment in a power cut just after that segment's first sync", async () => {
    await forSeeds(cases(20), async (seed) => {
      const { machine, disk, store } = await written(seed);
      store.log.roll();
      store.put(1, BODY_BYTES);
      await machine.finish(store.log.synced());
      machine.crash();
      disk.delete(segmentPath(4));
      await expectRefusal(machine, `${segmentPath(4)} is missing`);
    });
  });

  test("a log that was cut short after a clean stop, even between two flushes", async () => {
    const { machine, disk, store, flushes } = await written();
    await machine.finish(store.log.close());
    disk.truncate(segmentPath(3), flushes[3][2]);
    await expectRefusal(machine, `${segmentPath(3)} has ${flushes[3][2]} bytes instead of`);
  });

  test("a flipped bit in the last change before a clean stop", async () => {
    const { machine, disk, store, flushes } = await written();
    await machine.finish(store.log.close());
    disk.flipBit(segmentPath(3), flushes[3].at(-1) + 100);
    await expectRefusal(machine, `${segmentPath(3)} is damaged at offset ${flushes[3].at(-1)},`);
  });
});

test("damage to the last flush after a clean stop costs nothing", async () => {
  const { machine, disk, store, sizeOf } = await written();
  await machine.finish(store.log.close());
  const last = disk.files(DATA).at(-1);
  disk.flipBit(last, sizeOf(last) - 1);

  expect((await restart(machine)).serials).toEqual(ALL);
  expect(machine.warnings).toMatchObject([{ file: last }]);
});

test("a damaged or missing index is written again from its segment", async () => {
  await forSeeds(cases(40), async (seed) => {
    const { machine, disk, random } = await written(seed);
    const index = disk.contents(indexPath(1));
    random.pick([
      () => disk.delete(indexPath(1)),
      () => disk.truncate(indexPath(1), random.below(index.length)),
      () => disk.flipBit(indexPath(1), random.below(index.length), random.below(8)),
      () => disk.overwrite(indexPath(1), 0, disk.contents(indexPath(2))),
    ])();

    const store = await restart(machine);
    expect(store.serials).toEqual(ALL);
    expect(await machine.finish(store.wrongBodies())).toEqual([]);
    await machine.settle();
    expect(disk.contents(indexPath(1))).toEqual(index);
  });
});

test("a damaged body is never returned: its read fails with file and offset", async () => {
  await forSeeds(cases(40), async (seed) => {
    const { machine, disk, random } = await written(seed);
    const store = await restart(machine);
    const [body, neighbour] = [store.bodies.get(4), store.bodies.get(5)];
    disk.flipBit(segmentPath(2), body.offset + random.below(4 + BODY_BYTES), random.below(8));
    const words = `${segmentPath(2)} is damaged at offset ${body.offset},`;

    await expect(machine.finish(store.log.read([body, neighbour]))).rejects.toThrow(words);
    expect(await machine.finish(store.log.read([neighbour]))).toEqual([bytesFor(5, BODY_BYTES)]);
    store.log.load([body], () => machine.failures.push(new Error("loaded")));
    await machine.settle();
    expect(machine.failures.map(({ message }) => message)).toEqual([expect.stringContaining(words)]);
    expect(body.bytes).toBeUndefined();
  });
});
