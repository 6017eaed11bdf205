import { expect, test } from "vitest";
import { holdsForMajority, isMajority, majorityOf } from "../../src/primitives/majority.ts";

test.each([
  [1, 1],
  [2, 2],
  [3, 2],
  [4, 3],
  [5, 3],
])("a majority of %i takes %i", (total, least) => {
  const members = Array.from({ length: total }, (_, i) => i);
  expect(majorityOf(total)).toBe(least);
  expect([isMajority(least - 1, total), isMajority(least, total)]).toEqual([false, true]);
  expect(holdsForMajority(members, (i) => i < least - 1)).toBe(false);
  expect(holdsForMajority(members, (i) => i < least)).toBe(true);
});

test("no members have no majority", () => {
  expect(holdsForMajority([], () => true)).toBe(false);
});
