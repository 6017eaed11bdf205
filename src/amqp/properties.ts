// A message's properties stay the bytes that its publisher sent: two bytes of flags, then a value for each flag set.

import { copyBytes, readUint16, readUint32, startsWith, writeUint16, writeUint32 } from "../primitives/bytes.ts";
import { readExpiration } from "./expiration.ts";
import {
  malformedProperties,
  SECTION_SIZE_BYTES,
  skipBytes,
  skipField,
  skipSection,
  skipShortString,
} from "./field-walk.ts";

const CONTENT_TYPE = 1 << 15;
const CONTENT_ENCODING = 1 << 14;
const HEADERS = 1 << 13;
const DELIVERY_MODE = 1 << 12;
const PRIORITY = 1 << 11;
const CORRELATION_ID = 1 << 10;
const REPLY_TO = 1 << 9;
const EXPIRATION = 1 << 8;
const MESSAGE_ID = 1 << 7;
const TIMESTAMP = 1 << 6;
const TYPE = 1 << 5;
const USER_ID = 1 << 4;
const APP_ID = 1 << 3;
const CLUSTER_ID = 1 << 2;
const MORE_FLAGS = 1 << 0;

export const DELIVERY_TIME_HEADER_BYTES: Buffer = Buffer.from("x-opt-delivery-time");

const FLAGS_BYTES = 2;
const TIMESTAMP_BYTES = 8;
export const DELIVERY_MODE_PERSISTENT = 2;
const LETTER_B = 0x42;
const LETTER_C = 0x43;

/**
 * Checks a message's properties, so that no consumer is sent bytes that it cannot parse, and notes what the broker
 * acts on. It runs for every message, so it allocates nothing and one instance serves them all.
 *
 * Offsets are into the scanned buffer, point at a value's size, and are -1 for an absent property.
 */
export class PropertyScan {
  persistent = false;
  headersAt = -1;
  /** Whether there is a `CC` or `BCC` header, of whatever type. */
  hasRoutingHeaders = false;
  /** Whether there is an `x-opt-delivery-time` header, of whatever type. */
  hasDeliveryTime = false;
  priority: number | undefined;
  replyToAt = -1;
  expirationAt = -1;
  userIdAt = -1;

  scan(bytes: Buffer, start: number, end: number): void {
    let at = skipBytes(start, FLAGS_BYTES, end);
    const flags = readUint16(bytes, start);
    if (flags & MORE_FLAGS) throw malformedProperties("the basic class has no second word of flags");

    if (flags & CONTENT_TYPE) at = skipShortString(bytes, at, end);
    if (flags & CONTENT_ENCODING) at = skipShortString(bytes, at, end);
    this.headersAt = flags & HEADERS ? at : -1;
    this.hasRoutingHeaders = false;
    this.hasDeliveryTime = false;
    if (flags & HEADERS) at = this.#scanHeaders(bytes, at, end);
    this.persistent = (flags & DELIVERY_MODE) !== 0 && bytes[at] === DELIVERY_MODE_PERSISTENT;
    if (flags & DELIVERY_MODE) at = skipBytes(at, 1, end);
    this.priority = flags & PRIORITY ? (bytes[at] ?? 0) : undefined;
    if (flags & PRIORITY) at = skipBytes(at, 1, end);
    if (flags & CORRELATION_ID) at = skipShortString(bytes, at, end);
    this.replyToAt = flags & REPLY_TO ? at : -1;
    if (flags & REPLY_TO) at = skipShortString(bytes, at, end);
    this.expirationAt = flags & EXPIRATION ? at : -1;
    if (flags & EXPIRATION) at = skipShortString(bytes, at, end);
    if (flags & MESSAGE_ID) at = skipShortString(bytes, at, end);
    if (flags & TIMESTAMP) at = skipBytes(at, TIMESTAMP_BYTES, end);
    if (flags & TYPE) at = skipShortString(bytes, at, end);
    this.userIdAt = flags & USER_ID ? at : -1;
    if (flags & USER_ID) at = skipShortString(bytes, at, end);
    if (flags & APP_ID) at = skipShortString(bytes, at, end);
    if (flags & CLUSTER_ID) at = skipShortString(bytes, at, end);

    if (at !== end) throw malformedProperties("bytes follow the last of them");
  }

