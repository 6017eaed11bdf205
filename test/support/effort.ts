/** The share of their seeds that the long searches run. `.ci/run` sets it to 1, and `npm run fuzz` to 30. */
export const EFFORT = Number(process.env.TEST_EFFORT ?? 0.25);

/** How many cases to run now, of a search that has `fullCount` of them at an effort of 1. */
export function cases(fullCount) {
  return Math.ceil(fullCount * EFFORT);
}
