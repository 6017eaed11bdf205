import { Deadline } from "../flow/deadline.ts";
import type { Backlog } from "./backlog.ts";
import type { Batch } from "./batch.ts";
import type { Disposal } from "./disposal.ts";
import { IdRanges } from "./id-ranges.ts";
import { exceeds } from "./length-limit.ts";
import type { ReadyList } from "./ready-list.ts";
import type { Tenure } from "./tenure.ts";

/** How long a message that a consumer is waiting for may be on its way through the log and still count as in time. */
const GRACE_MS = 500;
/** After this many, the event loop gets a turn. */
const MAX_REAPED_AT_ONCE = 100_000;

/** Takes out of the ready lists what has expired, and what the length limit pushes out. It looks only at their heads. */
export class Reaper {
  readonly #tenure: Tenure;
  readonly #backlog: Backlog;
  readonly #disposal: Disposal;
  readonly #nextLook: Deadline;
  /** Since when some consumer has had room. A message that was alive then is in time, even with a TTL of 0. */
  #wantedSinceMs: number | undefined;

  /** `look` is to dispatch. */
  constructor(tenure: Tenure, backlog: Backlog, disposal: Disposal, look: () => void) {
    this.#tenure = tenure;
    this.#backlog = backlog;
    this.#disposal = disposal;
    this.#nextLook = new Deadline(tenure.clock, look);
  }

  /** Whether the messages of a batch are too old to deliver. */
  isOverdue(batch: Batch): boolean {
    const expiresAtMs = this.#expiresAtMs(batch);
    if (expiresAtMs === Number.POSITIVE_INFINITY) return false;
    const nowMs = this.#tenure.clock.wallMs();
    return expiresAtMs < Math.max(this.#wantedSinceMs ?? nowMs, nowMs - GRACE_MS);
  }

  /** Answers whether it got to the end of the overdue messages. If not, it will look again in a moment. */
  expire(list: ReadyList): boolean {
    const ids = new IdRanges();
    let reapedCount = 0;
    let overdue: Batch | undefined;
    for (; list.count > 0 && reapedCount < MAX_REAPED_AT_ONCE; reapedCount++) {
      if (list.headBatch !== overdue && !this.isOverdue(list.headBatch)) break;
      overdue = list.headBatch;
      ids.add(list.headId);
      list.shift(overdue);
    }
    this.#disposal.take("expired", ids);
    if (reapedCount === MAX_REAPED_AT_ONCE) this.#nextLook.setIn(0);
    return reapedCount < MAX_REAPED_AT_ONCE;
  }

  /** A consumer is waiting, for a message or for the disk. */
  wanted(): void {
    this.#wantedSinceMs ??= this.#tenure.clock.wallMs();
  }

  /** After a dispatch that left no consumer with room. */
  sweep(): void {
    const { lists } = this.#backlog;
    this.#wantedSinceMs = undefined;
    for (const list of lists) if (list.count > 0 && this.isOverdue(list.headBatch) && !this.expire(list)) return;
    if (!this.#dropSurplus()) return;
    let nextMs = Number.POSITIVE_INFINITY;
    for (const list of lists) if (list.count > 0) nextMs = Math.min(nextMs, this.#expiresAtMs(list.headBatch));
    if (nextMs < Number.POSITIVE_INFINITY) this.#nextLook.setIn(nextMs + 1 - this.#tenure.clock.wallMs());
  }

  stop(): void {
    this.#nextLook.clear();
  }

  #expiresAtMs({ enqueuedAtMs, ttlMs = Number.POSITIVE_INFINITY }: Batch): number {
    return enqueuedAtMs + Math.min(ttlMs, this.#tenure.rules().messageTtlMs);
  }

  /** The lowest priority goes first. */
  #dropSurplus(): boolean {
    const { limit } = this.#tenure.rules();
    if (limit.overflow !== "drop-head" || !exceeds(this.#backlog, limit)) return true;
    const ids = new IdRanges();
    let reapedCount = 0;
    for (; reapedCount < MAX_REAPED_AT_ONCE && exceeds(this.#backlog, limit); reapedCount++) {
      const list = this.#backlog.last as ReadyList;
      ids.add(list.headId);
      list.shift(list.headBatch);
    }
    this.#disposal.take("maxlen", ids);
    if (reapedCount === MAX_REAPED_AT_ONCE) this.#nextLook.setIn(0);
    return reapedCount < MAX_REAPED_AT_ONCE;
  }
}
