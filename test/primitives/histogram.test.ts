import { expect, test } from "vitest";
import { Histogram } from "../../src/primitives/histogram.ts";

test("a value counts under the first bound that it does not exceed", () => {
  const histogram = new Histogram([1, 10]);
  for (const value of [0, 1, 2, 10, 10, 11]) histogram.observe(value);

  expect([...histogram.counts]).toEqual([2, 3, 1]);
  expect(histogram.sum).toBe(34);
});
