import type { Alarms } from "../flow/alarms.ts";
import { Watermark } from "../flow/watermark.ts";
import type { Compactor } from "../log/compactor.ts";
import type { Log } from "../log/log.ts";
import type { Clock } from "../platform/clock.ts";

const IDLE_PERIOD_MS = 1000;
/**
 * The limit is never below this many segments plus a checkpoint of every queue. Freeing space takes writes (acks, votes
 * and compaction), which go on during an alarm and need that room.
 */
const RESERVED_SEGMENTS = 2;

/** Raises and clears the disk alarm, and presses for compaction while it lasts. */
export class DiskMonitor {
  /** The free space at the last check. */
  bytes = 0;
  limitBytes = 0;
  readonly #log: Log;
  readonly #clock: Clock;
  readonly #compactor: Compactor;
  readonly #alarms: Alarms;
  readonly #watermark = new Watermark();
  readonly #checkpointBytes: () => number;
  #wantedLimitBytes = 0;
  #checkedAtMs = Number.NEGATIVE_INFINITY;
  #writtenThenBytes = 0;
  #isChecking = false;

  constructor(
    log: Log,
    clock: Clock,
    compactor: Compactor,
    alarms: Alarms,
    limitBytes: number,
    checkpointBytes: () => number,
  ) {
    this.#checkpointBytes = checkpointBytes;
    this.#log = log;
    this.#clock = clock;
    this.#compactor = compactor;
    this.#alarms = alarms;
    this.setLimit(limitBytes);
  }

  setLimit(limitBytes: number): void {
    this.#wantedLimitBytes = limitBytes;
    this.#reviewLimit();
    this.#checkedAtMs = Number.NEGATIVE_INFINITY;
  }

  /** Asks the file system once a second, or sooner if the log has used a good part of the space since. */
  async check(): Promise<void> {
    const clock = this.#clock;
    const { directory } = this.#log;
    const writtenBytes = this.#log.stats.flushBytes.sum;
    const isClosingIn = writtenBytes - this.#writtenThenBytes > Math.max(0, this.bytes - this.limitBytes) / 4;
    if (this.#isChecking || (!isClosingIn && clock.nowMs() - this.#checkedAtMs < IDLE_PERIOD_MS)) return;
    this.#isChecking = true;
    this.bytes = await directory.freeBytes();
    this.#isChecking = false;
    this.#checkedAtMs = clock.nowMs();
    if (writtenBytes > this.#writtenThenBytes) this.#reviewLimit();
    this.#writtenThenBytes = writtenBytes;
    this.#watermark.observe(this.limitBytes / this.bytes, this.#checkedAtMs);
    this.#alarms.set("disk", this.#watermark.isRaised);
    this.#compactor.poke(this.#watermark.isRaised);
  }

  #reviewLimit(): void {
    const reserveBytes = RESERVED_SEGMENTS * this.#log.segmentBytes + this.#checkpointBytes();
    this.limitBytes = Math.max(this.#wantedLimitBytes, reserveBytes);
  }
}
