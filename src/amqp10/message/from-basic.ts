// Writes a message of AMQP 0-9-1 as sections of AMQP 1.0. Its properties have passed a `PropertyScan`.
import { readExpiration } from "../../amqp/expiration.ts";
import type { FieldValue } from "../../amqp/field-table.ts";
import { FIELD_TAGS, readField } from "../../amqp/field-table-codec.ts";
import { SECTION_SIZE_BYTES, skipField, skipSection, skipShortString } from "../../amqp/field-walk.ts";
import { DELIVERY_MODE_PERSISTENT } from "../../amqp/properties.ts";
import { locateProperties, type PropertyOffsets } from "../../amqp/property-list.ts";
import { WireReader } from "../../amqp/wire-reader.ts";
import { isUtf8Range, startsWith } from "../../primitives/bytes.ts";
import { DESCRIPTORS } from "../types/descriptors.ts";
import type { ValueEncoder } from "../types/encoder.ts";
import { valueOfField } from "../types/fields.ts";
import { UUID_URN_BYTES, uuidOfUrn } from "../types/uuid.ts";
import type { AmqpValue } from "../types/value.ts";
import { annotationKeyOf, annotationOfHeader, TYPE_ANNOTATION } from "./headers.ts";
import { isEncodedBody } from "./payload.ts";
import { addressOfQueueName } from "./queue-address.ts";
import type { HeaderFields } from "./rewriting.ts";
import { PROPERTY_INDEXES } from "./sections.ts";
import { ENCODED_BODY_TYPE } from "./to-basic.ts";

const X_PREFIX: Buffer = Buffer.from("x-");
const CC: Buffer = Buffer.from("\x02CC");
const STRING_TAG: number = FIELD_TAGS.longstr.charCodeAt(0);
const ARRAY_TAG: number = FIELD_TAGS.array.charCodeAt(0);
const TABLE_TAG: number = FIELD_TAGS.table.charCodeAt(0);

/** Converts one message. An ordinary header or property goes from bytes to bytes. */
export class FromBasic implements HeaderFields {
  readonly persistent: boolean;
  readonly priority: number | undefined;
  readonly ttlMs: number | undefined;
  /** Where the stored body begins. */
  readonly restAt: number;
  readonly #bytes: Buffer;
  readonly #offsets: PropertyOffsets;
  readonly #bodyBytes: number;
  /** Whether the body is sections already. If its `type` says so falsely, it is data like any other. */
  readonly #isBodyEncoded: boolean;

  constructor(bytes: Buffer, propertiesAt: number, bodyAt: number, end: number) {
    const offsets = locateProperties(bytes, propertiesAt, bodyAt);
    const { deliveryMode, priority, expiration, type } = offsets;
    this.restAt = bodyAt;
    this.#bytes = bytes;
    this.#offsets = offsets;
    this.#bodyBytes = end - bodyAt;
    this.persistent = deliveryMode !== -1 && bytes[deliveryMode] === DELIVERY_MODE_PERSISTENT;
    this.priority = priority === -1 ? undefined : bytes[priority];
    this.ttlMs = expiration === -1 ? undefined : readExpiration(bytes, expiration);
    this.#isBodyEncoded =
      type !== -1 &&
      bytes[type] === ENCODED_BODY_TYPE.length &&
      startsWith(bytes, type + 1, ENCODED_BODY_TYPE) &&
      isEncodedBody(bytes, bodyAt, end);
  }

  /** What the sections depend on besides the properties. */
  get variant(): number {
    return this.#isBodyEncoded ? -1 : this.#bodyBytes;
  }

  get header(): HeaderFields {
    return this;
  }

  /** Writes the entries of its message annotations, less those with `omittedKeys`, and returns their count. */
  writeAnnotations(out: ValueEncoder, omittedKeys: readonly Buffer[]): number {
    const annotations = this.#annotations();
    if (!annotations) return 0;
    for (const key of omittedKeys) annotations.delete(key.toString());
    for (const [key, value] of annotations) out.symbol(key).value(value);
    return annotations.size;
  }

