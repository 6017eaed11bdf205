// Loaded into each broker, to answer what cannot be seen from outside.

import { monitorEventLoopDelay } from "node:perf_hooks";
import { pathToFileURL } from "node:url";

export interface Reading {
  readonly residentBytes: number;
  readonly peakResidentBytes: number;
  /** After a full collection. */
  readonly heapBytes: number;
  /** Since the last reading. */
  readonly longestStallMs: number;
}

export type Request = "read" | "unbatch";

/** Gives each message a command of its own from now on, as a slow publisher does, but at full speed. */
async function unbatch(): Promise<void> {
  const { BatchBuilder }: typeof import("../../src/groups/client/batch-builder.ts") = await import(
    pathToFileURL("dist/groups/client/batch-builder.js").href
  );
  BatchBuilder.prototype.takes = (): boolean => false;
}

// Each reading includes one period of the timer, so that is short.
const delays = monitorEventLoopDelay({ resolution: 2 });
delays.enable();

process.on("disconnect", () => process.exit(1));
process.on("message", (request: Request) => {
  if (request === "unbatch") {
    void unbatch().then(() => process.send?.({}));
    return;
  }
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
