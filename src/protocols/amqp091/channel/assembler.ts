import { AmqpError } from "../../../amqp/errors.ts";
import { CONTENT_HEADER_PREFIX_BYTES } from "../../../amqp/frames.ts";
import type { Frame } from "../../../amqp/framing/frame-stream.ts";
import { methodIds } from "../../../amqp/methods.ts";
import { Publication } from "../../../broker/publish/publication.ts";
import type { Cause } from "../../../flow/holds.ts";
import { LARGE_BYTES } from "../../../flow/pools/pools.ts";
import type { ChunkPool } from "../../../platform/chunk-pool.ts";
import { copyBytes, readUint16, readUint64 } from "../../../primitives/bytes.ts";
import type { UnfinishedBodies } from "../../../transport/unfinished-bodies.ts";

const BASIC_CLASS: number = methodIds("basic.publish").classId;
/**
 * In a `basic.publish`, the exchange and routing key (the *address*) follow the class, the method and a reserved field.
 */
const ADDRESS_OFFSET = 6;
const MANDATORY = 1;
const IMMEDIATE = 2;

export interface AssemblerSink {
  /** The message is valid only during the call. */
  published(message: Publication): void;
  refused(error: AmqpError): void;
}

/** Joins one channel's publish, header and body frames into messages. A body in one frame is not copied. */
export class Assembler {
  readonly #bodies: UnfinishedBodies;
  readonly #chunks: ChunkPool;
  readonly #sink: AssemblerSink;
  readonly #message = new Publication();
  #expects: "method" | "header" | "body" = "method";
  #bodyBytes = 0;
  #missingBytes = 0;
  #parts: Buffer | undefined;
  #stagedBytes = 0;

  constructor(bodies: UnfinishedBodies, chunks: ChunkPool, sink: AssemblerSink) {
    this.#chunks = chunks;
    this.#bodies = bodies;
    this.#sink = sink;
  }

  /** The message without its body, if it is a large one whose body has not begun. The gates can then still hold it. */
  get largeHead(): Publication | undefined {
    const isLarge = this.#bodyBytes > LARGE_BYTES && !this.#isTooLarge;
    return isLarge && this.#expects === "body" && !this.#parts ? this.#message : undefined;
  }

  get hasReserved(): boolean {
    return this.#bodies.first === this && this.#bodies.hasReserved;
  }

  /** For a message that will be staged. Returns why its header must wait for room in the staging pool, if it must. */
  gateHeader({ bytes, start, end }: Frame): Cause | undefined {
    if (end - start < CONTENT_HEADER_PREFIX_BYTES) return undefined;
    return this.#bodies.gateStaging(end - start + readUint64(bytes, start + 4));
  }

