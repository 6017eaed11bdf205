import { assert } from "./assert.ts";

const MIN_CHUNK_BYTES = 512;
export const SMALL_CHUNK_BYTES = 4 * 1024;
export const LARGE_CHUNK_BYTES = 64 * 1024;
/** Above `LARGE_CHUNK_BYTES`, so many sizes lie between one power of two and the next. */
const SIZES_PER_DOUBLING_LOG2 = 4;

/** A message passes through about this many. If the huge ones were not kept, they would be garbage for longer. */
const MIN_SPARE_CHUNKS = 6;

/** Anything smaller is copied, which costs less than counting its holders, and keeps no larger chunk alive. */
export const SHARED_ABOVE_BYTES = 256 * 1024;

interface Loan {
  readonly chunk: Buffer;
  /** Above 0. */
  holderCount: number;
}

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
  /** The large chunks that are lent, by their memory. */
  readonly #loans = new WeakMap<ArrayBufferLike, Loan>();
  readonly #shelves = new Map<number, Shelf>();

  constructor(maxSpareBytes: number) {
    this.#maxSpareBytes = maxSpareBytes;
  }

  /** A chunk of at least `neededBytes`. A small one is a power of two, and a large one at most a sixteenth more. */
  take(neededBytes: number): Buffer {
    const sizeBytes = chunkSizeFor(Math.max(neededBytes, MIN_CHUNK_BYTES));
    const chunk = this.#takeSpare(sizeBytes) ?? Buffer.allocUnsafeSlow(sizeBytes);
    if (sizeBytes > SHARED_ABOVE_BYTES) this.#loans.set(chunk.buffer, { chunk, holderCount: 1 });
    return chunk;
  }

  /**
   * Lets the caller keep large `bytes` without a copy, if they lie in a chunk that is lent. It then returns that chunk,
   * which the caller must give back too. No holder may change bytes that another has been given.
   */
  share(bytes: Buffer): Buffer | undefined {
    const loan = bytes.length > SHARED_ABOVE_BYTES ? this.#loans.get(bytes.buffer) : undefined;
    if (loan) loan.holderCount++;
    return loan?.chunk;
  }

  /** For what `take` or `share` returned. The caller may not refer to it any more. */
  giveBack(chunk: Buffer): void {
    const { length } = chunk;
    if (length > SHARED_ABOVE_BYTES) {
      const loan = this.#loans.get(chunk.buffer);
      assert(loan, "a chunk is given back once by each holder", { length });
      if (--loan.holderCount > 0) return;
      this.#loans.delete(chunk.buffer);
    }
    const maxSpareBytes = Math.max(this.#maxSpareBytes, MIN_SPARE_CHUNKS * length);
    if (this.spareBytes + length > maxSpareBytes) return;
    const shelf = this.#shelves.get(length);
    if (shelf) shelf.chunks.push(chunk);
    else this.#shelves.set(length, { chunks: [chunk], unusedCount: 0 });
    this.spareBytes += length;
  }

  /** Gives back the chunk that large `bytes` lie in, for a holder that has only those. Any other bytes are ignored. */
  giveBackAround(bytes: Buffer): void {
    const loan = bytes.length > SHARED_ABOVE_BYTES ? this.#loans.get(bytes.buffer) : undefined;
    if (loan) this.giveBack(loan.chunk);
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

  #takeSpare(sizeBytes: number): Buffer | undefined {
    const shelf = this.#shelves.get(sizeBytes);
    const chunk = shelf?.chunks.pop();
    if (!shelf || !chunk) return undefined;
    shelf.unusedCount = Math.min(shelf.unusedCount, shelf.chunks.length);
    this.spareBytes -= sizeBytes;
    return chunk;
  }
}

function chunkSizeFor(neededBytes: number): number {
  const doublings = 32 - Math.clz32(neededBytes - 1);
  if (neededBytes <= LARGE_CHUNK_BYTES) return 1 << doublings;
  const stepBytes = 1 << (doublings - 1 - SIZES_PER_DOUBLING_LOG2);
  return Math.ceil(neededBytes / stepBytes) * stepBytes;
}
