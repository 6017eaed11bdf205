import fc from "fast-check";
import { expect, test } from "vitest";
import { GATES, Holds, HoldTotals } from "../../src/flow/holds.ts";
import { ManualClock } from "./manual-clock.ts";

const ORDERS = { gate: "credit", account: "queue 'orders'" };

function party() {
  const clock = new ManualClock();
  const holds = new Holds(new HoldTotals(clock));
  const spend = (cause, durationMs) => {
    holds.set(cause);
    clock.timeMs += durationMs;
  };
  return { holds, spend };
}

test("a party that was never held is not in flow", () => {
  expect(party().holds).toMatchObject({ current: undefined, currentMs: 0, recent: undefined, recentMs: 0 });
});

test("a party is in flow while it is held and for a second after", () => {
  const { holds, spend } = party();
  spend(ORDERS, 5000);
  expect(holds).toMatchObject({ current: ORDERS, currentMs: 5000, recent: ORDERS, recentMs: 5000 });
  spend(undefined, 999);
  expect(holds).toMatchObject({ current: undefined, currentMs: 0, recent: ORDERS, recentMs: 5000 });
  spend(undefined, 1);
  expect(holds.recent).toBeUndefined();
});

test("naming an equal cause again does not start the hold anew", () => {
  const { holds, spend } = party();
  spend(ORDERS, 30);
  spend({ ...ORDERS }, 20);
  expect(holds.currentMs).toBe(50);
});

test("holds by one cause add up while they come within a second of each other", () => {
  const { holds, spend } = party();
  spend(ORDERS, 30);
  spend(undefined, 999);
  spend(ORDERS, 20);
  expect(holds.recentMs).toBe(50);
  spend(undefined, 1000);
  spend(ORDERS, 7);
  expect(holds.recentMs).toBe(7);
});

test.each([{ gate: "soft_limit" }, { account: "queue 'mail'" }])("another cause, %o, starts from zero", (change) => {
  const { holds, spend } = party();
  spend(ORDERS, 30);
  spend({ ...ORDERS, ...change }, 20);
  expect(holds).toMatchObject({ recent: change, recentMs: 20 });
});

test("a gate's total is the time that all parties have spent at it, running holds too", () => {
  const cause = fc.record({ gate: fc.constantFrom(...GATES), account: fc.constantFrom("a", "b") });
  const steps = fc.array(fc.tuple(fc.nat(2), fc.option(cause, { nil: undefined }), fc.nat(1500)), { size: "medium" });
  fc.assert(
    fc.property(steps, (script) => {
      const clock = new ManualClock();
      const totals = new HoldTotals(clock);
      const parties = [0, 1, 2].map(() => ({ holds: new Holds(totals), gate: undefined }));
      const expected = GATES.map(() => 0);
      for (const [who, heldBy, durationMs] of script) {
        parties[who].holds.set(heldBy);
        parties[who].gate = heldBy?.gate;
        clock.timeMs += durationMs;
        for (const { gate } of parties) if (gate) expected[GATES.indexOf(gate)] += durationMs;
        expect(GATES.map((gate) => totals.heldMs(gate))).toEqual(expected);
      }
    }),
  );
});
