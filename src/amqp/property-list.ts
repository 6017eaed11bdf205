// The slow path, for the messages whose properties the broker changes or converts. They have passed a `PropertyScan`.

import { copyBytes } from "../primitives/bytes.ts";
import type { FieldTable } from "./field-table.ts";
import { writeTable } from "./field-table-codec.ts";
import { skipSection, skipShortString } from "./field-walk.ts";
import { decodeHeaders } from "./headers.ts";
import { WireWriter } from "./wire-writer.ts";

const FLAGS_BYTES = 2;
const FIRST_FLAG = 1 << 15;

/**
 * The size of each property, in the order of their flags: a number of bytes, or the kind of length prefix that gives
 * it.
 */
const LAYOUT = {
  contentType: "text",
  contentEncoding: "text",
  headers: "table",
  deliveryMode: 1,
  priority: 1,
  correlationId: "text",
  replyTo: "text",
  expiration: "text",
  messageId: "text",
  timestamp: 8,
  type: "text",
  userId: "text",
  appId: "text",
  clusterId: "text",
} as const;

export type PropertyName = keyof typeof LAYOUT;
export type TextProperty = {
  [Name in PropertyName]: (typeof LAYOUT)[Name] extends "text" ? Name : never;
}[PropertyName];

const NAMES = Object.keys(LAYOUT) as PropertyName[];

/** Where each property begins, with any size in front of it, or -1 if it is absent. */
export type PropertyOffsets = Record<PropertyName, number>;

const ALL_ABSENT = Object.fromEntries(NAMES.map((name) => [name, -1])) as PropertyOffsets;

export function locateProperties(bytes: Buffer, start: number, end: number): PropertyOffsets {
  const offsets = { ...ALL_ABSENT };
  const flags = bytes.readUInt16BE(start);
  for (let i = 0, at = start + FLAGS_BYTES; i < NAMES.length; i++) {
    if ((flags & (FIRST_FLAG >> i)) === 0) continue;
    const name = NAMES[i] as PropertyName;
    offsets[name] = at;
    at = skipProperty(name, bytes, at, end);
  }
  return offsets;
}

function skipProperty(name: PropertyName, bytes: Buffer, at: number, end: number): number {
  const shape = LAYOUT[name];
  return typeof shape === "number" ? at + shape : (shape === "table" ? skipSection : skipShortString)(bytes, at, end);
}

/** A message's properties, each as its bytes on the wire, so that those which are not touched stay exactly the same. */
export class PropertyList {
  readonly values = new Map<PropertyName, Buffer>();

  static decode(bytes: Buffer): PropertyList {
    const list = new PropertyList();
    const offsets = locateProperties(bytes, 0, bytes.length);
    for (const name of NAMES) {
      const at = offsets[name];
      if (at !== -1) list.values.set(name, bytes.subarray(at, skipProperty(name, bytes, at, bytes.length)));
    }
    return list;
  }

  /** Returns a copy of the headers. Changing it has no effect until it is set again. */
  get headers(): FieldTable {
    const bytes = this.values.get("headers");
    return bytes ? decodeHeaders(bytes, 0) : new Map();
  }

  set headers(table: FieldTable) {
    const writer = new WireWriter();
    writeTable(writer, table);
    this.values.set("headers", writer.finish());
  }

  text(name: TextProperty): Buffer | undefined {
    return this.values.get(name)?.subarray(1);
  }

  setText(name: TextProperty, text: string | Buffer): void {
    this.values.set(name, shortString(typeof text === "string" ? Buffer.from(text) : text));
  }

  setTimestamp(seconds: bigint): void {
    const bytes = Buffer.allocUnsafe(LAYOUT.timestamp);
    bytes.writeBigUInt64BE(seconds);
    this.values.set("timestamp", bytes);
  }

  encode(): Buffer {
    let sizeBytes = FLAGS_BYTES;
    for (const value of this.values.values()) sizeBytes += value.length;
    const bytes = Buffer.allocUnsafe(sizeBytes);
    let flags = 0;
    for (let i = 0, at = FLAGS_BYTES; at < sizeBytes; i++) {
      const value = this.values.get(NAMES[i] as PropertyName);
      if (!value) continue;
      flags |= FIRST_FLAG >> i;
      at = copyBytes(value, 0, value.length, bytes, at);
    }
    bytes.writeUInt16BE(flags);
    return bytes;
  }
}

/** `text` has 255 bytes at most. */
export function shortString(text: Buffer): Buffer {
  const bytes = Buffer.allocUnsafe(1 + text.length);
  bytes[0] = text.length;
  copyBytes(text, 0, text.length, bytes, 1);
  return bytes;
}
