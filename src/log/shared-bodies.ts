import { crc32 } from "node:zlib";
import type { Body } from "./body.ts";

/** A smaller body costs little more than the record that would refer to it. */
export const MIN_SHARED_BYTES = 512;
const FINGERPRINT_BYTES = 512;
const MAX_REMEMBERED = 1024;

/**
 * Finds a body that another queue has just stored. It goes by content, so a message that is routed to many queues is
 * stored once however it came: from a publisher, as a dead letter, or from each queue's leader on another node.
 */
export class SharedBodies {
  readonly #byFingerprint = new Map<number, { readonly body: Body; readonly group: number }>();

  /** Returns a cached body with these bytes that another group stored, or else the one that `create` makes. */
  find(group: number, bytes: Buffer, create: (bytes: Buffer) => Body): Body {
    if (bytes.length < MIN_SHARED_BYTES) return create(bytes);
    const fingerprint = crc32(bytes.subarray(0, FINGERPRINT_BYTES), bytes.length) >> 1;
    const known = this.#byFingerprint.get(fingerprint);
    if (known && known.group !== group && known.body.bytes?.equals(bytes)) return known.body;
    if (this.#byFingerprint.size >= MAX_REMEMBERED) this.#byFingerprint.clear();
    const body = create(bytes);
    this.#byFingerprint.set(fingerprint, { body, group });
    return body;
  }
}
