// The crash tests are only as harsh as this disk is.
import { expect, test } from "vitest";
import { seededRandom } from "../raft/seeded-random.ts";
import { MemoryDisk } from "../support/memory-disk.ts";

/** A disk with the synced file /d/a, which holds "old". */
async function prepared(seed = 1) {
  const disk = new MemoryDisk({ random: seededRandom(seed) });
  const directory = await disk.lock("/d");
  const file = await directory.create("a");
  await file.write(Buffer.from("old"), 0);
  await Promise.all([file.sync(), directory.sync()]);
  return { disk, directory, file };
}

async function outcomes(act, observe) {
  const seen = new Set();
  for (let seed = 1; seed <= 60; seed++) {
    const setup = await prepared(seed);
    await act(setup);
    setup.disk.crash();
    seen.add(observe(setup.disk));
  }
  return [...seen].sort();
}

const text = (disk) => disk.contents("/d/a").toString();

test("each sector of an unsynced write is kept or lost by itself", async () => {
  const act = async ({ file }) => {
    await file.write(Buffer.alloc(1024, "o"), 0);
    await file.sync();
    await file.write(Buffer.alloc(1024, "n"), 0);
  };
  expect(await outcomes(act, (disk) => text(disk).replace(/(.)\1{511}/g, "$1"))).toEqual(["nn", "no", "on", "oo"]);
});

test("an unsynced truncation is kept or lost", async () => {
  expect(await outcomes(({ file }) => file.truncate(1), text)).toEqual(["o", "old"]);
});

test("unsynced names are kept or lost in any order, and a rename is atomic", async () => {
  const act = async ({ directory }) => {
    await (await directory.create("c")).sync();
    await directory.rename("a", "b");
  };
  expect(await outcomes(act, (disk) => disk.files("/d").join())).toEqual(["/d/a", "/d/a,/d/c", "/d/b", "/d/b,/d/c"]);
});

test("a sync does not cover a write that was still under way", async () => {
  const act = ({ file }) => Promise.all([file.write(Buffer.from("new"), 0), file.sync()]);
  expect(await outcomes(act, text)).toEqual(["new", "old"]);
});

test("a write whose sync failed stays visible, and a later sync does not store it", async () => {
  const act = async ({ disk, file }) => {
    await file.write(Buffer.from("new"), 0);
    disk.failSyncs(1);
    await expect(file.sync()).rejects.toThrow("EIO");
    await file.sync();
    expect(text(disk)).toBe("new");
  };
  expect(await outcomes(act, text)).toEqual(["old"]);
});

test("a crash frees the lock, and earlier handles never answer or write again", async () => {
  const { disk, directory, file } = await prepared();
  await expect(disk.lock("/d")).rejects.toThrow("locked by another process");
  const underWay = directory.remove("a");
  disk.crash();
  const stale = [underWay, file.write(Buffer.from("new"), 0), file.sync()];

  expect(await Promise.race([...stale, disk.lock("/d")])).toMatchObject({ path: "/d" });
  disk.crash();
  expect(text(disk)).toBe("old");
});