  /** Undefined if there are none, as for most messages. */
  #annotations(): Map<string, AmqpValue> | undefined {
    const bytes = this.#bytes;
    const { headers, type } = this.#offsets;
    const end = this.#headersEnd;
    let annotations: Map<string, AmqpValue> | undefined;
    for (let at = headers + SECTION_SIZE_BYTES; at < end; ) {
      const fieldAt = skipShortString(bytes, at, end);
      if (this.#isAnnotationAt(at) && isUtf8Range(bytes, at + 1, fieldAt)) {
        const name = bytes.toString("utf8", at + 1, fieldAt);
        const key = annotationKeyOf(name) as string;
        annotations ??= new Map();
        if (key !== name || !annotations.has(key)) annotations.set(key, annotationOfHeader(name, this.#field(fieldAt)));
      }
      at = skipField(bytes, fieldAt, end, 1);
    }
    if (type === -1 || this.#isBodyEncoded) return annotations;
    const value = valueOfField({ type: "longstr", value: this.#shortString(type) }, "symbol");
    return (annotations ?? new Map()).set(TYPE_ANNOTATION, value);
  }

  /** Writes the bare message up to where the stored body follows. */
  writeBareHead(out: ValueEncoder): void {
    this.#writeProperties(out);
    this.#writeApplicationProperties(out);
    if (!this.#isBodyEncoded) out.descriptor(DESCRIPTORS.data).binaryHead(this.#bodyBytes);
  }

  get #headersEnd(): number {
    const { headers } = this.#offsets;
    return headers === -1 ? 0 : skipSection(this.#bytes, headers, this.#bytes.length);
  }

  #isAnnotationAt(nameAt: number): boolean {
    const bytes = this.#bytes;
    const hasPrefix = (bytes[nameAt] as number) >= X_PREFIX.length && startsWith(bytes, nameAt + 1, X_PREFIX);
    return hasPrefix || startsWith(bytes, nameAt, CC);
  }

  #writeProperties(out: ValueEncoder): void {
    const { messageId, userId, replyTo, correlationId, contentType, contentEncoding, timestamp, appId } = this.#offsets;
    if (Math.max(messageId, userId, replyTo, correlationId, contentType, contentEncoding, timestamp, appId) < 0) return;
    const bytes = this.#bytes;
    const mark = out.descriptor(DESCRIPTORS.properties).beginList();
    this.#writeId(out, messageId);
    if (userId === -1) out.null();
    else out.binary(bytes, userId + 1, this.#endOf(userId));
    // `to` and `subject`.
    out.null().null();
    if (replyTo === -1) out.null();
    else out.string(addressOfQueueName(this.#shortString(replyTo)));
    this.#writeId(out, correlationId);
    this.#writeText(out, contentType, "symbolBytes");
    this.#writeText(out, contentEncoding, "symbolBytes");
    // `absolute-expiry-time`.
    out.null();
    const time =
      timestamp !== -1 && valueOfField({ type: "timestamp", value: bytes.readBigUInt64BE(timestamp) }, "symbol");
    if (time && time.type === "timestamp") out.value(time);
    else out.null();
    this.#writeText(out, appId, "stringBytes");
    out.endList(mark, PROPERTY_INDEXES.groupId + 1);
  }

  #writeId(out: ValueEncoder, at: number): void {
    const bytes = this.#bytes;
    const uuid =
      at !== -1 && bytes[at] === UUID_URN_BYTES && uuidOfUrn(bytes.toString("utf8", at + 1, this.#endOf(at)));
    if (at === -1) out.null();
    else if (uuid) out.value({ type: "uuid", value: uuid });
    else out.stringOrBinary(bytes, at + 1, this.#endOf(at));
  }

  /** Text that is not UTF-8 is left out. */
  #writeText(out: ValueEncoder, at: number, write: "symbolBytes" | "stringBytes"): void {
    if (at === -1 || !isUtf8Range(this.#bytes, at + 1, this.#endOf(at))) out.null();
    else out[write](this.#bytes, at + 1, this.#endOf(at));
  }

  /** An application property may not be a list or a map, so such headers are left out. */
  #writeApplicationProperties(out: ValueEncoder): void {
    const bytes = this.#bytes;
    const end = this.#headersEnd;
    let mark = -1;
    let count = 0;
    for (let at = this.#offsets.headers + SECTION_SIZE_BYTES; at < end; ) {
      const nameAt = at;
      const fieldAt = skipShortString(bytes, at, end);
      const tag = bytes[fieldAt];
      at = skipField(bytes, fieldAt, end, 1);
      if (tag === ARRAY_TAG || tag === TABLE_TAG) continue;
      if (this.#isAnnotationAt(nameAt) || !isUtf8Range(bytes, nameAt + 1, fieldAt)) continue;
      if (count++ === 0) mark = out.descriptor(DESCRIPTORS.applicationProperties).beginMap();
      out.stringBytes(bytes, nameAt + 1, fieldAt);
      if (tag === STRING_TAG) out.stringOrBinary(bytes, fieldAt + 1 + SECTION_SIZE_BYTES, at);
      else out.value(valueOfField(this.#field(fieldAt), "string"));
    }
    if (count > 0) out.endMap(mark, count);
  }

  #field(at: number): FieldValue {
    return readField(new WireReader("message headers", this.#bytes, at), 1);
  }

  #endOf(shortStringAt: number): number {
    return shortStringAt + 1 + (this.#bytes[shortStringAt] as number);
  }

  #shortString(at: number): Buffer {
    return this.#bytes.subarray(at + 1, this.#endOf(at));
  }
}
