// The bytes of a backup. docs/format.md draws them.
import { crc32 } from "node:zlib";
import { z } from "zod";
import { CHECKSUM_BYTES } from "../../log/format.ts";
import { segmentNumberOf } from "../../log/segment.ts";
import { sum } from "../../primitives/sum.ts";

export const BACKUP_VERSION = 1;
export const BACKUP_MEDIA_TYPE = "application/vnd.weir.backup";
export const BACKUP_MAGIC: Buffer = Buffer.from("WEIR-BAK");
/** The magic, the version and the size of the summary. */
export const PREAMBLE_BYTES = 16;
export const MAX_SUMMARY_BYTES: number = 256 * 1024 * 1024;
/** An offset in a segment has four bytes. */
const MAX_FILE_BYTES = 2 ** 32 - 1;

const count = z.int().nonnegative();
const queue = z.object({ id: count, vhost: z.string(), name: z.string() });

export const summaryShape = z.object({
  weir_version: z.string(),
  storage_format: count,
  feature_level: count,
  taken_at: z.string(),
  cluster_id: z.string(),
  node: z.string(),
  /** All nodes of its cluster. */
  nodes: z.string().array(),
  /** The catalog and each queue that it has, as the group's id and the term and index of its last entry. */
  groups: z.tuple([count, count, count]).array(),
  /** The durable queues of which the node had no copy, each with the nodes that had one. */
  missing: queue.extend({ nodes: z.string().array() }).array(),
  /** The queues of which the node could not make sure that it had all that was confirmed. */
  lagging: queue.array(),
  is_catalog_lagging: z.boolean(),
  files: z
    .object({ name: z.string().refine((name) => segmentNumberOf(name) !== undefined), size: count.max(MAX_FILE_BYTES) })
    .array(),
});

/** What a backup says of itself. */
export type BackupSummary = z.infer<typeof summaryShape>;

/** Each part of a backup is followed by the checksum of all parts so far, so no part can be left out or change places. */
export class RunningChecksum {
  #value = 0;

  add(bytes: Buffer): Buffer {
    // zlib takes an empty piece that has no memory as a request to start again.
    if (bytes.length > 0) this.#value = crc32(bytes, this.#value);
    return bytes;
  }

  get bytes(): Buffer {
    const bytes = Buffer.alloc(CHECKSUM_BYTES);
    bytes.writeUInt32LE(this.#value);
    return bytes;
  }
}

/** All that comes before the first file. */
export function encodeHead(summary: BackupSummary, checksum: RunningChecksum): Buffer {
  const json = Buffer.from(JSON.stringify(summary));
  const preamble = Buffer.alloc(PREAMBLE_BYTES);
  BACKUP_MAGIC.copy(preamble);
  preamble.writeUInt32LE(BACKUP_VERSION, 8);
  preamble.writeUInt32LE(json.length, 12);
  return Buffer.concat([checksum.add(preamble), checksum.bytes, checksum.add(json), checksum.bytes]);
}

/** The size of all that follows the head. */
export function filesBytesOf({ files }: BackupSummary): number {
  return sum(files, ({ size }) => size + CHECKSUM_BYTES);
}
