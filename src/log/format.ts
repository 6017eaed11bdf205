// The bytes of segment and index files. docs/format.md draws them.

import { crc32 } from "node:zlib";
import { Decoder, Encoder } from "../primitives/encoding.ts";
import type { Place } from "./place.ts";
import { readPlace, writePlace } from "./place.ts";

export const FORMAT_VERSION = 2;

const SEGMENT_MAGIC: Buffer = Buffer.from("WEIR-LOG");
export const SEGMENT_HEADER_BYTES = 24;
export const FLUSH_MAGIC: Buffer = Buffer.from("\xf1FLS", "latin1");
export const FLUSH_HEADER_BYTES = 18;
const RECORD_HEADER_BYTES = 25;
export const CHECKSUM_BYTES = 4;
/** The group of a manifest, and of a copy that any queue may hold. */
export const NO_GROUP = 0;

export const RecordKind = {
  /** Something that a group stored after its checkpoint. */
  entry: 1,
  /** Its body replaces all that its group stored before, except the bodies that it names. */
  checkpoint: 2,
  /** A body without an entry: moved by compaction, pushed out of the cache, or sent with a snapshot. */
  copy: 3,
  /** The segments that make up the log, and where a restart begins. */
  manifest: 4,
  /** An entry whose body is that of another record. */
  reference: 5,
  /** Its body lists a run of a queue's batches. */
  page: 6,
} as const;
export type RecordKind = (typeof RecordKind)[keyof typeof RecordKind];

export interface SegmentHeader {
  readonly version: number;
  readonly number: number;
  /** Seeds the checksums of flush headers, so that no message body can pass for one. */
  readonly salt: number;
}

export function encodeSegmentHeader(number: number, salt: number): Buffer {
  const bytes = Buffer.alloc(SEGMENT_HEADER_BYTES);
  SEGMENT_MAGIC.copy(bytes);
  bytes.writeUInt32LE(FORMAT_VERSION, 8);
  bytes.writeUInt32LE(number, 12);
  bytes.writeUInt32LE(salt, 16);
  bytes.writeUInt32LE(crc32(bytes.subarray(0, 20)), 20);
  return bytes;
}

export function decodeSegmentHeader(bytes: Buffer): SegmentHeader | undefined {
  if (bytes.length < SEGMENT_HEADER_BYTES || !bytes.subarray(0, 8).equals(SEGMENT_MAGIC)) return undefined;
  if (bytes.readUInt32LE(20) !== crc32(bytes.subarray(0, 20))) return undefined;
  return { version: bytes.readUInt32LE(8), number: bytes.readUInt32LE(12), salt: saltOf(bytes) };
}

export function saltOf(segmentHeader: Buffer): number {
  return segmentHeader.readUInt32LE(16);
}

export interface FlushHeader {
  /** Counts from 0 in each segment. */
  readonly number: number;
  /** With the header. */
  readonly sizeBytes: number;
}

export function writeFlushHeader(bytes: Buffer, { number, sizeBytes }: FlushHeader, salt: number): void {
  FLUSH_MAGIC.copy(bytes);
  bytes.writeUIntLE(number, 4, 6);
  bytes.writeUInt32LE(sizeBytes, 10);
  bytes.writeUInt32LE(crc32(bytes.subarray(0, 14), salt), 14);
}

export function readFlushHeader(bytes: Buffer, at: number, salt: number): FlushHeader | undefined {
  if (at + FLUSH_HEADER_BYTES > bytes.length) return undefined;
  if (bytes.readUInt32LE(at + 14) !== crc32(bytes.subarray(at, at + 14), salt)) return undefined;
  return { number: bytes.readUIntLE(at + 4, 6), sizeBytes: bytes.readUInt32LE(at + 10) };
}

/** A record without its body: all that a restart needs of it. */
export interface RecordHead {
  readonly kind: RecordKind;
  readonly group: number;
  readonly head: Buffer;
  readonly hasBody: boolean;
  readonly bodyBytes: number;
}

export function headSize({ head }: RecordHead): number {
  return RECORD_HEADER_BYTES + head.length;
}

export function recordSize(record: RecordHead): number {
  return headSize(record) + (record.hasBody ? CHECKSUM_BYTES + record.bodyBytes : 0);
}

/** What a body takes in a record of its own. */
export function copySize(bodyBytes: number): number {
  return RECORD_HEADER_BYTES + CHECKSUM_BYTES + bodyBytes;
}

