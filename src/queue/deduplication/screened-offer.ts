import { IdRanges, NO_IDS } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import type { LeaderContext } from "../leader/context.ts";
import { MessageView } from "../message/layout.ts";
import type { Offer } from "../requests.ts";
import type { DeduplicationRule } from "../rules.ts";
import { type BatchShape, columnOf, valueAt } from "../state/batch.ts";
import type { EnqueuedKeys } from "../state/commands.ts";
import { type FactColumns, factAt, factColumnsAt } from "../state/facts.ts";
import type { Stamp } from "../state/senders.ts";
import type { KeyHistory } from "./key-history.ts";
import {
  ALWAYS_ADMITTED,
  DIGEST_CHARS,
  KEY_RECORD_BYTES,
  readMessageId,
  readSeenAtMs,
  writeDigest,
  writeMessageId,
  writeSeenAtMs,
} from "./keys.ts";

export interface ScreeningHost {
  readonly context: LeaderContext;
  readonly persistentKeys: KeyHistory;
  readonly transientKeys: KeyHistory;
  isInQueue(id: number): boolean;
  countDuplicates(count: number): void;
}

/** The keys that one batch is about to add to one history. */
class NewKeys {
  readonly history: KeyHistory;
  readonly records: Buffer;
  /** For each record, the offset of its message in the screened batch. */
  readonly offsets: number[] = [];
  /** The index of each digest's latest record. */
  readonly indexes = new Map<string, number>();

  constructor(history: KeyHistory, maxCount: number) {
    this.history = history;
    this.records = Buffer.allocUnsafe(maxCount * KEY_RECORD_BYTES);
  }

  /** Fills in the records of the messages that enter the queue, and returns them. */
  finish(firstId: number, rejected: IdSet | undefined, wallMs: number): Buffer {
    const { records, offsets } = this;
    let at = 0;
    for (let i = 0; i < offsets.length; i++) {
      const [offset, from] = [offsets[i] as number, i * KEY_RECORD_BYTES];
      if (rejected?.has(offset)) continue;
      if (at < from) records.copy(records, at, from, from + KEY_RECORD_BYTES);
      writeMessageId(records, at, firstId + offset);
      writeSeenAtMs(records, at, wallMs);
      at += KEY_RECORD_BYTES;
    }
    return records.subarray(0, at);
  }
}

/** In place of an offset, for a duplicate whose original came in an earlier batch. */
const EARLIER = -1;

/** An offer without its duplicates, which therefore never reach the log. Its sender is answered for all that it gave. */
export class ScreenedOffer implements Offer {
  readonly stamp: Stamp;
  readonly level: number;
  readonly isDeadLetter: boolean;
  readonly isMoved: boolean | undefined;
  readonly bytes: Buffer;
  readonly shape: BatchShape;
  readonly transient: IdRanges;
  readonly #given: Offer;
  readonly #host: ScreeningHost;
  readonly #rule: DeduplicationRule | undefined;
  readonly #wallMs: number;
  readonly #persistentKeys: NewKeys;
  readonly #transientKeys: NewKeys;
  /** For each given message: its offset in this batch, or for a duplicate that of its original, or `EARLIER`. */
  readonly #places: number[] = [];
  readonly #settling: IdSet | undefined;
  #refused = NO_IDS;

  constructor(given: Offer, host: ScreeningHost) {
    const { count } = given.shape;
    this.stamp = given.stamp;
    this.level = given.level;
    this.isDeadLetter = given.isDeadLetter;
    this.isMoved = given.isMoved;
    this.#given = given;
    this.#host = host;
    this.#settling = given.settling && IdSet.of(given.settling);
    this.#rule = host.context.rules().deduplication;
    this.#wallMs = Math.floor(host.context.clock.wallMs());
    this.#persistentKeys = new NewKeys(host.persistentKeys, count - given.transient.count);
    this.#transientKeys = new NewKeys(host.transientKeys, given.transient.count);
    const transient = given.transient.isEmpty ? undefined : IdSet.of(given.transient);
    const kept = this.#screen(transient);
    const isWhole = kept.length === count;
    const shape = { ...given.shape, facts: storedFacts(given.shape.facts) };
    this.shape = isWhole ? shape : shapeAt(shape, kept);
    this.bytes = isWhole ? given.bytes : messagesAt(given.bytes, kept);
    this.transient = isWhole ? given.transient : indexesWhere(kept, transient);
  }

