import type { QueueClient } from "../groups/queue-client.ts";
import { GrowingBuffer } from "../log/growing-buffer.ts";
import { shapeOf } from "../queue/batch.ts";
import { IdRanges } from "../queue/id-ranges.ts";
import type { Publication } from "./publication.ts";

const FULL_PARCEL_BYTES = 64 * 1024;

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
  readonly #isLogged: boolean;
  readonly #ttlMs: number | undefined;
  readonly #out: GrowingBuffer;

  constructor(queue: QueueClient, traits: Traits, expectedBytes: number) {
    this.queue = queue;
    this.priority = priorityIn(queue, traits);
    this.#isLogged = isLoggedIn(queue, traits);
    this.#ttlMs = traits.ttlMs;
    this.#out = new GrowingBuffer(Buffer.allocUnsafe(expectedBytes));
  }

  get sizeBytes(): number {
    return this.#out.length;
  }

  /** Whether a message of its priority can join it. */
  takes(sizeBytes: number, traits: Traits): boolean {
    const isAlike = this.#isLogged === isLoggedIn(this.queue, traits) && this.#ttlMs === traits.ttlMs;
    return isAlike && this.#out.length + sizeBytes <= FULL_PARCEL_BYTES;
  }

  add(message: Publication): void {
    const at = this.#out.extend(message.sizeBytes);
    message.writeTo(this.#out.bytes, at);
    this.sizes.push(message.body.length);
  }

  send(handled: () => void, answered: (rejected: IdRanges) => void): void {
    const { priority } = this;
    const shape = shapeOf(this.sizes, this.#ttlMs);
    this.queue.enqueue({ bytes: this.#out.filled, shape, priority, isLogged: this.#isLogged, handled, answered });
  }
}
