import { announcedPayloadBytes } from "../../../amqp10/message/payload.ts";
import { PayloadJoiner } from "../../../broker/publish/transfer-payload.ts";
import type { Cause } from "../../../flow/holds.ts";
import { LARGE_BYTES } from "../../../flow/pools/pools.ts";
import type { ChunkPool } from "../../../platform/chunk-pool.ts";
import type { UnfinishedBodies } from "../../../transport/unfinished-bodies.ts";

/**
 * Joins a message that comes in several frames, and accounts for its memory. The first frame only hints at its size. So
 * unless it is the connection's first and stays small, it is staged: that pool is made for what may have to grow.
 */
export class Assembly {
  readonly joiner: PayloadJoiner;
  readonly #bodies: UnfinishedBodies;
  /** The memory that is accounted for, and 0 between messages. */
  #heldBytes = 0;
  #stagedBytes = 0;

  constructor(bodies: UnfinishedBodies, chunks: ChunkPool) {
    this.#bodies = bodies;
    this.joiner = new PayloadJoiner(chunks);
  }

  get isStaged(): boolean {
    return this.#stagedBytes > 0;
  }

  get length(): number {
    return this.#heldBytes > 0 ? this.joiner.length : 0;
  }

  /** Returns why these bytes must wait for room, if they must. */
  gate(bytes: Buffer, start: number, end: number): Cause | undefined {
    const neededBytes = this.#neededFor(bytes, start, end);
    if (neededBytes === this.#heldBytes || this.#isFree(neededBytes)) return undefined;
    return this.#bodies.gateStaging(neededBytes - this.#stagedBytes);
  }

  /** `addressBytes` is the likely size of the message's exchange and routing key. */
  append(bytes: Buffer, start: number, end: number, addressBytes: number): void {
    const neededBytes = this.#neededFor(bytes, start, end);
    const isFirstPart = this.#heldBytes === 0;
    if (neededBytes > this.#heldBytes) this.#hold(neededBytes);
    if (isFirstPart) this.joiner.begin(addressBytes, neededBytes);
    this.joiner.append(bytes, start, end);
  }

  reset(): void {
    const bodies = this.#bodies;
    this.joiner.release();
    bodies.unstage(this.#stagedBytes);
    if (bodies.first === this) bodies.endFirst();
    this.#heldBytes = 0;
    this.#stagedBytes = 0;
  }

  #neededFor(bytes: Buffer, start: number, end: number): number {
    const length = this.length + end - start;
    if (this.#heldBytes > 0 && length <= this.#heldBytes) return this.#heldBytes;
    const likelyBytes = this.#heldBytes > 0 ? 2 * length : announcedPayloadBytes(bytes, start, end);
    return Math.max(1, length, Math.min(likelyBytes, this.#bodies.maxMessageBytes));
  }

  #isFree(neededBytes: number): boolean {
    return (this.#bodies.first ?? this) === this && neededBytes <= LARGE_BYTES && !this.isStaged;
  }

  #hold(neededBytes: number): void {
    const bodies = this.#bodies;
    const isFree = this.#isFree(neededBytes);
    bodies.first ??= this;
    if (bodies.first === this) bodies.firstBytes = isFree ? neededBytes : 0;
    if (!isFree) {
      // The connection's first message is never refused, so that one of any allowed size gets in.
      bodies.stage(neededBytes - this.#stagedBytes, bodies.first === this ? undefined : "RESOURCE_ERROR");
      this.#stagedBytes = neededBytes;
    }
    this.#heldBytes = neededBytes;
  }
}
