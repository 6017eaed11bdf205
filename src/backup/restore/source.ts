// A backup that is to be restored, in a file or a pipe.
import { type FileHandle, open, unlink } from "node:fs/promises";
import type { ReadableDirectory } from "../../platform/disk.ts";
import { cannot } from "../../platform/operator-error.ts";
import { type CheckedBackup, type CheckOptions, checkBackup } from "../file/check.ts";
import { SteppedWriter } from "../file/writer.ts";

const READ_BYTES = 1024 * 1024;
const OWNER_ONLY = 0o600;

export class BackupSource {
  readonly name: string;
  /** It can be read only once, so a restore needs a copy. */
  readonly isPipe: boolean;
  readonly #stream: AsyncIterable<Buffer>;
  readonly #file: FileHandle | undefined;
  #copy: FileHandle | undefined;

  static async open(path: string): Promise<BackupSource> {
    const file = await open(path).catch(cannot(`read ${path}`));
    const stream = file.createReadStream({ highWaterMark: READ_BYTES, autoClose: false });
    // Destroying this stream would close the file, from which the restore has yet to read.
    return new BackupSource(path, stream.iterator({ destroyOnReturn: false }), file, !(await file.stat()).isFile());
  }

  constructor(name: string, stream: AsyncIterable<Buffer>, file?: FileHandle, isPipe: boolean = true) {
    this.name = name;
    this.isPipe = isPipe;
    this.#stream = stream;
    this.#file = file;
  }

  /** Makes `check` keep a copy. That loses its name at once, so nothing is left of it however the process ends. */
  async copyTo(path: string): Promise<void> {
    this.#copy = await open(path, "w+", OWNER_ONLY).catch(cannot(`write ${path}`));
    await unlink(path);
  }

  async check(options: Pick<CheckOptions, "accept" | "progress">): Promise<CheckedBackup> {
    const { name } = this;
    const writer = this.#copy && new SteppedWriter(this.#copy);
    const failed = cannot(`keep a copy of ${name}`);
    const copy = writer && ((bytes: Buffer) => writer.write(bytes).catch(failed));
    const checked = await checkBackup(this.#stream, { ...options, name, copy }).catch(cannot(`read ${name}`));
    await writer?.finish().catch(failed);
    return checked;
  }

  /** The log in a backup that has been checked. Its files are read where they lie, so they take no space of their own. */
  directoryOf({ extents }: CheckedBackup): ReadableDirectory {
    const file = (this.#copy ?? this.#file) as FileHandle;
    const extentOf = (name: string): { offset: number; size: number } => extents.get(name) ?? { offset: 0, size: 0 };
    return {
      path: this.name,
      list: async () => [...extents.keys()],
      sizeOf: async (name) => extentOf(name).size,
      async read(name, position, length, into): Promise<Buffer> {
        const { offset, size } = extentOf(name);
        const count = Math.max(0, Math.min(length, size - position));
        const { buffer, bytesRead } = await file.read(into ?? Buffer.allocUnsafe(count), 0, count, offset + position);
        return buffer.subarray(0, bytesRead);
      },
    };
  }

  async close(): Promise<void> {
    await this.#copy?.close();
    await this.#file?.close();
  }
}
