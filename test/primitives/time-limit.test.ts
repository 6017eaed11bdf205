import { expect, test, vi } from "vitest";
import { pollUntil, within } from "../../src/primitives/time-limit.ts";
import { ManualClock } from "../flow/manual-clock.ts";

test("work that ends in time gives its outcome and leaves no timer", async () => {
  const clock = new ManualClock();
  expect(await within(clock, 10, Promise.resolve("done"))).toBe("done");
  await expect(within(clock, 10, Promise.reject(new Error("failed")))).rejects.toThrow("failed");
  await vi.waitFor(() => expect(clock.timers.size).toBe(0));
});

test("work that takes too long gives undefined, even if it fails later", async () => {
  const clock = new ManualClock();
  const outcome = within(clock, 10, new Promise((_, reject) => clock.after(20, () => reject(new Error("late")))));
  clock.advance(20);
  expect(await outcome).toBeUndefined();
});

test.each([
  [0, true, [0]],
  [20, true, [0, 10, 20]],
  [31, false, [0, 10, 20, 30]],
])("a condition that holds from %i ms on is met within 30 ms: %s", async (fromMs, isMet, expectedMs) => {
  const clock = new ManualClock();
  const testedAtMs = [];
  const outcome = pollUntil(clock, { limitMs: 30, periodMs: 10 }, () => {
    testedAtMs.push(clock.nowMs());
    return clock.nowMs() >= fromMs;
  });
  while (clock.timers.size > 0) {
    clock.advance(10);
    await Promise.resolve();
  }
  expect(await outcome).toBe(isMet);
  expect(testedAtMs).toEqual(expectedMs);
});
