import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { Deadline } from "../../src/primitives/scheduling/deadline.ts";
import { ManualClock } from "../flow/manual-clock.ts";

test.each([2 ** 31, 2 ** 32 + 1, 315_360_000_000])("a deadline %i ms away is met to the millisecond", (delayMs) => {
  const [clock, action] = [new ManualClock(), vi.fn()];
  new Deadline(clock, action).setIn(delayMs);
  clock.advance(delayMs - 1);
  expect(action).not.toHaveBeenCalled();
  clock.advance(1);
  expect(action).toHaveBeenCalledOnce();
  expect(clock.timers.size).toBe(0);
});

test("putting it off sets no new timer", () => {
  const clock = new ManualClock();
  const after = vi.spyOn(clock, "after");
  const deadline = new Deadline(clock, () => {});
  for (; clock.timeMs < 900; clock.advance(100)) deadline.setIn(1000);
  expect(after).toHaveBeenCalledOnce();
});

test("only the time that was set last counts", () => {
  const spanMs = fc.oneof(fc.integer({ min: 1, max: 20 }), fc.integer({ min: 1, max: 10_000_000 }));
  const step = fc.tuple(fc.oneof(spanMs, fc.constant(Number.POSITIVE_INFINITY)), spanMs);
  fc.assert(
    fc.property(fc.array(step), (steps) => {
      const clock = new ManualClock();
      const ranAtMs = [];
      const deadline = new Deadline(clock, () => ranAtMs.push(clock.timeMs));
      for (const [delayMs, elapsedMs] of steps) {
        const dueMs = clock.timeMs + delayMs;
        deadline.setIn(delayMs);
        clock.advance(elapsedMs);
        expect(ranAtMs.splice(0)).toEqual(delayMs <= elapsedMs ? [dueMs] : []);
      }
    }),
  );
});