  ttlMsIn(bytes: Buffer): number | undefined {
    return this.expirationAt === -1 ? undefined : readExpiration(bytes, this.expirationAt);
  }

  userIdIn(bytes: Buffer): string | undefined {
    const at = this.userIdAt;
    return at === -1 ? undefined : bytes.toString("utf8", at + 1, at + 1 + (bytes[at] as number));
  }

  repliesTo(bytes: Buffer, name: Buffer): boolean {
    const at = this.replyToAt;
    return at !== -1 && bytes[at] === name.length && startsWith(bytes, at + 1, name);
  }

  #scanHeaders(bytes: Buffer, headersAt: number, end: number): number {
    const headersEnd = skipSection(bytes, headersAt, end);
    let at = headersAt + SECTION_SIZE_BYTES;
    while (at < headersEnd) {
      if (spellsCcOrBcc(bytes, at)) this.hasRoutingHeaders = true;
      else if (spellsDeliveryTime(bytes, at)) this.hasDeliveryTime = true;
      at = skipField(bytes, skipShortString(bytes, at, headersEnd), headersEnd, 1);
    }
    return headersEnd;
  }
}

/** Whether scanned properties may have a header whose name begins with any of `prefixes`. */
export function hasHeaderLike(bytes: Buffer, start: number, end: number, prefixes: readonly Buffer[]): boolean {
  if (!(readUint16(bytes, start) & HEADERS)) return false;
  const headersAt = placeOfHeaders(bytes, start, end);
  const headersEnd = skipSection(bytes, headersAt, end);
  for (let at = headersAt + SECTION_SIZE_BYTES; at < headersEnd; ) {
    for (const prefix of prefixes) if (startsWith(bytes, at + 1, prefix)) return true;
    at = skipField(bytes, skipShortString(bytes, at, headersEnd), headersEnd, 1);
  }
  return false;
}

/** Where scanned properties have their headers, or -1 if they have none. */
export function headersAtOf(bytes: Buffer, start: number, end: number): number {
  return readUint16(bytes, start) & HEADERS ? placeOfHeaders(bytes, start, end) : -1;
}

/** Copies scanned properties to `to` with encoded `entries` behind their headers, and returns where the copy ends. */
export function copyWithHeaders(
  from: Buffer,
  start: number,
  end: number,
  entries: Buffer,
  to: Buffer,
  at: number,
): number {
  const flags = readUint16(from, start);
  const headersAt = placeOfHeaders(from, start, end);
  const ownAt = flags & HEADERS ? headersAt + SECTION_SIZE_BYTES : headersAt;
  const ownBytes = flags & HEADERS ? readUint32(from, headersAt) : 0;
  const sizeAt = copyBytes(from, start, headersAt, to, at);
  writeUint16(to, at, flags | HEADERS);
  writeUint32(to, sizeAt, ownBytes + entries.length);
  const entriesAt = copyBytes(from, ownAt, ownAt + ownBytes, to, sizeAt + SECTION_SIZE_BYTES);
  to.set(entries, entriesAt);
  return copyBytes(from, ownAt + ownBytes, end, to, entriesAt + entries.length);
}

/** Where the headers are, or would be. */
function placeOfHeaders(bytes: Buffer, start: number, end: number): number {
  const flags = readUint16(bytes, start);
  const at = flags & CONTENT_TYPE ? skipShortString(bytes, start + FLAGS_BYTES, end) : start + FLAGS_BYTES;
  return flags & CONTENT_ENCODING ? skipShortString(bytes, at, end) : at;
}

function spellsDeliveryTime(bytes: Buffer, nameAt: number): boolean {
  return (
    bytes[nameAt] === DELIVERY_TIME_HEADER_BYTES.length && startsWith(bytes, nameAt + 1, DELIVERY_TIME_HEADER_BYTES)
  );
}

function spellsCcOrBcc(bytes: Buffer, nameAt: number): boolean {
  const sizeBytes = bytes[nameAt];
  if (sizeBytes !== 2 && (sizeBytes !== 3 || bytes[nameAt + 1] !== LETTER_B)) return false;
  const lastAt = nameAt + sizeBytes;
  return bytes[lastAt - 1] === LETTER_C && bytes[lastAt] === LETTER_C;
}
