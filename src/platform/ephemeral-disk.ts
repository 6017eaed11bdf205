// A disk in memory, for a broker whose data need not outlive its process.
/// <reference lib="es2024.arraybuffer" />
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Directory, Disk, WritableFile } from "./disk.ts";

/** Of addresses only. A file that outgrows them is moved. */
const RESERVED_BYTES = 16 * 1024 * 1024;

/**
 * The bytes of a file. What lies between its old end and a write reads as zeros. A resizable buffer grows without a copy,
 * and gives its pages back to the system as it shrinks. A plain one would wait for a garbage collection, and then stay
 * with the allocator.
 */
class FileContent {
  #memory = new ArrayBuffer(0, { maxByteLength: RESERVED_BYTES });

  get size(): number {
    return this.#memory.byteLength;
  }

  /** Valid until the next change. */
  get bytes(): Buffer {
    return Buffer.from(this.#memory, 0, this.size);
  }

  resize(size: number): void {
    const old = this.#memory;
    if (size <= old.maxByteLength) {
      old.resize(size);
      return;
    }
    const { bytes } = this;
    this.#memory = new ArrayBuffer(size, { maxByteLength: 2 * size });
    bytes.copy(this.bytes);
    old.resize(0);
  }

  write(parts: readonly Buffer[], position: number): void {
    const end = parts.reduce((at, part) => at + part.length, position);
    if (end > this.size) this.resize(end);
    const { bytes } = this;
    let at = position;
    for (const part of parts) at += part.copy(bytes, at);
  }
}

/**
 * All its directories share the capacity. No write fails for lack of room, which would end a node: the disk alarm is
 * what keeps the data within it.
 */
export class EphemeralDisk implements Disk {
  readonly #capacityBytes: number;
  readonly #directories = new Map<string, Map<string, FileContent>>();

  constructor(capacityBytes: number) {
    this.#capacityBytes = capacityBytes;
  }

  /** Nothing outside this process can reach a directory, so there is no lock to take. */
  async lock(path: string): Promise<Directory> {
    const files = this.#directories.get(path) ?? new Map<string, FileContent>();
    this.#directories.set(path, files);
    const contentOf = (name: string): FileContent => {
      const content = files.get(name);
      if (!content) throw Object.assign(new Error(`ENOENT: ${join(path, name)}`), { code: "ENOENT" });
      return content;
    };
    return {
      path,
      list: async () => [...files.keys()],
      sizeOf: async (name) => contentOf(name).size,
      async read(name, position, length, into) {
        const found = contentOf(name).bytes.subarray(position, position + length);
        const target = into ?? Buffer.allocUnsafe(found.length);
        const copy = target.subarray(0, found.copy(target));
        // Whoever reads much relies on each read to give the event loop a turn.
        await nextTurn();
        return copy;
      },
      async create(name) {
        files.set(name, new FileContent());
        return writable(contentOf(name));
      },
      open: async (name) => writable(contentOf(name)),
      async rename(from, to) {
        files.set(to, contentOf(from)).delete(from);
      },
      async remove(name) {
        contentOf(name).resize(0);
        files.delete(name);
      },
      sync: nothing,
      freeBytes: async () => Math.max(0, this.#capacityBytes - this.#usedBytes),
      close: nothing,
    };
  }

  /** Returns how many bytes it held. */
  erase(): number {
    const usedBytes = this.#usedBytes;
    for (const content of this.#contents) content.resize(0);
    this.#directories.clear();
    return usedBytes;
  }

  get #contents(): FileContent[] {
    return [...this.#directories.values()].flatMap((files) => [...files.values()]);
  }

  get #usedBytes(): number {
    return this.#contents.reduce((total, { size }) => total + size, 0);
  }
}

function writable(content: FileContent): WritableFile {
  return {
    write: async (bytes, position) => content.write([bytes], position),
    writev: async (parts, position) => content.write(parts, position),
    truncate: async (sizeBytes) => content.resize(sizeBytes),
    sync: nothing,
    close: nothing,
  };
}

async function nothing(): Promise<void> {}