export function writeRecordHead(bytes: Buffer, at: number, record: RecordHead): void {
  bytes[at + 4] = record.kind;
  bytes.writeUIntLE(record.group, at + 5, 6);
  bytes.writeUInt32LE(record.head.length, at + 11);
  bytes.writeUIntLE(record.hasBody ? 1 : 0, at + 15, 6);
  bytes.writeUInt32LE(record.bodyBytes, at + 21);
  bytes.set(record.head, at + RECORD_HEADER_BYTES);
  bytes.writeUInt32LE(crc32(bytes.subarray(at + CHECKSUM_BYTES, at + headSize(record))), at);
}

export function readRecordHead(bytes: Buffer, at: number): RecordHead | undefined {
  if (at + RECORD_HEADER_BYTES > bytes.length) return undefined;
  const end = at + RECORD_HEADER_BYTES + bytes.readUInt32LE(at + 11);
  if (end > bytes.length || bytes.readUInt32LE(at) !== crc32(bytes.subarray(at + CHECKSUM_BYTES, end))) {
    return undefined;
  }
  return {
    kind: bytes[at + 4] as RecordKind,
    group: bytes.readUIntLE(at + 5, 6),
    head: bytes.subarray(at + RECORD_HEADER_BYTES, end),
    hasBody: bytes.readUIntLE(at + 15, 6) !== 0,
    bodyBytes: bytes.readUInt32LE(at + 21),
  };
}

/** What a record that fails its checksum says of its size. */
export function claimedRecordSize(bytes: Buffer, at: number): number {
  if (at + RECORD_HEADER_BYTES > bytes.length) return RECORD_HEADER_BYTES;
  const bodyBytes = bytes.readUIntLE(at + 15, 6) === 0 ? 0 : CHECKSUM_BYTES + bytes.readUInt32LE(at + 21);
  return RECORD_HEADER_BYTES + bytes.readUInt32LE(at + 11) + bodyBytes;
}

/** A body has a checksum of its own, since it is read without its record. */
export function writeBodyChecksum(bytes: Buffer, at: number, body: Buffer | Buffer[]): void {
  bytes.writeUInt32LE(Array.isArray(body) ? body.reduce(extendChecksum, 0) : crc32(body), at);
}

/** zlib takes an empty piece that has no memory as a request to start again. */
function extendChecksum(checksum: number, piece: Buffer): number {
  return piece.length > 0 ? crc32(piece, checksum) : checksum;
}

export function readBody(bytes: Buffer, at: number, bodyBytes: number): Buffer | undefined {
  const end = at + CHECKSUM_BYTES + bodyBytes;
  if (end > bytes.length) return undefined;
  const body = bytes.subarray(at + CHECKSUM_BYTES, end);
  return bytes.readUInt32LE(at) === crc32(body) ? body : undefined;
}

/** The head of a `reference`. */
export function encodeReference(head: Buffer, place: Place): Buffer {
  return writePlace(new Encoder(), place).bytes(head).finish();
}

export function decodeReference(bytes: Buffer): { place: Place; head: Buffer } {
  const input = new Decoder(bytes);
  return { place: readPlace(input), head: input.bytes() };
}

export interface Manifest {
  /** Every segment before the one that holds the manifest. */
  readonly earlier: readonly { readonly number: number; readonly sizeBytes: number }[];
  /** No earlier segment has an entry that follows its group's checkpoint. */
  readonly firstReplayedSegment: number;
  /** The latest of each group. */
  readonly checkpoints: readonly { readonly group: number; readonly place: Place }[];
}

export function encodeManifest({ earlier, firstReplayedSegment, checkpoints }: Manifest): Buffer {
  const out = new Encoder();
  out.list(earlier, ({ number, sizeBytes }) => out.integer(number).integer(sizeBytes)).integer(firstReplayedSegment);
  return out.list(checkpoints, ({ group, place }) => writePlace(out.integer(group), place)).finish();
}

export function decodeManifest(bytes: Buffer): Manifest {
  const input = new Decoder(bytes);
  return {
    earlier: input.list(() => ({ number: input.integer(), sizeBytes: input.integer() })),
    firstReplayedSegment: input.integer(),
    checkpoints: input.list(() => ({ group: input.integer(), place: readPlace(input) })),
  };
}
