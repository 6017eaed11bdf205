import type { FieldValue } from "../../amqp/field-table.ts";
import { type ChunkPool, LARGE_CHUNK_BYTES } from "../../platform/chunk-pool.ts";
import { IdRanges, NO_IDS } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import type { BatchShape } from "../../queue/state/batch.ts";
import { columnOf, NO_TTL } from "../../queue/state/batch.ts";
import { type Facts, factColumnsOf } from "../../queue/state/facts.ts";

/** What a queue must know of a message besides its size. */
export interface Traits {
  readonly persistent: boolean;
  readonly priority: number | undefined;
  /** Or `NO_TTL`. */
  readonly ttlMs: number;
  readonly isDeadLetter: boolean;
  /** As in `Offer`. */
  readonly isMoved?: boolean;
  /** The time before which it must not be delivered, in ms since 1970. */
  readonly dueAtMs?: number | undefined;
}

export interface OutgoingMessage {
  /** Its size in a batch. */
  readonly sizeBytes: number;
  readonly body: { readonly length: number };
  /** Set if it has been dead-lettered since it was published. */
  readonly annotations?: Buffer | undefined;
  /** Returns the chunk for a batch that begins with this message, and may grow to `expectedBytes`. */
  takeChunk(chunks: ChunkPool, expectedBytes: number): Buffer;
  /** The value of one of its headers. */
  header(name: Buffer): FieldValue | undefined;
  /** The group that it names apart from any header. */
  readonly groupId?: FieldValue | undefined;
  writeTo(bytes: Buffer, at: number): void;
}

/** Hears what becomes of its messages. */
export interface PartSender {
  /** A classic queue has taken the part, and returns its credit. This may come before `answered`, or not at all. */
  handled(part: BatchPart): void;
  /** The part may be confirmed, except for the messages at the offsets in `rejected`. Called exactly once. */
  answered(part: BatchPart, rejected: IdRanges): void;
}

/** Messages of one sender that lie next to each other in a batch. */
export class BatchPart {
  readonly sender: PartSender;
  count = 0;
  sizeBytes = 0;
  /** The confirm tag of each message, if the sender wants confirms. Only the sender writes it. */
  readonly tags = new IdRanges();
  /** Whether the sender has had its credit back for these messages. */
  isHandled = false;

  constructor(sender: PartSender) {
    this.sender = sender;
  }
}

/**
 * Gathers the messages of one priority that a node's channels send to one queue, until the queue can take another
 * command. They then share that command, its entry in the log, and one record in the queue's state.
 */
export class BatchBuilder {
  readonly level: number;
  readonly isDeadLetter: boolean;
  readonly isMoved: boolean | undefined;
  /** In the order of their messages. */
  readonly parts: BatchPart[] = [];
  /** The offsets of the messages that need not survive a restart. */
  readonly transient = new IdRanges();
  sizeBytes = 0;
  readonly #sizes: number[] = [];
  readonly #chunks: ChunkPool;
  /** Made when the first message has one. */
  #ttlsMs: number[] | undefined;
  /** By offset. Made when the first message has any. */
  #facts: (Facts | undefined)[] | undefined;
  #chunk: Buffer;

  /** `chunk` comes from `chunks`, and is the batch's own until it is answered. */
  constructor(level: number, { isDeadLetter, isMoved }: Traits, chunks: ChunkPool, chunk: Buffer) {
    this.level = level;
    this.isDeadLetter = isDeadLetter;
    this.isMoved = isMoved;
    this.#chunks = chunks;
    this.#chunk = chunk;
  }

  get count(): number {
    return this.#sizes.length;
  }

  get bytes(): Buffer {
    return this.#chunk.subarray(0, this.sizeBytes);
  }

  get shape(): BatchShape {
    const sizes = this.#sizes;
    return {
      count: sizes.length,
      sizes: columnOf(sizes),
      ttlsMs: this.#ttlsMs ? columnOf(this.#ttlsMs) : NO_TTL,
      facts: this.#facts && factColumnsOf(this.#facts, sizes.length),
    };
  }

  /** Whether a message of its priority can join it. */
  takes(sizeBytes: number, { isDeadLetter, isMoved }: Traits): boolean {
    return (
      this.sizeBytes + sizeBytes <= LARGE_CHUNK_BYTES && isDeadLetter === this.isDeadLetter && isMoved === this.isMoved
    );
  }

  /** Copies the message, and returns the part that it is in. That has a `count` of 1 if it is new. */
  add(sender: PartSender, message: OutgoingMessage, isTransient: boolean, ttlMs: number, facts?: Facts): BatchPart {
    const { sizeBytes } = message;
    const at = this.sizeBytes;
    this.sizeBytes += sizeBytes;
    if (this.sizeBytes > this.#chunk.length) {
      this.#chunk = this.#chunks.enlarge(this.#chunk, at, Math.min(2 * this.sizeBytes, LARGE_CHUNK_BYTES));
    }
    message.writeTo(this.#chunk, at);
    if (isTransient) this.transient.add(this.#sizes.length);
    if (ttlMs !== NO_TTL) this.#ttlsMs ??= this.#sizes.map(() => NO_TTL);
    this.#ttlsMs?.push(ttlMs);
    if (facts) this.#facts ??= this.#sizes.map(() => undefined);
    this.#facts?.push(facts);
    this.#sizes.push(message.body.length);
    const part = this.#partOf(sender);
    part.count++;
    part.sizeBytes += sizeBytes;
    return part;
  }

  /** Frees the batch's memory, and tells each sender which of its own messages are among those in `rejected`. */
  answered(rejected: IdRanges): void {
    this.#chunks.giveBack(this.#chunk);
    const refused = rejected.isEmpty ? undefined : IdSet.of(rejected);
    let first = 0;
    for (const part of this.parts) {
      part.sender.answered(part, refused ? offsetsWithin(refused, first, part.count) : NO_IDS);
      first += part.count;
    }
  }

  /** Answers a batch that its queue will never get: with nacks if the queue is down, and with acks if it is deleted. */
  turnAway(isRejected: boolean): void {
    this.answered(isRejected ? new IdRanges([0, this.#sizes.length]) : NO_IDS);
  }

  #partOf(sender: PartSender): BatchPart {
    const { parts } = this;
    const last = parts.length > 0 ? parts[parts.length - 1] : undefined;
    if (last?.sender === sender) return last;
    const part = new BatchPart(sender);
    parts.push(part);
    return part;
  }
}

function offsetsWithin(offsets: IdSet, first: number, count: number): IdRanges {
  const within = new IdRanges();
  offsets.forEachRun(first, first + count, (from, to) => within.addRange(from - first, to - first));
  return within;
}
