import { readUint32, writeUint32 } from "../../primitives/bytes.ts";
import type { Enqueue } from "../state/commands.ts";
import { DIGEST_BYTES, KEY_RECORD_BYTES, readMessageId, writeMessageId } from "./keys.ts";

const CHUNK_KEYS = 256;
/** A chunk has its records, and then a link for each. */
const LINKS_AT = CHUNK_KEYS * KEY_RECORD_BYTES;
const LINK_BYTES = 4;
const MIN_BUCKETS = 64;
const MAX_BUCKETS = 2 ** 19;
/** A table that has become empty keeps an index of up to this size, for the next burst. */
const IDLE_BUCKETS = 2 ** 13;
/** Links are 32 bits wide, so an index takes only so many records. */
const MAX_INDEXED = 2 ** 30;

/**
 * Finds the records from the position `base` up to the next index's. A bucket links to its newest record, and that to the
 * next older one. A link is a position minus `base`, plus 1, and 0 ends the chain.
 */
interface KeyIndex {
  readonly base: number;
  readonly buckets: Uint32Array;
}

/**
 * Key records in the order in which they were added, outside the JavaScript heap. Only the oldest can be dropped, and a
 * chain simply ends where it reaches a dropped one. When the index is full a larger one is begun beside it, so no step
 * rehashes a million keys. A record's *age* is 1 for the newest, and `count` for the oldest.
 */
export class KeyTable {
  /** Positions count all records that were ever added. Those from `#first` up to, and without, `#end` are here. */
  #first = 0;
  #end = 0;
  /** The position of the first record of `#chunks[0]`. */
  #chunksBase = 0;
  readonly #chunks: Buffer[] = [];
  /** The chunks that no result of `pieces` shares. */
  #ownChunks: WeakSet<Buffer> | undefined;
  /** Oldest first. */
  readonly #indexes: KeyIndex[] = [];

  get count(): number {
    return this.#end - this.#first;
  }

  /** The records, oldest first, in pieces that share the table's memory. They never change. */
  get pieces(): Buffer[] {
    this.#ownChunks = undefined;
    return this.#chunks.map((chunk, i) => {
      const base = this.#chunksBase + i * CHUNK_KEYS;
      const [from, to] = [Math.max(0, this.#first - base), Math.min(CHUNK_KEYS, this.#end - base)];
      return chunk.subarray(from * KEY_RECORD_BYTES, to * KEY_RECORD_BYTES);
    });
  }

  add(records: Buffer): void {
    for (let from = 0; from < records.length; ) {
      const slot = this.#slotOf(this.#end);
      if (slot === 0) this.#chunks.push(Buffer.allocUnsafeSlow(LINKS_AT + CHUNK_KEYS * LINK_BYTES));
      const chunk = this.#chunkOf(this.#end);
      const count = Math.min(CHUNK_KEYS - slot, (records.length - from) / KEY_RECORD_BYTES);
      from += records.copy(chunk, slot * KEY_RECORD_BYTES, from, from + count * KEY_RECORD_BYTES);
      const { base, buckets } = this.#indexWithRoom();
      for (let i = slot; i < slot + count; i++) {
        const bucket = readUint32(chunk, i * KEY_RECORD_BYTES) & (buckets.length - 1);
        writeUint32(chunk, LINKS_AT + i * LINK_BYTES, buckets[bucket] as number);
        buckets[bucket] = ++this.#end - base;
      }
    }
  }

  keepNewest(count: number): void {
    if (count >= this.count) return;
    this.#first = this.#end - count;
    const unusedCount = Math.floor((this.#first - this.#chunksBase) / CHUNK_KEYS);
    if (unusedCount > 0) this.#chunks.splice(0, unusedCount);
    this.#chunksBase += unusedCount * CHUNK_KEYS;
    const indexes = this.#indexes;
    while (indexes.length > 1 && (indexes[1] as KeyIndex).base <= this.#first) indexes.shift();
    if (count === 0 && (indexes[0] as KeyIndex).buckets.length > IDLE_BUCKETS) indexes.length = 0;
  }

  /** Makes the keys of the messages that a command replaces name their copies. */
  follow({ firstId, replaces, replacedDigests }: Enqueue): void {
    if (!replacedDigests) return;
    let offset = 0;
    replaces?.forEachId((id) => {
      const age = this.ageOf(replacedDigests, offset * DIGEST_BYTES);
      if (age > 0 && this.visit(age, readMessageId) === id) this.#setMessageId(this.#end - age, firstId + offset);
      offset++;
    });
  }

  /** The age of the newest record that has the digest of the one at `at`, or 0 if there is none. */
  ageOf(records: Buffer, at: number): number {
    const hash = readUint32(records, at);
    for (let i = this.#indexes.length - 1; i >= 0; i--) {
      const { base, buckets } = this.#indexes[i] as KeyIndex;
      for (let link = buckets[hash & (buckets.length - 1)] as number; link > 0 && base + link > this.#first; ) {
        const position = base + link - 1;
        const chunk = this.#chunkOf(position);
        const slot = this.#slotOf(position);
        if (isSameDigest(chunk, slot * KEY_RECORD_BYTES, records, at)) return this.#end - position;
        link = readUint32(chunk, LINKS_AT + slot * LINK_BYTES);
      }
    }
    return 0;
  }

  /** Calls `read` with the place of the record that has this age. */
  visit<T>(age: number, read: (records: Buffer, at: number) => T): T {
    const position = this.#end - age;
    return read(this.#chunkOf(position), this.#slotOf(position) * KEY_RECORD_BYTES);
  }

  #setMessageId(position: number, id: number): void {
    let chunk = this.#chunkOf(position);
    this.#ownChunks ??= new WeakSet();
    if (!this.#ownChunks.has(chunk)) {
      chunk = Buffer.from(chunk);
      this.#chunks[this.#chunkIndexOf(position)] = chunk;
      this.#ownChunks.add(chunk);
    }
    writeMessageId(chunk, this.#slotOf(position) * KEY_RECORD_BYTES, id);
  }

  #chunkOf(position: number): Buffer {
    return this.#chunks[this.#chunkIndexOf(position)] as Buffer;
  }

  #chunkIndexOf(position: number): number {
    return Math.floor((position - this.#chunksBase) / CHUNK_KEYS);
  }

  #slotOf(position: number): number {
    return (position - this.#chunksBase) % CHUNK_KEYS;
  }

  #indexWithRoom(): KeyIndex {
    const last = this.#indexes.at(-1);
    if (last && this.#end - last.base < MAX_INDEXED) {
      const { length } = last.buckets;
      if (length === MAX_BUCKETS || this.#end - Math.max(last.base, this.#first) <= length) return last;
    }
    const bucketCount = Math.min(MAX_BUCKETS, Math.max(MIN_BUCKETS, 2 ** Math.ceil(Math.log2(4 * this.count))));
    const index = { base: this.#end, buckets: new Uint32Array(bucketCount) };
    this.#indexes.push(index);
    return index;
  }
}

function isSameDigest(a: Buffer, aAt: number, b: Buffer, bAt: number): boolean {
  for (let i = DIGEST_BYTES - 1; i >= 0; i--) if (a[aAt + i] !== b[bAt + i]) return false;
  return true;
}
