import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { Pool } from "../../src/flow/pools/pool.ts";
import { IdRanges } from "../../src/primitives/ids/id-ranges.ts";
import { IdSet } from "../../src/primitives/ids/id-set.ts";
import { REVOKED, Unacked } from "../../src/protocols/deliveries/unacked.ts";

test("deliveries that follow one another take no memory each, and are settled as one range", () => {
  const pool = new Pool("unacked", 1);
  const unacked = new Unacked(pool);
  const holder = { settle: vi.fn() };
  for (let tag = 1; tag <= 1_000_000; tag++) unacked.add(tag, tag + 7, holder);
  expect(pool.usedBytes).toBe(0);
  unacked.settle(10, false, "ack");
  unacked.settle(0, true, "requeue");
  expect(holder.settle.mock.calls).toEqual([
    [17, 1, "ack"],
    [8, 9, "requeue"],
    [18, 999_990, "requeue"],
  ]);
});

test("deliveries that follow one another are revoked as one range, without a look at each", () => {
  const unacked = new Unacked(new Pool("unacked", 1));
  const holder = { queue: {}, settle: vi.fn() };
  const lost = IdSet.of(new IdRanges([1, 1001]));
  const lookUp = vi.spyOn(lost, "get");
  for (let tag = 1; tag <= 1000; tag++) unacked.add(tag, tag, holder);
  unacked.revoke(holder.queue, lost);
  unacked.settle(0, true, "ack");
  expect(holder.settle.mock.calls).toEqual([[REVOKED, 1000, "ack"]]);
  expect(lookUp.mock.calls.length).toBe(0);
});

test("scattered deliveries fill their pool, which stops that channel and no other", () => {
  const pool = new Pool("unacked", 200_000);
  const [scattered, other] = [new Unacked(pool), new Unacked(pool)];
  const holder = { settle() {} };
  for (let tag = 1; !scattered.isFull && tag < 10_000; tag++) scattered.add(tag, 2 * tag, holder);
  other.add(1, 1, holder);
  expect([scattered.count, other.isFull]).toEqual([3072, false]);
  scattered.settle(0, true, "ack");
  expect([scattered.isFull, pool.usedBytes]).toEqual([false, 0]);
});

test("runs behave as a list with an entry for each delivery", () => {
  const step = fc.record({
    kind: fc.constantFrom("deliver", "deliver", "single", "single", "single", "multiple", "revoke", "age"),
    queue: fc.nat(1),
    count: fc.integer({ min: 1, max: 200 }),
    stride: fc.integer({ min: 1, max: 2 }),
    pick: fc.nat(),
  });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
      const unacked = new Unacked(new Pool("unacked", 1));
      const [settled, expected] = [[], []];
      const holders = [0, 1].map((queue) => ({
        queue,
        settle(id, count) {
          for (let i = 0; i < count; i++) settled.push(`${queue} ${id === REVOKED ? id : id + i}`);
        },
      }));
      let [held, lastTag, lastId] = [[], 0, 0];
      const settle = (tag, multiple) => {
        const isMeant = (one) => one.tag === tag || (multiple && (tag === 0 || one.tag < tag));
        unacked.settle(tag, multiple, "ack");
        expected.push(...held.filter(isMeant).map(({ queue, id }) => `${queue} ${id}`));
        held = held.filter((one) => !isMeant(one));
      };
      for (const { kind, queue, count, stride, pick } of steps) {
        const tag = 1 + (pick % (lastTag + 1));
        if (kind === "deliver") {
          for (let i = 0; i < count; i++) {
            lastId += stride;
            held.push({ tag: ++lastTag, id: lastId, queue });
            unacked.add(lastTag, lastId, holders[queue]);
          }
        } else if (kind === "revoke") {
          const from = 1 + (pick % (lastId + 1));
          const lost = held.filter((one) => one.queue === queue && one.id >= from && one.id < from + count);
          for (const one of lost) one.id = REVOKED;
          expect(unacked.revoke(queue, IdSet.of(new IdRanges([from, from + count])))).toBe(lost.length > 0);
        } else if (kind === "age") unacked.age(1000);
        else if (held.some((one) => one.tag === tag)) settle(tag, kind === "multiple");
        else expect(() => unacked.settle(tag, kind === "multiple", "ack")).toThrow("unknown delivery tag");
        expect(unacked.count).toBe(held.length);
      }
      settle(0, true);
      expect(settled).toEqual(expected);
    }),
  );
});
