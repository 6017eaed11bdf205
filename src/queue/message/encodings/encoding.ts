import type { FieldTable, FieldValue } from "../../../amqp/field-table.ts";
import type { AnnotationChanges, HeaderFields } from "../../../amqp10/message/rewriting.ts";
import type { ShownContent } from "../../../amqp10/message/shown.ts";
import type { BasicContent } from "../../../amqp10/message/to-basic.ts";
import type { ValueEncoder } from "../../../amqp10/types/encoder.ts";

/** What the broker acts on for every message. It is valid until the next scan, and `bytes` are those that were scanned. */
export interface ScannedProperties {
  readonly persistent: boolean;
  readonly priority: number | undefined;
  /** Whether there is a `CC` or `BCC` header, of whatever type. */
  readonly hasRoutingHeaders: boolean;
  /** Whether there is an `x-opt-delivery-time` header, of whatever type. */
  readonly hasDeliveryTime: boolean;
  /** Throws a refusal if it is not valid. */
  ttlMsIn(bytes: Buffer): number | undefined;
  userIdIn(bytes: Buffer): string | undefined;
  /** Whether the property `reply_to` of AMQP 0-9-1 is this name. */
  repliesTo(bytes: Buffer, name: Buffer): boolean;
}

/** By name, each new value, or undefined for a header that is to be removed. */
export type HeaderChanges = ReadonlyMap<string, FieldValue | undefined>;

/** A message's sections in AMQP 1.0. It is valid until the next call of `sections`. */
export interface SectionSource {
  readonly header: HeaderFields;
  /** The stored bytes from here to the message's end follow what `writeBareHead` writes. */
  readonly restAt: number;
  /** Messages that have the same bytes before `restAt`, and the same number here, are given the same sections. */
  readonly variant: number;
  /** Writes the entries of its message annotations, less those with `omittedKeys`, and returns their count. */
  writeAnnotations(out: ValueEncoder, omittedKeys: readonly Buffer[]): number;
  writeBareHead(out: ValueEncoder): void;
}

/**
 * All that differs between the protocols in which a message may be stored. Other code asks a message's encoding, and
 * never tests which one it is. It speaks of *headers*, as AMQP 0-9-1 does. In AMQP 1.0 they are read from the
 * annotations and the application properties, and written to the annotations, so that the bare message never changes.
 */
export interface MessageEncoding {
  /** Names it in a stored message. */
  readonly code: number;
  /** Whether `basicContent` returns what it is given. */
  readonly isBasic: boolean;
  /** Properties that a client has just sent are checked by this, or have been before. The other methods rely on that. */
  scan(bytes: Buffer, start: number, end: number): ScannedProperties;
  /** Decodes no other header, for a search that looks at millions of messages. */
  header(bytes: Buffer, start: number, end: number, name: Buffer): FieldValue | undefined;
  /** The group that it names apart from any header. */
  groupId(bytes: Buffer, start: number, end: number): FieldValue | undefined;
  headers(properties: Buffer): FieldTable;
  /** Properties of AMQP 0-9-1 for the broker to find the ids and the timestamp in, as a consistent hash does. */
  basicProperties(properties: Buffer): Buffer;
  withHeaders(properties: Buffer, changes: HeaderChanges): Buffer;
  /** Whether `copyWithHeaders` of AMQP 0-9-1 can add headers whose names begin with `prefixes`, none being there yet. */
  canAppendHeaders(bytes: Buffer, start: number, end: number, prefixes: readonly Buffer[]): boolean;
  withAnnotations(properties: Buffer, changes: AnnotationChanges): Buffer;
  /** Also returns the time to live that it has taken out, as text. */
  withoutTtl(properties: Buffer): { readonly properties: Buffer; readonly expiration: Buffer | undefined };
  /** For a consumer of AMQP 0-9-1. What a conversion returns has no more than `maxPropertiesBytes` of properties. */
  basicContent(properties: Buffer, body: Buffer, maxPropertiesBytes?: number): BasicContent;
  /** For an operator who browses a queue. */
  shownContent(properties: Buffer, body: Buffer): ShownContent;
  /** For a consumer of AMQP 1.0. */
  sections(bytes: Buffer, propertiesAt: number, bodyAt: number, end: number): SectionSource;
}
