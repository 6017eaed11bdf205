// Loaded into each broker, to answer what cannot be seen from outside.

import { monitorEventLoopDelay } from "node:perf_hooks";

export interface Reading {
  readonly residentBytes: number;
  readonly peakResidentBytes: number;
  /** After a full collection. */
  readonly heapBytes: number;
  /** Since the last reading. */
  readonly longestStallMs: number;
}

const delays = monitorEventLoopDelay();
delays.enable();

process.on("disconnect", () => process.exit(1));
process.on("message", () => {
  const [residentBytes, longestStallMs] = [process.memoryUsage.rss(), delays.max / 1e6];
  globalThis.gc?.();
  const peakResidentBytes = process.resourceUsage().maxRSS * 1024;
  const reading: Reading = {
    residentBytes,
    peakResidentBytes,
    heapBytes: process.memoryUsage().heapUsed,
    longestStallMs,
  };
  // Later, so that the collection does not count as a stall.
  setTimeout(() => {
    delays.reset();
    process.send?.(reading);
  }, 50);
});