  /** Remembers the keys, but for those of the messages in `rejected`, which a length limit keeps out. */
  admit(firstId: number, rejected: IdRanges): EnqueuedKeys {
    const rejectedSet = rejected.isEmpty ? undefined : IdSet.of(rejected);
    const maxKeys = this.#rule?.maxKeys ?? 0;
    const [persistent, transient] = [this.#persistentKeys, this.#transientKeys];
    transient.history.change(transient.finish(firstId, rejectedSet, this.#wallMs), maxKeys);
    const change = persistent.history.change(persistent.finish(firstId, rejectedSet, this.#wallMs), maxKeys);
    // The duplicate of a message that is refused is refused too, since the queue has neither.
    this.#refused = indexesWhere(this.#places, rejectedSet);
    const duplicateCount = this.#places.length - this.#refused.count - (this.shape.count - rejected.count);
    if (duplicateCount > 0) this.#host.countDuplicates(duplicateCount);
    return { added: change.added, keptCount: change.keptCount, refused: this.#refused };
  }

  handled(): void {
    this.#given.handled();
  }

  /**
   * A duplicate is confirmed only when its original is safe. A quorum queue has committed that before this batch. A
   * classic queue answers at once if it had nothing to log, and the original may not be synced yet.
   */
  answered(): void {
    const { journal, behaviour } = this.#host.context;
    const mayBeEarly = !behaviour.isReplicated && this.transient.count === this.shape.count;
    const answer = (): void => this.#given.answered(this.#refused);
    if (mayBeEarly && this.shape.count < this.#places.length) journal.afterWrites(answer);
    else answer();
  }

  /** Fills `#places`, and returns the offsets of the given messages that are no duplicates. */
  #screen(transient: IdSet | undefined): number[] {
    const { count, facts } = this.#given.shape;
    const rule = this.#rule;
    const kept: number[] = [];
    for (let offset = 0; offset < count; offset++) {
      const key = factAt(facts, "deduplicationKey", offset);
      const keys = transient?.has(offset) ? this.#transientKeys : this.#persistentKeys;
      const original = rule && key ? this.#originalOrAdd(key, keys, kept.length, rule) : undefined;
      this.#places.push(original ?? kept.push(offset) - 1);
    }
    return kept;
  }

  /** Returns the place of the message's original. If it has none, its key is added to `keys`. */
  #originalOrAdd(key: string, keys: NewKeys, offset: number, rule: DeduplicationRule): number | undefined {
    const digest = key.slice(0, DIGEST_CHARS);
    const at = keys.offsets.length * KEY_RECORD_BYTES;
    writeDigest(keys.records, at, digest);
    let original = this.#find(this.#persistentKeys, digest, keys.records, at, rule);
    // A transient message cannot stand in for a persistent one, whose confirm promises that it survives a restart.
    if (keys === this.#transientKeys) original ??= this.#find(keys, digest, keys.records, at, rule);
    if (key.endsWith(ALWAYS_ADMITTED)) original = undefined;
    if (original === undefined) keys.indexes.set(digest, keys.offsets.push(offset) - 1);
    return original;
  }

  #find(keys: NewKeys, digest: string, records: Buffer, at: number, rule: DeduplicationRule): number | undefined {
    const { history, offsets } = keys;
    const index = keys.indexes.get(digest);
    if (index !== undefined) return offsets.length - index <= rule.maxKeys ? offsets[index] : undefined;
    const age = history.ageOf(records, at);
    if (age === 0 || age + offsets.length > rule.maxKeys) return undefined;
    const isDuplicate = rule.isWhileQueued
      ? this.#staysInQueue(history.visit(age, readMessageId))
      : this.#wallMs - history.visit(age, readSeenAtMs) < rule.ttlMs;
    return isDuplicate ? EARLIER : undefined;
  }

  #staysInQueue(id: number): boolean {
    return this.#host.isInQueue(id) && !this.#settling?.has(id);
  }
}

/** The digests are logged as key records, and not with the batch. */
function storedFacts(facts: FactColumns | undefined): FactColumns | undefined {
  const { deduplicationKey: _, ...others } = facts ?? {};
  return Object.keys(others).length > 0 ? others : undefined;
}

function shapeAt({ sizes, ttlsMs, facts }: BatchShape, offsets: readonly number[]): BatchShape {
  return {
    count: offsets.length,
    sizes: columnOf(offsets.map((offset) => valueAt(sizes, offset))),
    ttlsMs: columnOf(offsets.map((offset) => valueAt(ttlsMs, offset))),
    facts: facts && factColumnsAt(facts, offsets),
  };
}

/** `offsets` rise. */
function messagesAt(bytes: Buffer, offsets: readonly number[]): Buffer {
  const view = new MessageView();
  const messages: Buffer[] = [];
  for (let offset = 0; messages.length < offsets.length; offset++) {
    view.moveTo(bytes, view.end);
    if (offset === offsets[messages.length]) messages.push(bytes.subarray(view.start, view.end));
  }
  return Buffer.concat(messages);
}

/** The indexes of those `offsets` that are in `set`. */
function indexesWhere(offsets: readonly number[], set: IdSet | undefined): IdRanges {
  if (!set) return NO_IDS;
  const indexes = new IdRanges();
  for (const [index, offset] of offsets.entries()) if (offset !== EARLIER && set.has(offset)) indexes.add(index);
  return indexes;
}
