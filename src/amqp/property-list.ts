// The slow path, for the few messages whose properties the broker changes. They have passed a `PropertyScan`.

import type { FieldTable } from "./field-table.ts";
import { encodeBareTable } from "./field-table-codec.ts";
import { SECTION_SIZE_BYTES, skipSection, skipShortString } from "./field-walk.ts";
import { decodeHeaders } from "./headers.ts";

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

/** A message's properties, each as its bytes on the wire, so that those which are not touched stay exactly the same. */
export class PropertyList {
  readonly values = new Map<PropertyName, Buffer>();

  static decode(bytes: Buffer): PropertyList {
    const list = new PropertyList();
    const flags = bytes.readUInt16BE();
    let at = FLAGS_BYTES;
    for (const [i, name] of NAMES.entries()) {
      if ((flags & (FIRST_FLAG >> i)) === 0) continue;
      const shape = LAYOUT[name];
      const skip = shape === "table" ? skipSection : skipShortString;
      const end = typeof shape === "number" ? at + shape : skip(bytes, at, bytes.length);
      list.values.set(name, bytes.subarray(at, end));
      at = end;
    }
    return list;
  }

  /** Returns a copy of the headers. Changing it has no effect until it is set again. */
  get headers(): FieldTable {
    const bytes = this.values.get("headers");
    return bytes ? decodeHeaders(bytes, 0) : new Map();
  }

  set headers(table: FieldTable) {
    const entries = encodeBareTable(table);
    const size = Buffer.allocUnsafe(SECTION_SIZE_BYTES);
    size.writeUInt32BE(entries.length);
    this.values.set("headers", Buffer.concat([size, entries]));
  }

  text(name: TextProperty): Buffer | undefined {
    return this.values.get(name)?.subarray(1);
  }

  setText(name: TextProperty, text: string): void {
    this.values.set(name, shortString(Buffer.from(text)));
  }

  encode(): Buffer {
    const flags = Buffer.allocUnsafe(FLAGS_BYTES);
    flags.writeUInt16BE(NAMES.reduce((all, name, i) => (this.values.has(name) ? all | (FIRST_FLAG >> i) : all), 0));
    return Buffer.concat([flags, ...NAMES.flatMap((name) => this.values.get(name) ?? [])]);
  }
}

/** `text` has 255 bytes at most. */
export function shortString(text: Buffer): Buffer {
  return Buffer.concat([Buffer.of(text.length), text]);
}
