// A Disk in memory that keeps what a file system promises, and no more.
import { basename, dirname } from "node:path";
import { OperatorError } from "../../src/platform/operator-error.ts";

const SECTOR_BYTES = 512;

function systemError(code, path) {
  return Object.assign(new Error(`${code}: ${path}`), { code });
}

/** The bytes of a file. What lies between its old end and a write reads as zeros. */
class Content {
  size = 0;
  #memory = Buffer.alloc(0);

  get bytes() {
    return this.#memory.subarray(0, this.size);
  }

  resize(size) {
    if (size > this.#memory.length) this.#memory = Buffer.concat([this.bytes], Math.max(size, 2 * this.size));
    else if (size > this.size) this.#memory.fill(0, this.size, size);
    this.size = size;
  }

  /** A change is a write, `{ bytes, position }`, or a truncation, `{ size }`. */
  apply({ bytes, position, size }) {
    this.resize(size ?? Math.max(this.size, position + bytes.length));
    bytes?.copy(this.#memory, position);
  }
}

class File {
  visible = new Content();
  durable = new Content();
  unsynced = [];

  change(change) {
    this.visible.apply(change);
    this.unsynced.push(change);
  }

  persist(change) {
    this.durable.apply(change);
  }

  crash(random) {
    for (const change of this.unsynced.splice(0)) {
      const fate = ["lost", "kept", "torn", "torn"][random.below(change.bytes ? 4 : 2)];
      if (fate === "kept") this.persist(change);
      if (fate === "torn") this.#tear(change, random);
    }
    this.visible = new Content();
    this.visible.apply({ bytes: this.durable.bytes, position: 0 });
  }

  #tear({ bytes, position }, random) {
    const end = position + bytes.length;
    const oldSize = this.durable.size;
    if (end > oldSize && random.below(2) === 0) {
      // The new size got to the disk, so sectors that did not hold zeros or junk.
      this.durable.resize(end);
      this.durable.bytes.fill(random.below(2) * random.below(256), Math.max(oldSize, position));
    }
    for (let from = position, to = 0; from < end; from = to) {
      to = Math.min(end, from - (from % SECTOR_BYTES) + SECTOR_BYTES);
      if (random.below(2) === 0)
        this.persist({ bytes: bytes.subarray(from - position, to - position), position: from });
    }
  }
}

class Folder {
  visible = new Map();
  durable = new Map();
  unsynced = [];
  isLocked = false;

  /** A change takes the name `from` away, gives `file` the name `to`, or does both at once. */
  change(change) {
    relink(this.visible, change);
    this.unsynced.push(change);
  }

  persist(change) {
    relink(this.durable, change);
  }

  crash(random) {
    for (const change of this.unsynced.splice(0)) if (random.below(2) === 0) this.persist(change);
    this.visible = new Map(this.durable);
    for (const file of new Set(this.visible.values())) file.crash(random);
  }
}

function relink(names, { from, to, file }) {
  if (from) names.delete(from);
  if (to) names.set(to, file);
}

/** One machine's disk. The methods that inspect or damage a file take its whole path and act at once. */
export class MemoryDisk {
  capacityBytes;
  /** Every operation that has completed or failed, counted by its kind. */
  counts = {};
  #random;
  #schedule;
  #folders = new Map();
  #writesInFlight = new Set();
  #syncsToFail = 0;
  #process = 0;

  /**
   * `random` needs `below(bound)`. `schedule(complete, { kind, path })` must call `complete` later, and the operation
   * takes effect then.
   */
  constructor({ random, schedule = (complete) => void setImmediate(complete), capacityBytes = 2 ** 40 }) {
    this.#random = random;
    this.#schedule = schedule;
    this.capacityBytes = capacityBytes;
  }

