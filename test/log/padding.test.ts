import { expect, test } from "vitest";
import { forSeeds, Machine, segmentPath } from "./machine.ts";
import { Store } from "./store.ts";

const FILE = segmentPath(1);
const PUTS = 20;
const TORN = "cut a torn write off the log";
const DAMAGED = "cut a damaged flush off the log, which may have been confirmed";
const isSync = ({ kind }) => kind === "sync";

/** A log whose flushes have been small for so long that its segment is padded. */
async function padded(seed = 1) {
  const machine = new Machine(seed);
  const store = await Store.open(machine);
  for (let put = 0; put < PUTS; put++) {
    store.put(1, 200);
    await machine.settle();
  }
  const [segment] = store.log.segments;
  const fileBytes = () => machine.disk.contents(FILE).length;
  expect(fileBytes()).toBeGreaterThan(segment.sizeBytes);
  return { machine, store, segment, fileBytes };
}

async function restart(machine) {
  const { serials } = await Store.open(machine);
  return { count: serials.length, warnings: machine.warnings.map(({ message }) => message) };
}

test("a small flush overwrites padding, and a crash leaves nothing to cut", async () => {
  const { machine, store, fileBytes } = await padded();
  const before = fileBytes();
  store.put(1, 200);
  await machine.settle();
  expect(fileBytes()).toBe(before);
  machine.crash();
  expect(await restart(machine)).toEqual({ count: PUTS + 1, warnings: [] });
});

test("large flushes get no padding", async () => {
  const machine = new Machine();
  const store = await Store.open(machine);
  for (let put = 0; put < PUTS; put++) {
    store.put(1, 20_000);
    await machine.settle();
  }
  expect(machine.disk.contents(FILE).length).toBe(store.log.segments[0].sizeBytes);
});

test("a finished segment has none", async () => {
  const { machine, store, segment, fileBytes } = await padded();
  store.log.roll();
  await machine.settle();
  machine.crash();
  expect(fileBytes()).toBe(segment.sizeBytes);
  expect(await restart(machine)).toEqual({ count: PUTS, warnings: [] });
});

test("a flush of which any sectors are missing is torn, and never taken for damage", async () => {
  const outcomes = new Set();
  await forSeeds(100, async (seed) => {
    const { machine, store } = await padded(seed);
    store.put(1, 3000);
    await machine.settle(isSync);
    machine.crash();
    const { count, warnings } = await restart(machine);
    outcomes.add(`${count - PUTS} ${warnings}`);
  });
  expect([...outcomes].sort()).toEqual(["0 ", `0 ${TORN}`, "1 "]);
});

test("a damaged flush before padding is kept without it", async () => {
  await forSeeds(40, async (seed) => {
    const { machine, store, segment } = await padded(seed);
    const flushAt = segment.sizeBytes;
    store.put(1, 3000);
    await machine.settle();
    const flushBytes = segment.sizeBytes - flushAt;
    machine.kill();
    machine.disk.flipBit(FILE, flushAt + 18 + machine.random.below(flushBytes - 18), machine.random.below(8));
    expect(await restart(machine)).toEqual({ count: PUTS, warnings: [DAMAGED] });
    expect(machine.warnings[0].bytes).toBe(flushBytes);
  });
});

test("damage before the last flush is refused, as without padding", async () => {
  const { machine, segment } = await padded();
  machine.kill();
  machine.disk.flipBit(FILE, segment.sizeBytes - 600);
  await expect(Store.open(machine)).rejects.toThrow("is damaged at offset");
});
