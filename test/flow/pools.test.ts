import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { Credit } from "../../src/flow/credit.ts";
import { FairPool } from "../../src/flow/pools/fair-pool.ts";
import { Pool } from "../../src/flow/pools/pool.ts";
import { StagingPool } from "../../src/flow/pools/staging-pool.ts";
import { BrokenInvariant } from "../../src/platform/assert.ts";
import { budgetOf } from "./support.ts";

const KiB = 1024;

test("giving back more than was taken is a broken invariant, which names its values", () => {
  expect(() => new Pool("outboxes", 10).add(-3)).toThrow(/name: 'outboxes', limitBytes: 10, usedBytes: -3/);
  expect(() => new FairPool("unread", 10).release({}, 3)).toThrow(BrokenInvariant);
  expect(() => budgetOf(10).open({ label: "q" }).giveBack(3)).toThrow(/queue: 'q', queueBytes: -3/);
  expect(() => new Credit({ initial: 4, moreAfter: 2 }).handled(1)).toThrow(/underWay: -1/);
});

describe("a fair pool", () => {
  function fill(pool, owner) {
    while (pool.admits(owner)) pool.take(owner, 1);
    return pool.bytesOf(owner);
  }

  test("gives each owner half of what the others have left", () => {
    const pool = new FairPool("leavingHuge", 64);
    expect([{}, {}, {}].map((owner) => fill(pool, owner))).toEqual([32, 16, 8]);
  });

  test("keeps freed room for the first in line, through any number of reviews", () => {
    const pool = new FairPool("leavingHuge", 10);
    const [holder, first, second] = [{}, {}, {}];
    const granted = [];
    const ask = (owner) => pool.request(owner, 10, () => ask(owner)) && granted.push(owner);
    pool.take(holder, 10);
    for (const owner of [first, second]) ask(owner);
    for (let i = 0; i < 20; i++) pool.review();
    pool.release(holder, 10);
    expect(pool.request(holder, 10, () => {})).toBe(false);
    expect(granted).toHaveLength(1);
    expect(granted[0]).toBe(first);
    pool.take(first, 11);
    pool.release(first, 11);
    expect(granted[1]).toBe(second);
  });

  test("forgets room that is not taken, and waiters that do not ask again", () => {
    const pool = new FairPool("leavingHuge", 10);
    const wake = vi.fn();
    expect([pool.request({}, 10, wake), pool.request({}, 10, wake)]).toEqual([true, false]);
    for (let i = 0; i < 8; i++) pool.review();
    expect(wake).toHaveBeenCalledOnce();
    expect(pool).toMatchObject({ usedBytes: 0, isContended: false });
  });
});

test("owners that each need up to half of a staging pool all finish, in any order of arrival and within its bound", () => {
  const [limitBytes, maxStepBytes] = [1000 * KiB, 100 * KiB];
  const steps = fc.array(fc.integer({ min: 1, max: maxStepBytes }), { minLength: 1, maxLength: 5 });
  fc.assert(
    fc.property(fc.array(steps, { maxLength: 30, size: "max" }), fc.infiniteStream(fc.nat()), (needs, picks) => {
      const pool = new StagingPool("staged", limitBytes);
      const owners = needs.map((left) => ({ left: [...left] }));
      const runnable = new Set(owners);
      while (runnable.size > 0) {
        const owner = [...runnable][picks.next().value % runnable.size];
        runnable.delete(owner);
        if (!pool.admits(owner, owner.left[0], () => runnable.add(owner))) continue;
        expect(pool.isExhaustedBy(owner)).toBe(false);
        pool.take(owner, owner.left.shift());
        expect(pool.usedBytes).toBeLessThan(limitBytes + maxStepBytes + owners.length * 16 * KiB);
        if (owner.left.length > 0) runnable.add(owner);
        else pool.release(owner, pool.bytesOf(owner));
      }
      expect(owners.flatMap(({ left }) => left)).toEqual([]);
      expect(pool.usedBytes).toBe(0);
    }),
  );
});
