/** Each doubling has 2^7 buckets, so a percentile is less than 1% too high. */
const PRECISION_BITS = 7;
const BUCKETS = (32 - PRECISION_BITS + 1) << PRECISION_BITS;

export interface Percentiles {
  readonly p50: number;
  readonly p95: number;
  readonly p99: number;
  readonly max: number;
}

/** A histogram of every message's latency. Node's own costs a call into C++ for each. */
export class Latencies {
  readonly #counts = new Float64Array(BUCKETS);

  /** Takes whole microseconds below 2^32. */
  record(latencyUs: number): void {
    const shift = Math.max(0, 31 - PRECISION_BITS - Math.clz32(latencyUs));
    (this.#counts[(shift << PRECISION_BITS) + (latencyUs >>> shift)] as number)++;
  }

  add(other: Latencies): void {
    for (const [bucket, count] of other.#counts.entries()) (this.#counts[bucket] as number) += count;
  }

  clear(): void {
    this.#counts.fill(0);
  }

  /** Null if nothing was recorded. */
  percentilesMs(): Percentiles | null {
    const total = this.#counts.reduce((sum, count) => sum + count);
    if (total === 0) return null;
    const at = (share: number): number => {
      let below = 0;
      const bucket = this.#counts.findIndex((count) => {
        below += count;
        return below >= share * total;
      });
      return upperBoundUs(bucket) / 1000;
    };
    return { p50: at(0.5), p95: at(0.95), p99: at(0.99), max: at(1) };
  }
}

function upperBoundUs(bucket: number): number {
  const shift = Math.max(0, (bucket >>> PRECISION_BITS) - 1);
  return (bucket - (shift << PRECISION_BITS) + 1) * 2 ** shift - 1;
}
