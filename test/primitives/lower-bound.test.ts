import fc from "fast-check";
import { expect, test } from "vitest";
import { lowerBound } from "../../src/primitives/lower-bound.ts";

test("the lower bound is the count of smaller numbers", () => {
  fc.assert(
    fc.property(fc.array(fc.nat(20)), fc.nat(21), (numbers, value) => {
      expect(lowerBound(Uint32Array.from(numbers).sort(), value)).toBe(numbers.filter((n) => n < value).length);
    }),
  );
});
