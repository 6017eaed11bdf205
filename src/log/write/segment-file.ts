import type { Directory, WritableFile } from "../../platform/disk.ts";
import { encodeSegmentHeader, SEGMENT_HEADER_BYTES } from "../format.ts";
import { encodePadding } from "../padding.ts";
import { segmentFile } from "../segment.ts";
import type { Flush, OpenSegment } from "./flush.ts";

/** Above this size, writing a flush's bytes twice costs more than the commit of the journal that padding saves. */
const SMALL_FLUSH_BYTES = 16 * 1024;
/** Padding begins after this many small flushes in a row. */
const SMALL_FLUSHES_BEFORE_PADDING = 16;

/** The file of the segment that is being appended to. Its calls never overlap. */
export class SegmentFile {
  readonly #file: WritableFile;
  readonly #salt: number;
  readonly #paddingBytes: number;
  /** The end of the last flush. From there to `#fileBytes` lies padding, which has been synced. */
  #usedBytes: number = SEGMENT_HEADER_BYTES;
  #fileBytes: number = SEGMENT_HEADER_BYTES;
  #smallFlushCount = 0;

  /** The header gets a sync of its own, so a bad header with anything after it is damage and never a torn write. */
  static async create(directory: Directory, target: OpenSegment, paddingBytes: number): Promise<SegmentFile> {
    const { number } = target.segment;
    const file = await directory.create(segmentFile(number));
    await file.write(encodeSegmentHeader(number, target.salt), 0);
    await file.sync();
    await directory.sync();
    return new SegmentFile(file, target.salt, paddingBytes);
  }

  private constructor(file: WritableFile, salt: number, paddingBytes: number) {
    this.#file = file;
    this.#salt = salt;
    this.#paddingBytes = paddingBytes;
  }

  get needsPadding(): boolean {
    const isRunningOut = this.#fileBytes - this.#usedBytes < this.#paddingBytes / 16;
    return isRunningOut && this.#smallFlushCount >= SMALL_FLUSHES_BEFORE_PADDING;
  }

  /** Resolves when the flush is durable. */
  async append(flush: Flush): Promise<void> {
    this.#usedBytes = flush.offset + flush.sizeBytes;
    this.#fileBytes = Math.max(this.#fileBytes, this.#usedBytes);
    this.#smallFlushCount = flush.sizeBytes <= SMALL_FLUSH_BYTES ? this.#smallFlushCount + 1 : 0;
    await this.#file.writev(flush.finish(), flush.offset);
    flush.release();
    await this.#file.sync();
  }

  /** It has a sync of its own. Behind a torn flush, torn padding would look like a later flush, and so like damage. */
  async pad(): Promise<void> {
    const from = this.#fileBytes;
    this.#fileBytes += this.#paddingBytes;
    this.#smallFlushCount = 0;
    await this.#file.write(encodePadding(this.#salt, from, this.#fileBytes), from);
    await this.#file.sync();
  }

  /** Cuts the padding off, so that the file has the size that the next manifest gives it. */
  async close(): Promise<void> {
    if (this.#fileBytes > this.#usedBytes) {
      await this.#file.truncate(this.#usedBytes);
      await this.#file.sync();
    }
    await this.#file.close();
  }
}
