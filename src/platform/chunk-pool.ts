const MIN_CHUNK_BYTES = 512;
export const SMALL_CHUNK_BYTES = 4 * 1024;
export const LARGE_CHUNK_BYTES = 64 * 1024;
/** Above `LARGE_CHUNK_BYTES`, so many sizes lie between one power of two and the next. */
const SIZES_PER_DOUBLING_LOG2 = 4;

/** A message passes through about this many. If the huge ones were not kept, they would be garbage for longer. */
const MIN_SPARE_CHUNKS = 6;

/** The spare chunks of one size. The last is the one that was given back most recently. */
interface Shelf {
  readonly chunks: Buffer[];
  /** How many have lain here since the last `trim`. */
  unusedCount: number;
}

/**
 * Lends memory for the short time that bytes are on their way, so that a busy node makes no garbage: V8 answers every
 * 64 MiB of new Buffers with a full collection, and the kernel has to clear each of their pages.
 */
export class ChunkPool {
  spareBytes = 0;
  readonly #maxSpareBytes: number;
  readonly #shelves = new Map<number, Shelf>();

  constructor(maxSpareBytes: number) {
    this.#maxSpareBytes = maxSpareBytes;
  }

  /** A chunk of at least `neededBytes`. A small one is a power of two, and a large one at most a sixteenth more. */
  take(neededBytes: number): Buffer {
    const sizeBytes = chunkSizeFor(Math.max(neededBytes, MIN_CHUNK_BYTES));
    const shelf = this.#shelves.get(sizeBytes);
    const chunk = shelf?.chunks.pop();
    if (!shelf || !chunk) return Buffer.allocUnsafeSlow(sizeBytes);
    shelf.unusedCount = Math.min(shelf.unusedCount, shelf.chunks.length);
    this.spareBytes -= sizeBytes;
    return chunk;
  }

  /** For what `take` returned. Nothing may refer to it any more. */
  giveBack(chunk: Buffer): void {
    const { length } = chunk;
    const maxSpareBytes = Math.max(this.#maxSpareBytes, MIN_SPARE_CHUNKS * length);
    if (this.spareBytes + length > maxSpareBytes) return;
    const shelf = this.#shelves.get(length);
    if (shelf) shelf.chunks.push(chunk);
    else this.#shelves.set(length, { chunks: [chunk], unusedCount: 0 });
    this.spareBytes += length;
  }

  /** A chunk of at least `neededBytes`, with the first `keptBytes` of one that is given back. */
  enlarge(chunk: Buffer, keptBytes: number, neededBytes: number): Buffer {
    const larger = this.take(neededBytes);
    chunk.copy(larger, 0, 0, keptBytes);
    this.giveBack(chunk);
    return larger;
  }

  /** Lets go of the chunks that nobody has wanted since the last call. */
  trim(): void {
    for (const [sizeBytes, shelf] of this.#shelves) {
      this.spareBytes -= sizeBytes * shelf.chunks.splice(0, shelf.unusedCount).length;
      shelf.unusedCount = shelf.chunks.length;
    }
  }

  clear(): void {
    this.#shelves.clear();
    this.spareBytes = 0;
  }
}

function chunkSizeFor(neededBytes: number): number {
  const doublings = 32 - Math.clz32(neededBytes - 1);
  if (neededBytes <= LARGE_CHUNK_BYTES) return 1 << doublings;
  const stepBytes = 1 << (doublings - 1 - SIZES_PER_DOUBLING_LOG2);
  return Math.ceil(neededBytes / stepBytes) * stepBytes;
}
