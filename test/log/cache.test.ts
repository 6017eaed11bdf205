import { expect, test } from "vitest";
import { cases } from "../support/effort.ts";
import { bytesFor, forSeeds, Machine, MiB } from "./machine.ts";
import { Store } from "./store.ts";

const KiB = 1024;
const CACHE_BYTES = 3 * MiB;

async function idleStore(seed = 1) {
  const machine = new Machine(seed, { cacheBytes: CACHE_BYTES, segmentBytes: 2 * MiB });
  const store = await Store.open(machine);
  await machine.settle();
  machine.disk.counts = {};
  // A copy, since the cache reuses its memory.
  const load = (bodies) =>
    machine.finish(new Promise((resolve) => store.log.load(bodies, () => resolve(Buffer.from(bodies[0].bytes)))));
  return { machine, store, load, log: store.log };
}

test("the cache stays within its bound and gives every live body back intact", async () => {
  await forSeeds(cases(8), async (seed) => {
    const { machine, store, log, load } = await idleStore(seed);
    const { random } = machine;
    const held = new Map();
    const check = async (key) => {
      const body = held.get(key);
      expect((body.bytes ?? (await load([body]))).equals(bytesFor(key, body.sizeBytes))).toBe(true);
    };
    store.startCompactor();
    for (let key = 0; key < 300; key++) {
      const [dice, some] = [random.below(100), random.pick([...held.keys()])];
      if (dice < 50 || some === undefined) {
        const sizeBytes = random.pick([0, MiB, random.below(KiB), random.below(256 * KiB), random.below(512 * KiB)]);
        held.set(key, log.hold(1, bytesFor(key, sizeBytes)));
      } else if (dice < 80) {
        log.release(held.get(some));
        held.delete(some);
      } else await check(some);
      await machine.step();
      expect(log.cache.sizeBytes).toBeLessThanOrEqual(CACHE_BYTES);
    }
    for (const key of held.keys()) await check(key);
    for (const body of held.values()) log.release(body);
    expect(log.cache.sizeBytes).toBe(0);
    expect(machine.failures).toEqual([]);
  });
});

test("transient bodies that are released in time never reach the disk", async () => {
  const { machine, log } = await idleStore();
  const bodies = [];
  for (let key = 0; key < 200; key++) {
    bodies.push(log.hold(1, bytesFor(key, 100 * KiB)));
    if (bodies.length > 5) log.release(bodies.shift());
  }
  await machine.settle();

  expect(machine.disk.counts).toEqual({});
});

test("a full cache spills its oldest transient bodies, and says so until they are synced", async () => {
  const { machine, log, load } = await idleStore();
  const bodies = [0, 1, 2].map((key) => log.hold(1, bytesFor(key, MiB)));
  expect(log.isSpilling).toBe(false);
  bodies.push(log.hold(1, bytesFor(3, MiB)));

  expect(bodies.map((body) => body.bytes !== undefined)).toEqual([false, true, true, true]);
  await machine.settle(({ kind }) => kind === "sync");
  expect(log.isSpilling).toBe(true);
  await machine.settle();
  expect(log.isSpilling).toBe(false);
  expect((await load([bodies[0]])).equals(bytesFor(0, MiB))).toBe(true);
});

test("clearing the cache spills transient bodies and writes no logged one twice", async () => {
  const { machine, store, log, load } = await idleStore();
  store.put(1, 100 * KiB);
  const logged = store.bodies.get(0);
  const { offset } = logged;
  const transient = log.hold(1, bytesFor("transient", KiB));
  log.cache.clear();
  await machine.settle();

  expect(log.cache.sizeBytes).toBe(0);
  expect(logged.offset).toBe(offset);
  expect(await load([transient])).toEqual(bytesFor("transient", KiB));
});

test("a body larger than the cache is held alone", async () => {
  const { log } = await idleStore();
  const small = log.hold(1, bytesFor(0, KiB));
  const large = log.hold(1, bytesFor(1, 4 * MiB));

  expect(large.bytes.equals(bytesFor(1, 4 * MiB))).toBe(true);
  expect(small.bytes).toBeUndefined();
  expect(log.cache.sizeBytes).toBe(4 * MiB);
});

test("an evicted body's bytes stay as they are until the end of the turn", async () => {
  const { log } = await idleStore();
  const { bytes } = log.hold(1, bytesFor("first", KiB));
  for (let key = 0; key < 30; key++) log.hold(1, bytesFor(key, 200 * KiB));

  expect(bytes).toEqual(bytesFor("first", KiB));
});

test("a held body is a copy", async () => {
  const { log } = await idleStore();
  const bytes = Buffer.from("first");
  const body = log.hold(1, bytes);
  bytes.fill(0);

  expect(body.bytes.toString()).toBe("first");
});

test("read-ahead larger than the cache does not push out the body that is waited for", async () => {
  const { store, log, load } = await idleStore();
  for (let i = 0; i < 6; i++) store.put(1, MiB);
  log.cache.clear();

  expect((await load([...store.bodies.values()])).equals(bytesFor(0, MiB))).toBe(true);
});

test("a body that is released while it loads stays out of the cache", async () => {
  const { machine, store, log } = await idleStore();
  store.put(1, KiB);
  log.cache.clear();
  const loaded = new Promise((resolve) => log.load([store.bodies.get(0)], resolve));
  store.drop(1, 0);
  await machine.finish(loaded);

  expect(log.cache.sizeBytes).toBe(0);
});

test("an entry whose body is nowhere is refused, and spoils no flush", async () => {
  const { machine, store, log } = await idleStore();
  const body = log.hold(1, bytesFor("released", KiB));
  log.release(body);
  expect(() => log.appendEntry(1, Buffer.from("{}"), body)).toThrow("broken invariant");
  store.put(1, KiB);
  await machine.settle();
  machine.crash();

  expect((await Store.open(machine)).serials).toEqual([0]);
});

test("large reads wait for room, and small ones pass them", async () => {
  const { machine, store, log } = await idleStore();
  for (const sizeBytes of [KiB, ...Array(5).fill(3 * MiB)]) store.put(1, sizeBytes);
  const [small, ...large] = store.bodies.values();
  await machine.settle();
  const { directory } = log;
  const [read, lengths] = [directory.read, []];
  directory.read = (name, position, length) => lengths.push(length) && read(name, position, length);
  const reads = Promise.all([...large, small].map((body) => log.read([body])));
  await machine.settle(({ kind }) => kind === "read");

  expect(lengths.map((length) => Math.floor(length / MiB)).sort()).toEqual([0, 3, 3]);
  expect((await machine.finish(reads)).map(([bytes]) => bytes.length)).toEqual(
    [...large, small].map(({ sizeBytes }) => sizeBytes),
  );
});
