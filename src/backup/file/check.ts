// Reads a backup from its first byte to its last, with one segment in memory.
import { FEATURE_LEVEL } from "../../catalog/features/levels.ts";
import { CHECKSUM_BYTES, FORMAT_VERSION } from "../../log/format.ts";
import { scanSegment } from "../../log/recovery/scan.ts";
import { segmentFile, segmentNumberOf } from "../../log/segment.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import {
  BACKUP_MAGIC,
  BACKUP_VERSION,
  type BackupSummary,
  filesBytesOf,
  MAX_SUMMARY_BYTES,
  PREAMBLE_BYTES,
  RunningChecksum,
  summaryShape,
} from "./format.ts";

export interface CheckOptions {
  /** What errors call it. */
  readonly name: string;
  /** Gets the bytes as they come, but a checksum only once its part has passed. So a copy of a bad backup is cut. */
  copy?(bytes: Buffer): Promise<void>;
  /** May throw, to spare the reading of the rest. */
  accept?(summary: BackupSummary): void;
  progress?(doneBytes: number, totalBytes: number): void;
}

export interface CheckedBackup {
  readonly summary: BackupSummary;
  readonly sizeBytes: number;
  /** Where in the backup each of its files lies. */
  readonly extents: ReadonlyMap<string, { readonly offset: number; readonly size: number }>;
}

/** Checks the backup's own checksums, and every record and body of its segments. Throws an OperatorError at any fault. */
export async function checkBackup(source: AsyncIterable<Buffer>, options: CheckOptions): Promise<CheckedBackup> {
  const chunks = source[Symbol.asyncIterator]();
  try {
    return await new BackupChecker(chunks, options).run();
  } finally {
    await chunks.return?.();
  }
}

class BackupChecker {
  readonly #chunks: AsyncIterator<Buffer>;
  readonly #options: CheckOptions;
  readonly #checksum = new RunningChecksum();
  /** What is left of the source's last chunk. */
  #rest: Buffer = Buffer.alloc(0);
  #offset = 0;
  #totalBytes: number | undefined;

  constructor(chunks: AsyncIterator<Buffer>, options: CheckOptions) {
    this.#chunks = chunks;
    this.#options = options;
  }

  async run(): Promise<CheckedBackup> {
    const summary = await this.#readHead();
    const sizeBytes = this.#offset + filesBytesOf(summary);
    const room = Buffer.allocUnsafe(summary.files.reduce((largest, { size }) => Math.max(largest, size), 0));
    const extents = new Map<string, { offset: number; size: number }>();
    this.#totalBytes = sizeBytes;
    for (const { name, size } of summary.files) {
      extents.set(name, { offset: this.#offset, size });
      const bytes = room.subarray(0, size);
      await this.#readPart(bytes, () => this.#checkFile(name, bytes));
    }
    if (await this.#hasMore()) throw this.#fault(`is damaged: it goes on after its end at ${sizeBytes} bytes`);
    return { summary, sizeBytes, extents };
  }

  async #readHead(): Promise<BackupSummary> {
    if (!(await this.#hasMore())) throw this.#fault("is empty");
    if (!BACKUP_MAGIC.subarray(0, this.#rest.length).equals(this.#rest.subarray(0, BACKUP_MAGIC.length))) {
      throw this.#fault("is not a backup of Weir; if it is compressed or encrypted, undo that first");
    }
    const preamble = await this.#readPart(Buffer.alloc(PREAMBLE_BYTES));
    this.#requireKnown("version", preamble.readUInt32LE(8), BACKUP_VERSION);
    const jsonBytes = preamble.readUInt32LE(12);
    const json = jsonBytes > MAX_SUMMARY_BYTES ? undefined : await this.#readPart(Buffer.allocUnsafe(jsonBytes));
    const summary = json && parseSummary(json);
    if (!summary) throw this.#fault("is damaged: its summary cannot be read");
    this.#requireKnown("storage format", summary.storage_format, FORMAT_VERSION);
    this.#requireKnown("feature level", summary.feature_level, FEATURE_LEVEL);
    this.#options.accept?.(summary);
    return summary;
  }

  #requireKnown(what: string, found: number, highest: number): void {
    if (found > highest) throw this.#fault(`has ${what} ${found}, and this Weir reads up to ${highest}: upgrade it`);
  }

  /** An index needs no check, since a damaged one is rebuilt from its segment. */
  #checkFile(name: string, bytes: Buffer): void {
    const number = segmentNumberOf(name) as number;
    if (name !== segmentFile(number) || isIntactSegment(number, bytes)) return;
    throw this.#fault(`has a segment that is damaged on the node's own disk, ${name}: see weir repair`);
  }

  async #readPart(into: Buffer, check?: () => void): Promise<Buffer> {
    const from = this.#offset;
    this.#checksum.add(await this.#fill(into, this.#options.copy));
    const stored = await this.#fill(Buffer.alloc(CHECKSUM_BYTES));
    if (!stored.equals(this.#checksum.bytes)) {
      throw this.#fault(`is damaged between the offsets ${from} and ${this.#offset}`);
    }
    check?.();
    await this.#options.copy?.(stored);
    return into;
  }

  async #fill(into: Buffer, copy?: CheckOptions["copy"]): Promise<Buffer> {
    for (let at = 0; at < into.length; ) {
      if (!(await this.#hasMore())) {
        throw this.#fault(
          `is cut short: it has ${this.#offset}${this.#totalBytes ? ` of ${this.#totalBytes}` : ""} bytes`,
        );
      }
      const piece = this.#rest.subarray(0, into.length - at);
      this.#rest = this.#rest.subarray(piece.length);
      at += piece.copy(into, at);
      this.#offset += piece.length;
      await copy?.(piece);
      if (this.#totalBytes) this.#options.progress?.(this.#offset, this.#totalBytes);
    }
    return into;
  }

  async #hasMore(): Promise<boolean> {
    while (this.#rest.length === 0) {
      const { done, value } = await this.#chunks.next();
      if (done) return false;
      this.#rest = value;
    }
    return true;
  }

  #fault(problem: string): OperatorError {
    return new OperatorError(`${this.#options.name} ${problem}`);
  }
}

function parseSummary(json: Buffer): BackupSummary | undefined {
  try {
    return summaryShape.parse(JSON.parse(json.toString()));
  } catch {
    return undefined;
  }
}

function isIntactSegment(number: number, bytes: Buffer): boolean {
  try {
    return scanSegment(segmentFile(number), number, bytes).intactBytes === bytes.length;
  } catch (error) {
    if (error instanceof OperatorError) return false;
    throw error;
  }
}
