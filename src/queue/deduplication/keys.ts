// A queue knows a message's key only by a digest, so a key costs the same however long it is. It remembers a key as a
// *key record*, little-endian:
//
//   digest (12)  the id of its message, as a double (8)  when it was seen, in ms since 1970 (6)
import { hash } from "node:crypto";
import { asNumber, exactInteger, type FieldValue } from "../../amqp/field-table.ts";
import { MessageView } from "../message/layout.ts";

export const KEY_HEADER: Buffer = Buffer.from("x-deduplication-header");
/** The most keys that a queue remembers. Beyond that it forgets the oldest. */
export const MAX_KEYS = 1_000_000;

export const DIGEST_BYTES = 12;
export const KEY_RECORD_BYTES = 26;
/** In place of an id, for a key whose message is gone and whose id may be given again. */
export const NO_MESSAGE = 0;

/** Follows the digest of a message that takes its key even if the queue has that already. */
export const ALWAYS_ADMITTED = "!";

export const DIGEST_CHARS = 16;
const ID_AT = DIGEST_BYTES;
const TIME_AT = 20;
const TIME_BYTES = 6;
/** No UTF-8 text has this byte, so a number is never the same key as a text. */
const NUMBER_MARK = 0xff;

/**
 * The digest of a header's value, in base64url. Undefined for a value that is no key: such a message is let in. It is
 * SHA-256, since keys often hold users' input, and whoever could make two collide could suppress another's message.
 */
export function digestOf(field: FieldValue | undefined): string | undefined {
  const bytes = field && keyBytesOf(field);
  return bytes?.length ? hash("sha256", bytes, "base64url").slice(0, DIGEST_CHARS) : undefined;
}

/** The digests of the messages of a batch, one after another. That of a message without a key is zeros. */
export function digestsOf(messages: Buffer, count: number): Buffer {
  const [view, digests] = [new MessageView(), Buffer.alloc(count * DIGEST_BYTES)];
  for (let offset = 0; offset < count; offset++) {
    const digest = digestOf(view.moveTo(messages, view.end).header(KEY_HEADER));
    if (digest) writeDigest(digests, offset * DIGEST_BYTES, digest);
  }
  return digests;
}

function keyBytesOf(field: FieldValue): Buffer | undefined {
  if (field.type === "longstr" || field.type === "binary") return field.value;
  const number = field.type === "timestamp" ? field.value : (exactInteger(field) ?? asNumber(field));
  if (number === undefined || Number.isNaN(number)) return undefined;
  return Buffer.from(String.fromCharCode(NUMBER_MARK) + String(number), "latin1");
}

export function writeDigest(records: Buffer, at: number, digest: string): void {
  records.write(digest, at, DIGEST_BYTES, "base64url");
}

export function writeMessageId(records: Buffer, at: number, id: number): void {
  records.writeDoubleLE(id, at + ID_AT);
}

export function readMessageId(records: Buffer, at: number): number {
  return records.readDoubleLE(at + ID_AT);
}

export function writeSeenAtMs(records: Buffer, at: number, wallMs: number): void {
  records.writeUIntLE(wallMs, at + TIME_AT, TIME_BYTES);
}

export function readSeenAtMs(records: Buffer, at: number): number {
  return records.readUIntLE(at + TIME_AT, TIME_BYTES);
}
