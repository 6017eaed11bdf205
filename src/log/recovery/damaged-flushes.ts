// A damaged last flush may have been synced and acknowledged. Before it is cut off the log, it is copied to a file whose
// name records that: `damaged-flush-N.pending` until every group has recovered, and `damaged-flush-N` from then on.
import { join } from "node:path";
import { type Directory, readWhole } from "../../platform/disk.ts";
import { FLUSH_HEADER_BYTES, RecordKind, readRecordHead, recordSize } from "../format.ts";

const FILE = /^damaged-flush-(\d+)(\.pending)?$/;
const KINDS_OF_GROUPS: readonly RecordKind[] = [RecordKind.entry, RecordKind.reference, RecordKind.checkpoint];
const PENDING = ".pending";

export function isDamagedFlush(file: string): boolean {
  return FILE.test(file);
}

export function isPendingFlush(file: string): boolean {
  return isDamagedFlush(file) && file.endsWith(PENDING);
}

/** Whose records the pending flushes held. */
export interface DamagedGroups {
  readonly groups: Set<number>;
  /** False if some record could not be read, so that any other group may be among them. */
  isComplete: boolean;
}

export class DamagedFlushes {
  readonly #directory: Directory;
  readonly #pending: string[];
  #lastNumber: number;

  /** `files` lists the directory. */
  constructor(directory: Directory, files: readonly string[]) {
    this.#directory = directory;
    this.#pending = files.filter(isPendingFlush);
    this.#lastNumber = files.reduce((last, file) => Math.max(last, Number(FILE.exec(file)?.[1] ?? 0)), 0);
  }

  get pendingCount(): number {
    return this.#pending.length;
  }

  /** Resolves, with the path of the copy, when no crash can undo it. */
  async add(flush: Buffer): Promise<string> {
    const name = `damaged-flush-${++this.#lastNumber}${PENDING}`;
    const file = await this.#directory.create(name);
    await file.write(flush, 0);
    await file.sync();
    await file.close();
    await this.#directory.sync();
    this.#pending.push(name);
    return join(this.#directory.path, name);
  }

  async readGroups(): Promise<DamagedGroups> {
    const found: DamagedGroups = { groups: new Set(), isComplete: true };
    for (const name of this.#pending) {
      const flush = await readWhole(this.#directory, name);
      let at = FLUSH_HEADER_BYTES;
      for (let record = readRecordHead(flush, at); record; record = readRecordHead(flush, at)) {
        if (KINDS_OF_GROUPS.includes(record.kind)) found.groups.add(record.group);
        at += recordSize(record);
      }
      if (at !== flush.length) found.isComplete = false;
    }
    return found;
  }

  /** Every group has recovered. */
  async resolve(): Promise<void> {
    for (const name of this.#pending.splice(0)) await this.#directory.rename(name, name.slice(0, -PENDING.length));
    await this.#directory.sync();
  }
}
