import type { FieldValue } from "../../amqp/field-table.ts";
import type { ChunkPool } from "../../platform/chunk-pool.ts";
import { copyBytes } from "../../primitives/bytes.ts";
import { AMQP_091_ENCODING } from "../../queue/message/encodings/amqp091.ts";
import type { MessageEncoding, ScannedProperties } from "../../queue/message/encodings/encoding.ts";
import { decodeEnvelope } from "../../queue/message/envelope.ts";
import { MessageView, messageHeadBytes, writeMessageHead } from "../../queue/message/layout.ts";

const NOTHING: Buffer = Buffer.alloc(0);

/** A range of bytes in a buffer that belongs to somebody else. */
export class Slice {
  bytes: Buffer = NOTHING;
  start = 0;
  end = 0;

  get length(): number {
    return this.end - this.start;
  }

  get view(): Buffer {
    return this.bytes.subarray(this.start, this.end);
  }

  set(bytes: Buffer, start = 0, end: number = bytes.length): void {
    this.bytes = bytes;
    this.start = start;
    this.end = end;
  }

  /** Copies the bytes, so that it no longer keeps the larger buffer alive. */
  detach(): void {
    if (this.length < this.bytes.length)
      this.set(Buffer.from(this.bytes.subarray(this.start, this.end)), 0, this.length);
  }

  copyTo(to: Buffer, at: number): number {
    return copyBytes(this.bytes, this.start, this.end, to, at);
  }
}

/** A message on its way in, still in the buffers that it arrived in. A channel reuses one for all its messages. */
export class Publication {
  /** The exchange and the routing key, as two short strings. */
  readonly address = new Slice();
  readonly properties = new Slice();
  readonly body = new Slice();
  encoding: MessageEncoding = AMQP_091_ENCODING;
  /** Set only by the broker, as for a dead letter. A publisher cannot give any. */
  annotations: Buffer | undefined;
  mandatory = false;
  #hasRoomBeforeBody = false;

  static of(
    address: Buffer,
    properties: Buffer,
    body: Buffer,
    encoding: MessageEncoding = AMQP_091_ENCODING,
  ): Publication {
    const message = new Publication();
    message.encoding = encoding;
    message.address.set(address, 0, address.length);
    message.properties.set(properties, 0, properties.length);
    message.body.set(body, 0, body.length);
    return message;
  }

  /** Its size in a batch. */
  get sizeBytes(): number {
    return this.bytesBeforeBody + this.body.length;
  }

  get bytesBeforeBody(): number {
    return messageHeadBytes(this.annotations) + this.address.length + this.properties.length;
  }

  /**
   * Returns a chunk for a body that comes in pieces, and points `body` into it. It leaves room in front for the rest of
   * the message, so that a large one can go from here to its batch, the cache and the disk without another copy.
   */
  allocateBody(chunks: ChunkPool, bodyBytes: number): Buffer {
    const at = this.bytesBeforeBody;
    const chunk = chunks.take(at + bodyBytes);
    this.body.set(chunk, at, at + bodyBytes);
    this.offerChunk();
    return chunk;
  }

  /** Says that the body lies in a chunk of the pool, in which nothing else needs the bytes before it. */
  offerChunk(): void {
    this.#hasRoomBeforeBody = true;
  }

  /**
   * Returns the chunk for a batch that begins with this message. That is the chunk of `allocateBody`, without a copy,
   * if the rest of the message still fits exactly in front of the body.
   */
  takeChunk(chunks: ChunkPool, expectedBytes: number): Buffer {
    const { bytes, start } = this.body;
    const isInPlace = this.#hasRoomBeforeBody && start === this.bytesBeforeBody;
    return (isInPlace ? chunks.share(bytes) : undefined) ?? chunks.take(expectedBytes);
  }

  /** Becomes the message that is in it, if it is an envelope. Only a shovel of this node may send one. */
  openEnvelope(): void {
    const { properties, body } = this;
    const envelope = decodeEnvelope(properties.bytes, properties.start, properties.end);
    if (!envelope) return;
    this.encoding = envelope.encoding;
    properties.set(body.bytes, body.start, body.start + envelope.propertiesBytes);
    body.start = properties.end;
  }

  /** Throws if the properties are malformed. The result is valid until any message is scanned again. */
  scan(): ScannedProperties {
    const { bytes, start, end } = this.properties;
    return this.encoding.scan(bytes, start, end);
  }

  /** The value of one header. The properties must have passed a scan. */
  header(name: Buffer): FieldValue | undefined {
    const { bytes, start, end } = this.properties;
    return this.encoding.header(bytes, start, end, name);
  }

  get groupId(): FieldValue | undefined {
    const { bytes, start, end } = this.properties;
    return this.encoding.groupId(bytes, start, end);
  }

  writeTo(bytes: Buffer, at: number): void {
    const addressAt = writeMessageHead(
      bytes,
      at,
      this.properties.length,
      this.body.length,
      this.annotations,
      this.encoding,
    );
    this.body.copyTo(bytes, this.properties.copyTo(bytes, this.address.copyTo(bytes, addressAt)));
  }

  /** The message in a buffer of its own. */
  toView(): MessageView {
    const bytes = Buffer.allocUnsafe(this.sizeBytes);
    this.writeTo(bytes, 0);
    return new MessageView().moveTo(bytes, 0);
  }

  /** A copy that shares no memory with this one. */
  clone(): Publication {
    const { address, properties, body } = this.toView();
    const copy = Publication.of(address, properties, body, this.encoding);
    copy.annotations = this.annotations;
    copy.mandatory = this.mandatory;
    return copy;
  }

  /** Lets go of the buffers, which an idle channel would otherwise keep alive. */
  clear(): void {
    this.address.set(NOTHING, 0, 0);
    this.properties.set(NOTHING, 0, 0);
    this.body.set(NOTHING, 0, 0);
    this.encoding = AMQP_091_ENCODING;
    this.#hasRoomBeforeBody = false;
  }
}
