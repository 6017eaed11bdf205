import type { Timer } from "../../platform/clock.ts";
import type { LeaderContext } from "../leader/context.ts";
import type { Offer } from "../requests.ts";
import type { DeduplicationRule } from "../rules.ts";
import type { KeyChange, QueueCommand } from "../state/commands.ts";
import { firstIdOf, levelOf } from "../state/priorities.ts";
import { KeyHistory } from "./key-history.ts";
import { KEYS, keyChangeOf } from "./key-section.ts";
import { KEY_RECORD_BYTES, readMessageId, readSeenAtMs } from "./keys.ts";
import { ScreenedOffer, type ScreeningHost } from "./screened-offer.ts";

const SWEEP_PERIOD_MS = 1000;
/** About a millisecond of work. */
const SWEPT_AT_ONCE = 8192;
/** Keys of messages that have left may outnumber the queue's messages by this many, before a sweep goes looking for them. */
const TOLERATED_STALE_KEYS = 1024;

export interface DeduplicatorHost {
  /** Whether no consumer of this queue will get a message that the state still has. */
  isLeaving(id: number): boolean;
  /** Whether some messages are about to get new ids. */
  isSorting(): boolean;
  dropped(count: number): void;
}

/** The part of a queue's leader that keeps duplicates out, and forgets the keys that no longer count. */
export class Deduplicator implements ScreeningHost {
  /** Since this leader began. */
  duplicateCount = 0;
  readonly context: LeaderContext;
  readonly persistentKeys: KeyHistory;
  /** Never logged: a restart loses these messages, so it must not keep them from being sent again. */
  readonly transientKeys = new KeyHistory(() => undefined);
  readonly #host: DeduplicatorHost;
  #timer: Timer | undefined;
  /** Sweeps wait for this write, or they would pile up while the queue has no majority. */
  #isWriting = false;
  /** The last sweep stopped before it was through. */
  #isBehind = false;
  #isStopped = false;

  constructor(context: LeaderContext, host: DeduplicatorHost) {
    this.context = context;
    this.persistentKeys = new KeyHistory(() => context.state.sections.get(KEYS)?.table);
    this.#host = host;
    this.#sweepAfter(SWEEP_PERIOD_MS);
  }

  get keyCount(): number {
    return this.persistentKeys.count + this.transientKeys.count;
  }

  /** Returns the offer without its duplicates. Its `admit` must be called before the next is screened. */
  screen(offer: Offer): ScreenedOffer {
    this.#sweepAfter(SWEEP_PERIOD_MS);
    return new ScreenedOffer(offer, this);
  }

  applied(command: QueueCommand): void {
    if (command.kind === "enqueue") this.transientKeys.follow(command);
    const change = keyChangeOf(command);
    if (change) this.persistentKeys.applied(change);
  }

  countDuplicates(count: number): void {
    this.duplicateCount += count;
    this.#host.dropped(count);
  }

  /**
   * An ack or a death frees the key at once, although the removal is logged later: a consumer of this queue, or of the one
   * for its dead letters, may already be publishing that key again.
   */
  isInQueue(id: number): boolean {
    return this.#isStored(id) && !this.#host.isLeaving(id);
  }

  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
  }

  /** Whether the state has the message, or will once its enqueue is applied. */
  #isStored(id: number): boolean {
    const level = this.context.state.levels.get(levelOf(id));
    return level ? id >= level.nextId || level.ids.has(id) : id >= firstIdOf(levelOf(id));
  }

  #sweepAfter(delayMs: number): void {
    if (this.#isStopped) return;
    this.#timer ??= this.context.clock.after(delayMs, () => {
      this.#timer = undefined;
      if (this.#isWriting) return;
      const sweptCount = this.#sweep(this.persistentKeys) + this.#sweep(this.transientKeys);
      this.#isBehind = sweptCount >= SWEPT_AT_ONCE;
      if (!this.#isWriting) this.#sweepAgain();
    });
  }

  #sweepAgain(): void {
    if (this.keyCount === 0) return;
    this.#timer?.cancel();
    this.#timer = undefined;
    this.#sweepAfter(this.#isBehind ? 0 : SWEEP_PERIOD_MS);
  }

  #write(change: KeyChange): void {
    this.#isWriting = true;
    this.context.journal.write({ kind: "keys", ...change }, undefined, () => {
      this.#isWriting = false;
      this.#sweepAgain();
    });
  }

  /**
   * Forgets the oldest keys if they no longer count, and returns how many it has passed. A message that stays for long
   * would keep all later keys from being forgotten, so its key is moved to the newest end.
   */
  #sweep(history: KeyHistory): number {
    const { state } = this.context;
    const rule = this.context.rules().deduplication;
    const isCluttered = rule?.isWhileQueued && history.count > 2 * state.count + TOLERATED_STALE_KEYS;
    const moved: Buffer[] = [];
    const move = (records: Buffer, at: number): number => moved.push(records.subarray(at, at + KEY_RECORD_BYTES));
    const startAge = Math.min(history.count, rule?.maxKeys ?? 0);
    let age = startAge;
    for (; rule && age > Math.max(0, startAge - SWEPT_AT_ONCE); age--) {
      if (!this.#counts(history, age, rule)) continue;
      // A moved record would still have the id that the sorter is about to replace.
      if (!isCluttered || this.#host.isSorting()) break;
      // A later message may have taken the key over, and then its record must stay the newest.
      if (history.visit(age, (records, at) => history.ageOf(records, at)) === age) history.visit(age, move);
    }
    if (age === history.count) return 0;
    const change = history.change(Buffer.concat(moved), age + moved.length);
    if (history === this.persistentKeys) this.#write(change);
    return startAge - age;
  }

  #counts(history: KeyHistory, age: number, { isWhileQueued, ttlMs }: DeduplicationRule): boolean {
    if (isWhileQueued) return this.#isStored(history.visit(age, readMessageId));
    return this.context.clock.wallMs() - history.visit(age, readSeenAtMs) < ttlMs;
  }
}
