import { fdatasync, type StatsFs, writeSync } from "node:fs";
import { type FileHandle, mkdir, open, readdir, rename, stat, statfs, unlink } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { lockFile } from "./file-lock.ts";
import { OperatorError } from "./operator-error.ts";
import { withoutFirstBytes } from "./partial-write.ts";
import { refuseRabbitmqData } from "./rabbitmq-data.ts";

export interface Disk {
  /** Creates the directory if need be, and locks it against other processes until it is closed. */
  lock(path: string): Promise<Directory>;
}

export interface Directory {
  readonly path: string;
  list(): Promise<string[]>;
  sizeOf(name: string): Promise<number>;
  /** Returns fewer bytes than asked only at the end of the file. They lie in `into`, if that is given. */
  read(name: string, position: number, length: number, into?: Buffer): Promise<Buffer>;
  /** Creates an empty file, in place of any other of that name. */
  create(name: string): Promise<WritableFile>;
  open(name: string): Promise<WritableFile>;
  rename(from: string, to: string): Promise<void>;
  remove(name: string): Promise<void>;
  /** Makes the creations, renames and removals so far durable. */
  sync(): Promise<void>;
  freeBytes(): Promise<number>;
  close(): Promise<void>;
}

export interface WritableFile {
  write(bytes: Buffer, position: number): Promise<void>;
  /** Writes the parts one after another. */
  writev(parts: readonly Buffer[], position: number): Promise<void>;
  truncate(sizeBytes: number): Promise<void>;
  sync(): Promise<void>;
  close(): Promise<void>;
}

export type ReadableDirectory = Pick<Directory, "path" | "list" | "sizeOf" | "read">;

export async function readWhole(directory: ReadableDirectory, name: string): Promise<Buffer> {
  return directory.read(name, 0, await directory.sizeOf(name));
}

/** Up to this size, copying into the page cache takes less than the trip through the thread pool. */
const INLINE_WRITE_BYTES = 64 * 1024;
const OWNER_ONLY_DIRECTORY = 0o700;
const OWNER_ONLY_FILE = 0o600;
/** Each takes a descriptor, and any number of queues may want a body at once. */
const MAX_READS = 32;

const datasync = promisify(fdatasync);

export const nodeDisk: Disk = {
  async lock(given: string): Promise<Directory> {
    const path = resolve(given);
    refuseRabbitmqData(path);
    let lock: FileHandle | undefined;
    try {
      await makeDurableDirectory(path);
      lock = await lockFile(join(path, "lock"), OWNER_ONLY_FILE);
    } catch (cause) {
      throw new OperatorError(`cannot use the data directory ${path}: ${(cause as Error).message}`, { cause });
    }
    if (lock) return new NodeDirectory(path, await open(path), lock);
    throw new OperatorError(`the data directory ${path} is locked by another process`);
  },
};

async function makeDurableDirectory(path: string): Promise<void> {
  const firstMade = await mkdir(path, { recursive: true, mode: OWNER_ONLY_DIRECTORY });
  for (let made = path; firstMade !== undefined && made.length >= firstMade.length; made = dirname(made)) {
    await syncDirectory(dirname(made));
  }
}

/** Makes the creations, renames and removals in a directory durable. */
export async function syncDirectory(path: string): Promise<void> {
  const directory = await open(path);
  await syncEntries(directory).finally(() => directory.close());
}

async function syncEntries(directory: FileHandle): Promise<void> {
  // Windows refuses to flush a directory that was opened for reading. It stores a file's metadata with the file's flush.
  if (process.platform !== "win32") await directory.sync();
}

class NodeDirectory implements Directory {
  readonly path: string;
  readonly #handle: FileHandle;
  readonly #lock: FileHandle;
  readonly #waitingReads: (() => void)[] = [];
  #readCount = 0;

  constructor(path: string, handle: FileHandle, lock: FileHandle) {
    this.path = path;
    this.#handle = handle;
    this.#lock = lock;
  }

  list(): Promise<string[]> {
    return readdir(this.path);
  }

  async sizeOf(name: string): Promise<number> {
    return (await stat(join(this.path, name))).size;
  }

  async read(name: string, position: number, length: number, into?: Buffer): Promise<Buffer> {
    if (++this.#readCount > MAX_READS) await new Promise<void>((resolve) => this.#waitingReads.push(resolve));
    return readPart(join(this.path, name), position, length, into).finally(() => {
      this.#readCount--;
      this.#waitingReads.shift()?.();
    });
  }

  async create(name: string): Promise<WritableFile> {
    return writable(await open(join(this.path, name), "w", OWNER_ONLY_FILE));
  }

  async open(name: string): Promise<WritableFile> {
    return writable(await open(join(this.path, name), "r+"));
  }

  rename(from: string, to: string): Promise<void> {
    return rename(join(this.path, from), join(this.path, to));
  }

  remove(name: string): Promise<void> {
    return unlink(join(this.path, name));
  }

  sync(): Promise<void> {
    return syncEntries(this.#handle);
  }

  async freeBytes(): Promise<number> {
    // Blocks are counted in `frsize`, which older versions of Node lack. `bsize` differs from it on few file systems.
    const { bavail, bsize, frsize }: StatsFs & { frsize?: number } = await statfs(this.path);
    return bavail * (frsize || bsize);
  }

  async close(): Promise<void> {
    await this.#handle.close();
    await this.#lock.close();
  }
}

async function readPart(path: string, position: number, length: number, into: Buffer | undefined): Promise<Buffer> {
  const file = await open(path);
  try {
    const { buffer, bytesRead } = await file.read(into ?? Buffer.allocUnsafe(length), 0, length, position);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

function writable(file: FileHandle): WritableFile {
  const writev = async (parts: readonly Buffer[], position: number): Promise<void> => {
    for (let rest = parts, at = position; rest.length > 0; ) {
      const [first] = rest as [Buffer];
      const isInline = rest.length === 1 && first.length <= INLINE_WRITE_BYTES;
      const count = isInline
        ? writeSync(file.fd, first, 0, first.length, at)
        : (await file.writev(rest, at)).bytesWritten;
      at += count;
      rest = withoutFirstBytes(rest, count);
    }
  };
  return {
    write: (bytes: Buffer, position: number): Promise<void> => writev([bytes], position),
    writev,
    truncate: (sizeBytes: number): Promise<void> => file.truncate(sizeBytes),
    // The same call on the `FileHandle` costs several promises more.
    sync: (): Promise<void> => datasync(file.fd),
    close: (): Promise<void> => file.close(),
  };
}
