import fc from "fast-check";
import { expect, test } from "vitest";
import { ChunkPool } from "../../src/platform/chunk-pool.ts";

const MIB = 2 ** 20;

test("a large chunk has at most a sixteenth to spare, and is the next one of its size once it is given back", () => {
  const pool = new ChunkPool(64 * MIB);
  fc.assert(
    fc.property(fc.integer({ min: 65_537, max: 20 * MIB }), (neededBytes) => {
      const chunk = pool.take(neededBytes);
      expect(chunk.length / neededBytes).toSatisfy((ratio) => ratio >= 1 && ratio <= 1.0625);
      pool.giveBack(chunk);
      expect(pool.take(neededBytes) === chunk).toBe(true);
    }),
  );
});

test("it keeps no more than its limit, and only what has been wanted lately", () => {
  const pool = new ChunkPool(8 * MIB);
  for (const chunk of Array.from({ length: 9 }, () => pool.take(MIB))) pool.giveBack(chunk);
  pool.trim();
  expect(pool.spareBytes).toBe(8 * MIB);
  pool.giveBack(pool.take(MIB));
  pool.trim();
  expect(pool.spareBytes).toBe(MIB);
});

test("a shared chunk is lent again only when all its holders have given it back", () => {
  const pool = new ChunkPool(8 * MIB);
  const chunk = pool.take(MIB);
  expect(pool.share(chunk.subarray(100, 200))).toBeUndefined();
  expect(pool.share(Buffer.alloc(MIB))).toBeUndefined();
  expect(pool.share(chunk.subarray(100)) === chunk).toBe(true);
  pool.giveBack(chunk);
  expect(pool.spareBytes).toBe(0);
  pool.giveBack(chunk);
  expect(pool.spareBytes).toBe(MIB);
  expect(pool.share(chunk)).toBeUndefined();
});
