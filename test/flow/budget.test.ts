import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { budgetOf } from "./support.ts";

const LIMIT = 6400;

function setUp(bytes) {
  const budget = budgetOf(LIMIT);
  const account = budget.open({ label: "q" });
  account.take(bytes);
  return { budget, account };
}

test("bytes that outlast two reviews move to the pool, which makes room for others", async () => {
  const { budget, account } = setUp(LIMIT);
  const room = budget.room();
  budget.review();
  expect(budget).toMatchObject({ isSpent: true, usedBytes: LIMIT, pooledBytes: 0 });
  budget.review();
  await room;
  expect(budget).toMatchObject({ isSpent: false, usedBytes: 0, pooledBytes: LIMIT });
  expect(account.isStuck).toBe(true);
});

test("a queue that always has bytes under way is not stuck while it answers", () => {
  const { budget, account } = setUp(1000);
  for (let round = 0; round < 5; round++) {
    budget.review();
    expect(account.gate(() => {})).toBeUndefined();
    account.take(1000);
    account.giveBack(1000);
  }
});

test("a stuck queue stops its senders at a 64th of the budget, and wakes them when it has caught up", () => {
  const { budget, account } = setUp(99);
  const wake = vi.fn();
  account.markStuck();
  expect(account.gate(wake)).toBeUndefined();
  account.take(1);
  expect(account.gate(wake)).toEqual({ gate: "budget", account: "q" });
  account.take(500);
  account.giveBack(98);
  expect(wake).not.toHaveBeenCalled();
  account.giveBack(1);
  expect(wake).toHaveBeenCalledOnce();
  expect(budget).toMatchObject({ usedBytes: 501, pooledBytes: 0 });
});

test("what does not fit the pool counts against the budget", () => {
  const { budget, account } = setUp(17 * LIMIT - 1);
  account.markStuck();
  expect(budget.isSpent).toBe(false);
  account.take(1);
  expect(budget.isSpent).toBe(true);
});

test("every byte is in the budget or in the pool until it is given back, and no room goes unannounced", () => {
  const step = fc.record({
    kind: fc.constantFrom("take", "take", "giveBack", "markStuck", "review"),
    queue: fc.nat(2),
    bytes: fc.integer({ min: 1, max: 6 * LIMIT }),
  });
  fc.assert(
    fc.property(fc.array(step, { size: "medium" }), (steps) => {
      const budget = budgetOf(LIMIT);
      const queues = [0, 1, 2].map((label) => ({ label, owedBytes: 0 }));
      let isAnyWaiting = false;
      budget.onRoom(() => {
        isAnyWaiting = false;
      });
      const sumOf = (isStuck) =>
        queues.reduce((sum, one) => sum + (budget.find(one)?.isStuck === isStuck ? one.owedBytes : 0), 0);
      for (const { kind, queue: index, bytes } of steps) {
        const queue = queues[index];
        const returnedBytes = Math.min(bytes, queue.owedBytes);
        if (kind === "take") budget.open(queue).take(bytes);
        if (kind === "giveBack") budget.find(queue)?.giveBack(returnedBytes);
        if (kind === "markStuck") budget.find(queue)?.markStuck();
        if (kind === "review") budget.review();
        queue.owedBytes += { take: bytes, giveBack: -returnedBytes }[kind] ?? 0;

        expect([budget.usedBytes, budget.pooledBytes]).toEqual([sumOf(false), sumOf(true)]);
        expect(budget.find(queue)?.bytes).toBe(queue.owedBytes || undefined);
        isAnyWaiting ||= budget.isSpent;
        expect(isAnyWaiting).toBe(budget.isSpent);
      }
    }),
  );
});
