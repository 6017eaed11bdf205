import { IdRanges } from "../../../primitives/ids/id-ranges.ts";

import { Deadline } from "../../../primitives/scheduling/deadline.ts";
import { enqueuedAtMsOf, firstDueAtMsOf } from "../../delays/times.ts";
import type { MessageGroups } from "../../fairness/message-groups.ts";
import { exceeds, limitBeside } from "../../length-limit.ts";

import type { Death } from "../../rules.ts";
import type { Batch } from "../../state/batch.ts";
import type { LeaderContext } from "../context.ts";
import type { DeadLetterBuffer } from "../dead-letter-buffer.ts";
import type { Backlog } from "./backlog.ts";
import type { ReadyList } from "./ready-list.ts";

/** How long a message that a consumer is waiting for may be on its way through the log and still count as in time. */
const GRACE_MS = 500;
/** After taking out this many, it gives the event loop a turn. */
const MAX_TAKEN_AT_ONCE = 20_000;

/** A moment, by the monotonic clock, at which every message of a level below `endId` was surely in the queue. */
interface Sighting {
  readonly endId: number;
  readonly nowMs: number;
}

/**
 * Takes out of the ready lists what has expired, and what the length limit pushes out. It looks only at their heads.
 */
export class Expirer {
  readonly #context: LeaderContext;
  readonly #backlog: Backlog;
  readonly #deadLetters: DeadLetterBuffer;
  readonly #groups: () => MessageGroups | undefined;
  readonly #nextLook: Deadline;
  /**
   * For lists whose head has an arrival time in the future, because a wall clock was ahead. Such a message's TTL counts
   * from when that was noticed.
   */
  #sightings: Map<ReadyList, Sighting> | undefined;
  /**
   * Since when some consumer has had room. A message that had not expired by then is delivered, even with a TTL of 0.
   */
  #wantedSinceMs: number | undefined;
  #singlyTakenCount = 0;

  /** `look` is called when the next message is due to expire, and must dispatch. */
  constructor(
    context: LeaderContext,
    backlog: Backlog,
    deadLetters: DeadLetterBuffer,
    groups: () => MessageGroups | undefined,
    look: () => void,
  ) {
    this.#groups = groups;
    this.#context = context;
    this.#backlog = backlog;
    this.#deadLetters = deadLetters;
    this.#nextLook = new Deadline(context.clock, look);
  }

  /** Whether a message of a list, which is in `batch`, is too old to deliver. */
  isOverdue(list: ReadyList, id: number, batch: Batch): boolean {
    const leftMs = this.#timeLeftMs(list, id, batch);
    if (leftMs >= 0) return false;
    if (this.#wantedSinceMs === undefined || list.isRedelivered(id)) return true;
    const freeForMs = this.#groups()?.freeForMs(id, batch) ?? GRACE_MS;
    return -leftMs > Math.min(GRACE_MS, freeForMs, this.#context.clock.wallMs() - this.#wantedSinceMs);
  }

  /** Returns whether it got to the end of the overdue messages. If not, the queue is looked at again soon. */
  expire(list: ReadyList): boolean {
    return this.#takeHeads(
      "expired",
      () => (list.hasHead ? list : undefined),
      (batch) => this.isOverdue(list, list.headId, batch),
    );
  }

  /** Takes out one overdue message, wherever in its list it is. Returns whether the caller may go on in this turn. */
  expireOne(list: ReadyList, id: number, batch: Batch): boolean {
    this.#backlog.shift(list, id, batch);
    this.#giveUp("expired", new IdRanges([id, id + 1]));
    if (++this.#singlyTakenCount % MAX_TAKEN_AT_ONCE > 0) return true;
    this.#nextLook.setIn(0);
    return false;
  }

  /** A consumer is waiting, for a message or for the disk. */
  wanted(): void {
    this.#wantedSinceMs ??= this.#context.clock.wallMs();
  }

  /** No consumer has room, or the queue's rate allows no delivery. */
  unwanted(): void {
    this.#wantedSinceMs = undefined;
  }

  /** Expires and drops what is due, and sets a timer for the next. To be called when nothing can be delivered. */
  sweep(): void {
    const backlog = this.#backlog;
    const limit = limitBeside(backlog.delayed, this.#context.rules().limit);
    for (const list of backlog.lists) if (list.hasHead && !this.expire(list)) return;
    // The lowest priority goes first.
    const surplus = (): ReadyList | undefined => (exceeds(backlog, limit) ? backlog.last : undefined);
    if (limit.overflow === "drop-head" && !this.#takeHeads("maxlen", surplus, () => true)) return;
    let nextMs = Number.POSITIVE_INFINITY;
    for (const list of backlog.lists) {
      const batch = list.hasHead && list.head();
      if (batch) nextMs = Math.min(nextMs, this.#timeLeftMs(list, list.headId, batch));
    }
    if (nextMs < Number.POSITIVE_INFINITY) this.#nextLook.setIn(nextMs + 1);
  }

  stop(): void {
    this.#nextLook.clear();
  }

  /** Takes heads for as long as there is a `next` list and its head `isDue`. Returns whether it got to the end. */
  #takeHeads(death: Death, next: () => ReadyList | undefined, isDue: (head: Batch) => boolean): boolean {
    let ids: IdRanges | undefined;
    let list = next();
    let batch = list?.head();
    let takenCount = 0;
    for (; list && batch && takenCount < MAX_TAKEN_AT_ONCE && isDue(batch); takenCount++) {
      ids ??= new IdRanges();
      ids.add(list.headId);
      this.#backlog.shift(list, list.headId, batch);
      list = next();
      batch = list?.head();
    }
    if (ids) this.#giveUp(death, ids);
    if (takenCount === MAX_TAKEN_AT_ONCE) this.#nextLook.setIn(0);
    return takenCount < MAX_TAKEN_AT_ONCE && (!list || batch !== undefined);
  }

  #giveUp(death: Death, ids: IdRanges): void {
    this.#deadLetters.take(death, ids);
    this.#groups()?.died();
  }

  #timeLeftMs(list: ReadyList, id: number, batch: Batch): number {
    const { clock, rules } = this.#context;
    const ttlMs = Math.min(batch.ttlMsOf(id), rules().messageTtlMs);
    if (ttlMs === Number.POSITIVE_INFINITY) return ttlMs;
    // A message that had to wait for its first delivery has its whole TTL from then on.
    const dueAtMs = firstDueAtMsOf(batch, id);
    if (dueAtMs > 0) return ttlMs - Math.max(0, clock.wallMs() - Math.max(dueAtMs, enqueuedAtMsOf(batch, id)));
    const ageMs = clock.wallMs() - batch.enqueuedAtMs;
    const sighting = this.#sightings?.get(list);
    if (sighting && id < sighting.endId) return ttlMs - Math.max(ageMs, clock.nowMs() - sighting.nowMs);
    if (ageMs >= 0) return ttlMs - ageMs;
    this.#sightings ??= new Map();
    this.#sightings.set(list, { endId: list.level.nextId, nowMs: clock.nowMs() });
    return ttlMs;
  }
}
