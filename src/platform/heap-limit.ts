import { getHeapStatistics } from "node:v8";

const MiB = 1024 * 1024;

/**
 * How much of the heap may stay alive before V8 ends the process. The limit that V8 reports includes the young
 * generation, which holds nothing for long and does not shrink with `--max-old-space-size`: on Node 24 it is up to
 * 192 MiB. V8 tells neither part by itself, so the old generation's is read from the flags.
 */
export function heapLimitBytes(memoryBytes: number): number {
  const percentage = flagValue(/--max[-_]old[-_]space[-_]size[-_]percentage[= ]"?([\d.]+)/g);
  const flaggedBytes = (memoryBytes * percentage) / 100 || MiB * flagValue(/--max[-_]old[-_]space[-_]size="?(\d+)/g);
  return Math.min(getHeapStatistics().heap_size_limit, flaggedBytes || Number.POSITIVE_INFINITY);
}

/** The value that Node obeys, which is the last one given, or 0. */
function flagValue(flag: RegExp): number {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(" ");
  return Number([...flags.matchAll(flag)].at(-1)?.[1] ?? 0);
}
