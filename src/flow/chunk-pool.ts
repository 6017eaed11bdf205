export const SMALL_CHUNK_BYTES = 4 * 1024;
export const LARGE_CHUNK_BYTES = 64 * 1024;
/** Of each size. */
const MAX_SPARE_BYTES = 4 * 1024 * 1024;

/**
 * Lends memory for the short time that bytes are on their way, so that a busy node makes no garbage: V8 answers every
 * 64 MiB of new Buffers with a full collection.
 */
export class ChunkPool {
  /** By size, each a power of two. */
  readonly #spare = new Map<number, Buffer[]>();

  constructor() {
    for (let bytes = SMALL_CHUNK_BYTES; bytes <= LARGE_CHUNK_BYTES; bytes *= 2) this.#spare.set(bytes, []);
  }

  /** A chunk of at least `neededBytes`, and less than twice that. */
  take(neededBytes: number): Buffer {
    if (neededBytes <= SMALL_CHUNK_BYTES / 2 || neededBytes > LARGE_CHUNK_BYTES) return Buffer.allocUnsafe(neededBytes);
    const sizeBytes = 1 << (32 - Math.clz32(neededBytes - 1));
    return this.#spare.get(sizeBytes)?.pop() ?? Buffer.allocUnsafeSlow(sizeBytes);
  }

  /** Nothing may refer to it any more. */
  giveBack(chunk: Buffer): void {
    const spare = this.#spare.get(chunk.length);
    if (spare && spare.length * chunk.length < MAX_SPARE_BYTES) spare.push(chunk);
  }
}
