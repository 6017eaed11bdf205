import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { Pool } from "../../src/flow/pools/pool.ts";
import { ReservationPool, Reservations } from "../../src/flow/pools/reservations.ts";
import { budgetOf } from "./support.ts";

const BUDGET_BYTES = 100;
const POOL_BYTES = 16 * BUDGET_BYTES;
const newPool = () => new Pool("arrivingHuge", POOL_BYTES);

test("messages begin in the order they asked, within the pool or alone, and all get their turn", () => {
  const message = fc.record({ bytes: fc.integer({ min: 1, max: 2 * POOL_BYTES }), pick: fc.nat() });
  fc.assert(
    fc.property(fc.array(message), (messages) => {
      const pool = new ReservationPool(budgetOf(BUDGET_BYTES), newPool());
      const [begun, arriving, woken] = [[], [], []];
      for (const one of messages) {
        const wake = () => woken.push(ask);
        const ask = () => {
          if (begun.includes(one) || !pool.reserve(one.bytes, wake)) return;
          begun.push(one);
          arriving.push(one);
          expect(pool.usedBytes).toBeLessThanOrEqual(Math.max(POOL_BYTES, one.bytes));
        };
        ask();
      }
      for (const { pick } of messages) {
        pool.release(arriving.splice(pick % arriving.length, 1)[0].bytes);
        while (woken.length > 0) woken.shift()();
      }
      expect(begun).toEqual(messages);
      expect(pool).toMatchObject({ usedBytes: 0, isContended: false });
    }),
  );
});

test("one that leaves the line lets the next go", () => {
  const pool = new ReservationPool(budgetOf(BUDGET_BYTES), newPool());
  const [large, small] = [vi.fn(), vi.fn()];
  pool.reserve(1, () => {});
  expect([pool.reserve(POOL_BYTES, large), pool.reserve(1, small)]).toEqual([false, false]);
  pool.leaveLine(large);
  expect(small).toHaveBeenCalledOnce();
  expect(pool.reserve(1, small)).toBe(true);
});

test("nothing begins while the budget is spent", () => {
  const budget = budgetOf(BUDGET_BYTES);
  const pool = new ReservationPool(budget, newPool());
  const [account, wake] = [budget.open({ label: "q" }), vi.fn()];
  account.take(BUDGET_BYTES);
  expect(pool.reserve(1, wake)).toBe(false);
  account.giveBack(1);
  expect(wake).toHaveBeenCalledOnce();
  expect(pool.reserve(1, wake)).toBe(true);
});

test("a message of up to 2 MiB does not wait behind a larger one", () => {
  const reservations = new Reservations(budgetOf(BUDGET_BYTES), [newPool(), newPool()]);
  const reserve = (bytes) => reservations.poolFor(bytes).reserve(bytes, () => {});
  expect([2 ** 24, 2 ** 21 + 1, 2 ** 21].map(reserve)).toEqual([true, false, true]);
});