  /** Returns why the large body must wait for room, if it must. */
  gateLargeBody(isTransaction: boolean): Cause | undefined {
    const bodies = this.#bodies;
    const isStaged = isTransaction || bodies.first !== this || bodies.hasStaged;
    return isStaged ? bodies.gateStaging(this.#bodyBytes) : bodies.reserve(this.#bodyBytes);
  }

  /** Throws unless a method may come now. */
  expectMethod(): void {
    if (this.#expects !== "method") throw this.#unexpected("a method");
  }

  publishFrame({ bytes, start, end }: Frame): void {
    this.expectMethod();
    const addressAt = start + ADDRESS_OFFSET;
    const keyAt = addressAt + 1 + (bytes[addressAt] ?? 0);
    const flagsAt = keyAt + 1 + (bytes[keyAt] ?? 0);
    if (flagsAt !== end - 1) throw new AmqpError("FRAME_ERROR", "cannot decode basic.publish: its sizes do not add up");
    const flags = bytes[flagsAt] as number;
    if (flags & IMMEDIATE) throw new AmqpError("NOT_IMPLEMENTED", "immediate=true");
    this.#message.address.set(bytes, addressAt, flagsAt);
    this.#message.mandatory = (flags & MANDATORY) !== 0;
    this.#expects = "header";
  }

  headerFrame({ bytes, start, end }: Frame): void {
    if (this.#expects !== "header") throw this.#unexpected("a content header");
    if (end - start < CONTENT_HEADER_PREFIX_BYTES) throw new AmqpError("FRAME_ERROR", "a content header is cut short");
    const classId = readUint16(bytes, start);
    if (classId !== BASIC_CLASS) throw this.#unexpected(`one for class ${classId}`);
    this.#message.properties.set(bytes, start + CONTENT_HEADER_PREFIX_BYTES, end);
    this.#bodyBytes = readUint64(bytes, start + 4);
    this.#missingBytes = this.#bodyBytes;
    this.#expects = "body";
    if (this.#bodyBytes === 0) this.#finish();
    else if (this.#isTooLarge) this.#refuse();
    else this.#begin(end - start + (this.#bodyBytes > LARGE_BYTES ? 0 : this.#bodyBytes));
  }

  bodyFrame({ bytes, start, end }: Frame): void {
    if (this.#expects !== "body") throw this.#unexpected("a content body");
    const length = end - start;
    if (length > this.#missingBytes) {
      throw new AmqpError("FRAME_ERROR", `a body is longer than the ${this.#bodyBytes} bytes that its header gave`);
    }
    if (length === this.#bodyBytes) {
      this.#message.body.set(bytes, start, end);
    } else if (!this.#isTooLarge) {
      this.#parts ??= this.#allocate();
      copyBytes(bytes, start, end, this.#parts, this.#message.body.end - this.#missingBytes);
    }
    this.#missingBytes -= length;
    if (this.#missingBytes === 0) this.#finish();
  }

  /**
   * Copies the parts of an unfinished message that still point into the socket's chunk. That memory is about to be used
   * again, and a few bytes of it would otherwise keep 64 KiB alive.
   */
  detachFromChunk(): void {
    if (this.#expects === "method") return;
    this.#message.address.detach();
    this.#message.properties.detach();
  }

  reset(): void {
    this.#unstage();
    if (this.#bodies.first === this) this.#bodies.endFirst();
    if (this.#parts) this.#chunks.giveBack(this.#parts);
    this.#parts = undefined;
    this.#message.clear();
    this.#expects = "method";
  }

  get #isTooLarge(): boolean {
    return this.#bodyBytes > this.#bodies.maxMessageBytes;
  }

  #begin(bytes: number): void {
    this.#bodies.first ??= this;
    if (this.#bodies.first === this) this.#bodies.firstBytes = bytes;
    else this.#stage(bytes);
  }

  #allocate(): Buffer {
    if (this.#bodyBytes > LARGE_BYTES && !this.hasReserved) this.#stage(this.#bodyBytes);
    return this.#message.allocateBody(this.#chunks, this.#bodyBytes);
  }

  #stage(bytes: number): void {
    // The connection's first message is staged only in a transaction, and is not refused here. The transaction does
    // that when the message is complete, which closes the channel and not the whole connection.
    this.#bodies.stage(bytes, this.#bodies.first === this ? undefined : "RESOURCE_ERROR");
    this.#stagedBytes += bytes;
  }

  #unstage(): void {
    this.#bodies.unstage(this.#stagedBytes);
    this.#stagedBytes = 0;
  }

  #refuse(): void {
    const problem = `message size ${this.#bodyBytes} is larger than configured max size ${this.#bodies.maxMessageBytes}`;
    this.#sink.refused(new AmqpError("PRECONDITION_FAILED", problem));
  }

  #finish(): void {
    // Before `published`, since a transaction stages the message again and it must not count twice.
    this.#unstage();
    if (!this.#isTooLarge) this.#sink.published(this.#message);
    this.reset();
  }

  #unexpected(got: string): AmqpError {
    const expected = { method: "method frame", header: "content header for class 60", body: "content body" };
    return new AmqpError("UNEXPECTED_FRAME", `expected ${expected[this.#expects]}, got ${got} instead`);
  }
}
