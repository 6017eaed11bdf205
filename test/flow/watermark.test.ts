import fc from "fast-check";
import { expect, test } from "vitest";
import { Watermark } from "../../src/flow/watermark.ts";

/** The state after each pressure, with a reading every `periodMs`. */
function states(pressures, periodMs = 100) {
  const watermark = new Watermark();
  return pressures.map((pressure, i) => {
    watermark.observe(pressure, i * periodMs);
    return watermark.isRaised;
  });
}

test("it rises above the limit, and not at it", () => {
  expect(states([0.99, 1, 1.01])).toEqual([false, false, true]);
});

test("it does not flap around the limit, and clears at once well below it", () => {
  expect(states([1.01, 0.99, 1.01, 0.95, 0.94, 0.99])).toEqual([true, true, true, true, false, false]);
});

test("just below the limit it clears five seconds after the last reading above", () => {
  expect(states([1.1, 0.99, 1.1, 0.99, 0.99], 2500)).toEqual([true, true, true, true, false]);
});

test("it is raised whenever the limit is passed, and rises at no other time", () => {
  const pressure = fc.integer({ min: 90, max: 105 }).map((percent) => percent / 100);
  fc.assert(
    fc.property(fc.array(pressure), fc.nat(6000), (pressures, periodMs) => {
      const raised = states(pressures, periodMs);
      for (const [i, reading] of pressures.entries()) {
        if (reading > 1 || reading < 0.95 || !raised[i - 1]) expect(raised[i]).toBe(reading > 1);
      }
    }),
  );
});
