import type { QueueClient } from "../../groups/client/queue-client.ts";
import { type ChunkPool, LARGE_CHUNK_BYTES } from "../../platform/chunk-pool.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { columnOf, NO_TTL } from "../../queue/state/batch.ts";
import { levelFor } from "../../queue/state/priorities.ts";
import { behaviourOf } from "../../queue/types.ts";
import type { Publication } from "./publication.ts";

/** What a queue must know of a message besides its size. */
export interface Traits {
  readonly persistent: boolean;
  readonly priority: number | undefined;
  /** Or `NO_TTL`. */
  readonly ttlMs: number;
  readonly isDeadLetter: boolean;
}

export function levelIn({ rules, record }: QueueClient, { priority }: Traits): number {
  return levelFor(priority, rules.maxPriority, behaviourOf(record));
}

/** Messages of one channel and one priority that go to one queue together. */
export class BatchBuilder {
  readonly queue: QueueClient;
  readonly level: number;
  readonly sizes: number[] = [];
  /** The confirm tag of each message, if its sender wants confirms. */
  readonly tags = new IdRanges();
  sizeBytes = 0;
  readonly #isDeadLetter: boolean;
  readonly #transient = new IdRanges();
  readonly #chunks: ChunkPool;
  /** Only once a message has one. */
  #ttlsMs: number[] | undefined;
  #chunk: Buffer;

  /** `expectedBytes` covers the first message at least. */
  constructor(queue: QueueClient, traits: Traits, chunks: ChunkPool, expectedBytes: number) {
    this.queue = queue;
    this.level = levelIn(queue, traits);
    this.#isDeadLetter = traits.isDeadLetter;
    this.#chunks = chunks;
    this.#chunk = chunks.take(expectedBytes);
  }

  /** Whether a message of its priority can join it. */
  takes(sizeBytes: number): boolean {
    return this.sizeBytes + sizeBytes <= LARGE_CHUNK_BYTES;
  }

  add(message: Publication, { persistent, ttlMs }: Traits): void {
    const { durable, type } = this.queue.record;
    const at = this.sizeBytes;
    this.sizeBytes += message.sizeBytes;
    if (this.sizeBytes > this.#chunk.length) {
      this.#chunk = this.#chunks.enlarge(this.#chunk, at, Math.min(2 * this.sizeBytes, LARGE_CHUNK_BYTES));
    }
    message.writeTo(this.#chunk, at);
    if (!durable || (!persistent && type === "classic")) this.#transient.add(this.sizes.length);
    if (ttlMs !== NO_TTL) this.#ttlsMs ??= this.sizes.map(() => NO_TTL);
    this.#ttlsMs?.push(ttlMs);
    this.sizes.push(message.body.length);
  }

  send(handled: () => void, answered: (rejected: IdRanges) => void): void {
    this.queue.enqueue({
      bytes: this.#chunk.subarray(0, this.sizeBytes),
      shape: {
        count: this.sizes.length,
        sizes: columnOf(this.sizes),
        ttlsMs: this.#ttlsMs ? columnOf(this.#ttlsMs) : NO_TTL,
      },
      level: this.level,
      transient: this.#transient,
      isDeadLetter: this.#isDeadLetter,
      handled,
      answered: (rejected) => {
        this.#chunks.giveBack(this.#chunk);
        answered(rejected);
      },
    });
  }
}
