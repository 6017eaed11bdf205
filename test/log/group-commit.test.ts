import { expect, test } from "vitest";
import { DATA, Machine, MiB, segmentPath } from "./machine.ts";
import { Store } from "./store.ts";

const isSync = ({ kind }) => kind === "sync";

async function idleStore(limits = {}) {
  const machine = new Machine(1, limits);
  const store = await Store.open(machine);
  await machine.settle();
  machine.disk.counts = {};
  return { machine, store, log: store.log, disk: machine.disk };
}

test("what all groups append in one turn shares one write and one sync", async () => {
  const { machine, store, disk } = await idleStore();
  for (let i = 0; i < 300; i++) store.put(1 + (i % 3), 100);
  await machine.settle();

  expect(disk.counts).toEqual({ write: 1, sync: 1 });
});

test("what arrives during a sync shares the next one, and each waiter hears after its own", async () => {
  const { machine, store, log, disk } = await idleStore();
  const heard = [];
  for (let i = 0; i < 5; i++) {
    const serial = store.put(1, 100);
    log.whenSynced(() => heard.push({ serial, syncs: disk.counts.sync }));
    await machine.settle(isSync);
  }
  expect(heard).toEqual([]);
  await machine.settle();

  expect(heard).toEqual([1, 2, 2, 2, 2].map((syncs, serial) => ({ serial, syncs })));
  expect(disk.counts).toEqual({ write: 2, sync: 2 });
});

test("a flush takes nothing more once it has 4 MiB", async () => {
  const { machine, store, disk } = await idleStore();
  for (let i = 0; i < 9; i++) store.put(1, MiB);
  await machine.settle();

  expect(disk.counts).toEqual({ write: 3, sync: 3 });
  expect(await machine.finish(store.wrongBodies())).toEqual([]);
});

test("an idle log answers a waiter without the disk, but never at once", async () => {
  const { machine, log, disk } = await idleStore();
  let heard = 0;
  log.whenSynced(() => heard++);
  expect(heard).toBe(0);
  await machine.settle();

  expect(heard).toBe(1);
  expect(disk.counts).toEqual({});
});

test("a failed sync is fatal: it is not retried, and nothing is written or reported synced again", async () => {
  const { machine, store, log, disk } = await idleStore();
  const heard = [];
  disk.failSyncs(1);
  for (let i = 0; i < 3; i++) {
    const serial = store.put(1, 100);
    log.whenSynced(() => heard.push(serial));
    await machine.settle();
    log.roll();
  }

  expect(machine.failures).toMatchObject([{ code: "EIO" }]);
  expect(heard).toEqual([]);
  expect(disk.counts).toEqual({ write: 1, sync: 1 });
});

test("a full disk is fatal, and a restart with room cuts the half-written flush", async () => {
  const { machine, store, log, disk } = await idleStore();
  disk.capacityBytes = disk.usedBytes + 1500;
  const heard = [];
  for (let i = 0; i < 2; i++) {
    const serial = store.put(1, 1000);
    log.whenSynced(() => heard.push(serial));
    await machine.settle();
  }
  expect(machine.failures).toMatchObject([{ code: "ENOSPC" }]);
  expect(heard).toEqual([0]);

  disk.capacityBytes = MiB;
  machine.kill();
  expect((await Store.open(machine)).serials).toEqual([0]);
  expect(machine.warnings).toMatchObject([{ file: segmentPath(1) }]);
});

test("a full segment is followed by a new one and gets an index", async () => {
  const { machine, store, disk } = await idleStore({ segmentBytes: 10_000 });
  for (let i = 0; i < 5; i++) store.put(1, 6000);
  await machine.settle();

  expect(disk.files(DATA).map((path) => path.slice(-7))).toEqual([
    "1.index",
    "001.log",
    "2.index",
    "002.log",
    "003.log",
  ]);
});

test("a restart reads the last segment, and of the others only headers and indexes", async () => {
  const { machine, store, disk } = await idleStore({ segmentBytes: 100_000 });
  for (let i = 0; i < 21; i++) store.put(1, 50_000);
  await machine.settle();
  machine.kill();
  let readBytes = 0;
  const lock = disk.lock.bind(disk);
  disk.lock = async (path) => {
    const directory = await lock(path);
    const read = (name, position, length) => {
      readBytes += length;
      return directory.read(name, position, length);
    };
    return { ...directory, read };
  };

  expect((await Store.open(machine)).bodies.size).toBe(21);
  expect(readBytes).toBeLessThan(60_000);
});

test("a body can be read straight after its append, and neighbours share a read", async () => {
  const { machine, store, disk } = await idleStore();
  for (let i = 0; i < 50; i++) store.put(1, 1000);

  expect(await machine.finish(store.wrongBodies())).toEqual([]);
  expect(disk.counts.read).toBe(1);
});
