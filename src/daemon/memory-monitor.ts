import type { Alarms } from "../flow/alarms.ts";
import type { Pools } from "../flow/pools/pools.ts";
import { Watermark } from "../flow/watermark.ts";
import type { Clock } from "../platform/clock.ts";
import type { MemoryProbe } from "../platform/memory.ts";
import type { Settings } from "../settings/schema.ts";

/**
 * The alarm also rises at this share of V8's heap limit. V8 ends the process at that limit, whatever the watermark is,
 * and a restart needs more heap than running does.
 */
const MAX_HEAP_SHARE = 0.6;
/**
 * Above this share of all memory, and above the watermark, connections with large read buffers may be closed to free
 * some.
 */
const CRITICAL_SHARE = 0.75;
/**
 * After a forced garbage collection the monitor rests this many times as long, so collections take a tenth of the time
 * at most.
 */
const REST_PER_COLLECTION = 10;
const REST_IN_ALARM_MS = 1000;
/** A rest ends early if memory grows by this share of the limit, since large messages make garbage very fast. */
const MAX_GROWTH_IN_REST = 1 / 4;
/**
 * The body cache is kept if a collection alone brings the pressure below this, since its bodies would have to be read
 * again.
 */
const KEEP_CACHE_BELOW = 0.85;

export function totalMemoryBytes(settings: Settings, probe: MemoryProbe): number {
  return settings.total_memory_available_override_value ?? probe.totalBytes;
}

export function memoryLimitBytes(settings: Settings, probe: MemoryProbe): number {
  const relativeBytes = Math.floor(totalMemoryBytes(settings, probe) * settings["vm_memory_high_watermark.relative"]);
  return settings["vm_memory_high_watermark.absolute"] ?? relativeBytes;
}

export interface MemoryMonitorOptions {
  readonly probe: MemoryProbe;
  readonly clock: Clock;
  readonly alarms: Alarms;
  readonly pools: Pools;
  readonly limitBytes: number;
  readonly totalBytes: number;
  readonly dropCache: () => void;
}

/**
 * Raises and clears the memory alarm. Before it raises one, it collects garbage and drops the body cache. It does not
 * count memory that only a publisher can release, such as half-received messages: the alarm blocks publishers, so it
 * would never clear.
 */
export class MemoryMonitor {
  bytes = 0;
  limitBytes: number;
  readonly #options: MemoryMonitorOptions;
  readonly #watermark = new Watermark();
  #restUntilMs = 0;
  #restUntilBytes = 0;

  constructor(options: MemoryMonitorOptions) {
    this.#options = options;
    this.limitBytes = options.limitBytes;
  }

  setLimit(limitBytes: number): void {
    this.limitBytes = limitBytes;
    this.#restUntilMs = 0;
  }

  check(): void {
    const { clock, probe, alarms, pools, dropCache } = this.#options;
    const beganMs = clock.nowMs();
    const isCalm = this.#pressure() <= 1 && !this.#watermark.isRaised && this.#excessBytes <= 0;
    if (isCalm) pools.excessBytes = 0;
    if (isCalm || (beganMs < this.#restUntilMs && this.bytes < this.#restUntilBytes)) return;
    if (!this.#watermark.isRaised) probe.collectGarbage();
    if (this.#watermark.isRaised || this.#pressure() >= KEEP_CACHE_BELOW || this.#excessBytes > 0) {
      dropCache();
      probe.collectGarbage();
    }
    const nowMs = clock.nowMs();
    this.#watermark.observe(this.#pressure(), nowMs);
    pools.excessBytes = this.#excessBytes;
    const { isRaised } = this.#watermark;
    this.#restUntilMs = nowMs + Math.max(REST_PER_COLLECTION * (nowMs - beganMs), isRaised ? REST_IN_ALARM_MS : 0);
    this.#restUntilBytes = this.bytes + MAX_GROWTH_IN_REST * Math.max(this.limitBytes, this.bytes);
    alarms.set("memory", isRaised);
  }

  /**
   * How far the process is above the critical level, counting the memory that the alarm leaves out. Negative if it is
   * below.
   */
  get #excessBytes(): number {
    const { pools, totalBytes } = this.#options;
    const criticalBytes = Math.max(this.limitBytes, CRITICAL_SHARE * totalBytes);
    return this.bytes + pools.awaitingPublishersBytes - criticalBytes;
  }

  /** Measures `bytes`, and returns how full the memory or the heap is, whichever is fuller. 1 is the limit. */
  #pressure(): number {
    const { probe, pools } = this.#options;
    this.bytes = Math.max(0, probe.usedBytes() - pools.awaitingPublishersBytes);
    return Math.max(this.bytes / this.limitBytes, probe.heapShare() / MAX_HEAP_SHARE);
  }
}
