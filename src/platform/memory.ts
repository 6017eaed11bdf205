import { totalmem } from "node:os";
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { heapLimitBytes } from "./heap-limit.ts";

export interface MemoryProbe {
  /** The machine's memory, or the container's limit if that is lower. */
  readonly totalBytes: number;
  /**
   * The heap, the Buffers and what the process needed to start, with any garbage not yet collected.
   * It is not the resident size, which need never fall, since glibc keeps the Buffers that it frees.
   */
  usedBytes(): number;
  /** The share of V8's heap limit that is in use. */
  heapShare(): number;
  collectGarbage(): void;
}

/** V8 would let the heap grow to four times what is live before it collects, and that stays resident. */
export function keepHeapSmall(): void {
  setFlagsFromString("--heap-growing-percent=70");
}

export function nodeMemoryProbe(): MemoryProbe {
  setFlagsFromString("--expose-gc");
  const collect: () => void = runInNewContext("gc");
  return heapProbe(Math.max(0, process.memoryUsage.rss() - managedBytes()), collect);
}

/** Measures the heap and the Buffers of the thread that calls it, and adds `baselineBytes`. */
export function heapProbe(baselineBytes: number, collect: () => void): MemoryProbe {
  const totalBytes = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  const maxHeapBytes = heapLimitBytes(totalBytes);
  return {
    totalBytes,
    usedBytes: (): number => baselineBytes + managedBytes(),
    heapShare: (): number => getHeapStatistics().used_heap_size / maxHeapBytes,
    collectGarbage(): void {
      collect();
      // Dead Buffers are swept in the background, and only the next collection waits for that.
      collect();
    },
  };
}

function managedBytes(): number {
  const heap = getHeapStatistics();
  return heap.used_heap_size + heap.external_memory;
}
