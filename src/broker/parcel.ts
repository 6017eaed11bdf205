import { type ChunkPool, LARGE_CHUNK_BYTES } from "../flow/chunk-pool.ts";
import type { QueueClient } from "../groups/queue-client.ts";
import { shapeOf } from "../queue/batch.ts";
import { IdRanges } from "../queue/id-ranges.ts";
import type { Publication } from "./publication.ts";

/** What a queue must know of a message besides its size. */
export interface Traits {
  readonly persistent: boolean;
  readonly priority: number;
  readonly ttlMs: number | undefined;
}

export function priorityIn({ rules }: QueueClient, { priority }: Traits): number {
  return priority === 0 ? 0 : Math.min(priority, rules.maxPriority);
}

function isLoggedIn({ record }: QueueClient, { persistent }: Traits): boolean {
  return record.durable && (persistent || record.type === "quorum");
}

/** Messages that go to one queue together, and that it treats alike. They become one command. */
export class Parcel {
  readonly queue: QueueClient;
  readonly priority: number;
  readonly sizes: number[] = [];
  /** The confirm tag of each message, if its sender wants confirms. */
  readonly tags = new IdRanges();
  sizeBytes = 0;
  readonly #isLogged: boolean;
  readonly #ttlMs: number | undefined;
  readonly #chunks: ChunkPool;
  #chunk: Buffer;

  /** `expectedBytes` covers the first message at least. */
  constructor(queue: QueueClient, traits: Traits, chunks: ChunkPool, expectedBytes: number) {
    this.queue = queue;
    this.priority = priorityIn(queue, traits);
    this.#isLogged = isLoggedIn(queue, traits);
    this.#ttlMs = traits.ttlMs;
    this.#chunks = chunks;
    this.#chunk = chunks.take(expectedBytes);
  }

  /** Whether a message of its priority can join it. */
  takes(sizeBytes: number, traits: Traits): boolean {
    const isAlike = this.#isLogged === isLoggedIn(this.queue, traits) && this.#ttlMs === traits.ttlMs;
    return isAlike && this.sizeBytes + sizeBytes <= LARGE_CHUNK_BYTES;
  }

  add(message: Publication): void {
    const at = this.sizeBytes;
    this.sizeBytes += message.sizeBytes;
    if (this.sizeBytes > this.#chunk.length) {
      const larger = this.#chunks.take(Math.min(2 * this.sizeBytes, LARGE_CHUNK_BYTES));
      this.#chunk.copy(larger, 0, 0, at);
      this.#chunks.giveBack(this.#chunk);
      this.#chunk = larger;
    }
    message.writeTo(this.#chunk, at);
    this.sizes.push(message.body.length);
  }

  send(handled: () => void, answered: (rejected: IdRanges) => void): void {
    this.queue.enqueue({
      bytes: this.#chunk.subarray(0, this.sizeBytes),
      shape: shapeOf(this.sizes, this.#ttlMs),
      priority: this.priority,
      isLogged: this.#isLogged,
      handled,
      answered: (rejected) => {
        this.#chunks.giveBack(this.#chunk);
        answered(rejected);
      },
    });
  }
}