  lock(path) {
    const process = this.#process;
    return this.#operate(process, "lock", path, () => {
      const folder = this.#folders.get(path) ?? new Folder();
      if (folder.isLocked) throw new OperatorError(`the data directory ${path} is locked by another process`);
      folder.isLocked = true;
      this.#folders.set(path, folder);
      return this.#directory(process, path, folder);
    });
  }

  /** The process dies and the machine lives: its handles fall silent, and what it wrote is visible but not durable. */
  kill() {
    this.#process++;
    for (const writePart of this.#writesInFlight) writePart();
    this.#writesInFlight.clear();
    for (const folder of this.#folders.values()) folder.isLocked = false;
  }

  /** The power fails: as `kill`, and each change that was not synced is lost, kept or torn. */
  crash() {
    this.kill();
    for (const folder of this.#folders.values()) folder.crash(this.#random);
  }

  /** Fails the next syncs. As on Linux, the writes that one covered stay visible, and no later sync stores them. */
  failSyncs(count = Number.POSITIVE_INFINITY) {
    this.#syncsToFail = count;
  }

  get usedBytes() {
    const files = [...this.#folders.values()].flatMap((folder) => [...folder.visible.values()]);
    return files.reduce((total, file) => total + file.visible.size, 0);
  }

  /** The paths of the files in a directory, sorted. */
  files(directory) {
    return [...(this.#folders.get(directory)?.visible.keys() ?? [])].sort().map((name) => `${directory}/${name}`);
  }

  contents(path) {
    return Buffer.from(this.#file(path).visible.bytes);
  }

  overwrite(path, position, bytes) {
    this.#damage(path, { bytes, position });
  }

  flipBit(path, offset, bit = 0) {
    this.overwrite(path, offset, Buffer.of(this.#file(path).visible.bytes.readUInt8(offset) ^ (1 << bit)));
  }

  truncate(path, size) {
    this.#damage(path, { size });
  }

  delete(path) {
    this.#file(path);
    const folder = this.#folders.get(dirname(path));
    const change = { from: basename(path) };
    folder.change(change);
    folder.persist(change);
    folder.unsynced = folder.unsynced.filter(({ to }) => to !== change.from);
  }

  /** Syncs the file first, so that no crash undoes the damage. */
  #damage(path, change) {
    const file = this.#file(path);
    file.change(change);
    for (const unsynced of file.unsynced.splice(0)) file.persist(unsynced);
  }

  #file(path) {
    const file = this.#folders.get(dirname(path))?.visible.get(basename(path));
    if (!file) throw systemError("ENOENT", path);
    return file;
  }

  get #freeBytes() {
    return Math.max(0, this.capacityBytes - this.usedBytes);
  }

  #operate(process, kind, path, effect) {
    return new Promise((resolve, reject) => {
      const complete = () => {
        if (process !== this.#process) return;
        this.#count(kind);
        try {
          resolve(effect());
        } catch (error) {
          reject(error);
        }
      };
      if (process === this.#process) this.#schedule(complete, { kind, path });
    });
  }

  #count(kind) {
    this.counts[kind] = (this.counts[kind] ?? 0) + 1;
  }

  /** Returns a function that starts operations, all of which fail once a `close` has completed. */
  #handle(process, path) {
    let isClosed = false;
    return (kind, effect, target = path) =>
      this.#operate(process, kind, target, () => {
        if (isClosed && kind !== "close") throw systemError("EBADF", path);
        isClosed = kind === "close";
        return effect(target);
      });
  }

  #directory(process, path, folder) {
    const operate = this.#handle(process, path);
    const onFile = (kind, name, effect) => operate(kind, (at) => effect(this.#file(at), at), `${path}/${name}`);
    const create = (at) => {
      const to = basename(at);
      if (folder.visible.has(to)) this.#file(at).change({ size: 0 });
      else folder.change({ to, file: new File() });
      return this.#writable(process, at, this.#file(at));
    };
    return {
      path,
      list: () => operate("list", () => [...folder.visible.keys()]),
      sizeOf: (name) => onFile("sizeOf", name, (file) => file.visible.size),
      read: (name, position, length) =>
        onFile("read", name, (file) => Buffer.from(file.visible.bytes.subarray(position, position + length))),
      create: (name) => operate("create", create, `${path}/${name}`),
      open: (name) => onFile("open", name, (file, at) => this.#writable(process, at, file)),
      rename: (from, to) => onFile("rename", from, (file) => folder.change({ from, to, file })),
      remove: (from) => onFile("remove", from, () => folder.change({ from })),
      sync: () => operate("syncDirectory", this.#syncOf(folder)),
      freeBytes: () => operate("freeBytes", () => this.#freeBytes),
      close: () =>
        operate("close", () => {
          folder.isLocked = false;
        }),
    };
  }

  #writable(process, path, file) {
    const operate = this.#handle(process, path);
    return {
      writev(parts, position) {
        return this.write(Buffer.concat(parts), position);
      },
      write: (bytes, position) => {
        const writeUpTo = (count) => {
          const fits = Math.max(0, Math.min(count, file.visible.size + this.#freeBytes - position));
          if (fits > 0) file.change({ bytes: Buffer.from(bytes.subarray(0, fits)), position });
          return fits;
        };
        const writePart = () => writeUpTo(this.#random.below(bytes.length + 1));
        if (process === this.#process) this.#writesInFlight.add(writePart);
        return operate("write", () => {
          this.#writesInFlight.delete(writePart);
          if (writeUpTo(bytes.length) < bytes.length) throw systemError("ENOSPC", path);
        }).finally(() => this.#writesInFlight.delete(writePart));
      },
      truncate: (size) => operate("truncate", () => file.change({ size })),
      sync: () => operate("sync", this.#syncOf(file)),
      close: () => operate("close", () => {}),
    };
  }

  /** A sync covers only the changes that were complete when it was asked for. */
  #syncOf(target) {
    const covered = new Set(target.unsynced);
    return (path) => {
      if (this.#syncsToFail > 0) {
        this.#syncsToFail--;
        target.unsynced = target.unsynced.filter((change) => !(covered.has(change) && change.bytes));
        throw systemError("EIO", path);
      }
      while (covered.has(target.unsynced[0])) target.persist(target.unsynced.shift());
    };
  }
}
