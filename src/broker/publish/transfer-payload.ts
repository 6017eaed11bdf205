// Turns the payload of a transfer of AMQP 1.0 into a publication.
import { checkPayload } from "../../amqp10/message/payload.ts";
import type { ChunkPool } from "../../platform/chunk-pool.ts";
import { copyBytes } from "../../primitives/bytes.ts";
import { AMQP_10_ENCODING } from "../../queue/message/encodings/amqp10.ts";
import { messageHeadBytes } from "../../queue/message/layout.ts";
import type { Publication } from "./publication.ts";

/** Points all of a publication but its address into `bytes`. Throws a `DecodeError` unless they are one whole message. */
export function readPayload(bytes: Buffer, start: number, end: number, into: Publication): void {
  const { deliveryAnnotationsAt, deliveryAnnotationsEnd, metadataEnd, bodyAt } = checkPayload(bytes, start, end);
  into.encoding = AMQP_10_ENCODING;
  if (metadataEnd === bodyAt) into.body.set(bytes, bodyAt, end);
  else into.body.set(Buffer.concat([bytes.subarray(bodyAt, end), bytes.subarray(metadataEnd, bodyAt)]));
  if (deliveryAnnotationsAt === start) {
    into.properties.set(bytes, deliveryAnnotationsEnd, metadataEnd);
  } else {
    const kept = [bytes.subarray(start, deliveryAnnotationsAt), bytes.subarray(deliveryAnnotationsEnd, metadataEnd)];
    into.properties.set(Buffer.concat(kept));
  }
}

/**
 * Joins a payload that comes in several frames. It leaves room in front for the rest of a stored message, so that a
 * large one can go from here to its batch, the cache and the disk without another copy.
 */
export class PayloadJoiner {
  readonly #chunks: ChunkPool;
  #chunk: Buffer | undefined;
  #start = 0;
  #end = 0;

  constructor(chunks: ChunkPool) {
    this.#chunks = chunks;
  }

  get length(): number {
    return this.#end - this.#start;
  }

  /** Both sizes are guesses, and a wrong one costs a copy. It takes `expectedBytes` of memory at once. */
  begin(addressBytes: number, expectedBytes: number): void {
    this.release();
    this.#start = this.#end = messageHeadBytes(undefined) + addressBytes;
    this.#chunk = this.#chunks.take(this.#start + expectedBytes);
  }

  append(bytes: Buffer, start: number, end: number): void {
    let chunk = this.#chunk as Buffer;
    const neededBytes = this.#end + end - start;
    if (neededBytes > chunk.length) {
      chunk = this.#chunk = this.#chunks.enlarge(chunk, this.#end, Math.max(neededBytes, 2 * this.#end));
    }
    this.#end = copyBytes(bytes, start, end, chunk, this.#end);
  }

  /** As `readPayload`. The publication is valid until `release`, and must be cleared before it is used again. */
  finish(into: Publication): void {
    readPayload(this.#chunk as Buffer, this.#start, this.#end, into);
    if (into.body.bytes === this.#chunk) into.offerChunk();
  }

  release(): void {
    if (this.#chunk) this.#chunks.giveBack(this.#chunk);
    this.#chunk = undefined;
    this.#start = this.#end = 0;
  }
}
