/**
 * Test processes live for seconds or minutes on cores that are all busy, so V8's helper threads and early optimization
 * cost more than they give. These flags leave the limits of the heap alone, so they suit a broker whose memory is tested.
 */
export const SHORT_RUN_FLAGS = [
  "--min-semi-space-size=16",
  "--single-threaded-gc",
  // Later versions of Node refuse this flag.
  ...(process.versions.node.startsWith("20.") ? ["--interrupt-budget=500000"] : []),
];

/** For a process that builds many brokers in turn. V8 would drop what it has learned about their code in between. */
export const MANY_BROKERS_FLAGS = [
  ...SHORT_RUN_FLAGS,
  "--initial-old-space-size=512",
  "--retain-maps-for-n-gc=100",
  "--no-flush-bytecode",
];
