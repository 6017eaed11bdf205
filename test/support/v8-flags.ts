/**
 * For the processes that run tests. They live for a minute or two on cores that are all busy, so helper threads and early
 * optimization cost more than they give. Together these save a quarter of the CPU time.
 */
export const V8_FLAGS = [
  "--min-semi-space-size=16",
  "--max-semi-space-size=16",
  "--initial-old-space-size=512",
  "--single-threaded-gc",
  // Each test builds its brokers anew, and V8 would drop what it has learned about them in between.
  "--retain-maps-for-n-gc=100",
  "--no-flush-bytecode",
  // Later versions of Node refuse this flag.
  ...(process.versions.node.startsWith("20.") ? ["--interrupt-budget=500000"] : []),
];
