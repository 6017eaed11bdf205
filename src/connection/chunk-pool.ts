const SMALL_BYTES = 4 * 1024;
const LARGE_BYTES = 64 * 1024;
const MAX_SPARE_BYTES = 4 * 1024 * 1024;

/** Lends outboxes their memory, so that an idle connection has none and a busy one makes no garbage. */
export class ChunkPool {
  readonly #spare = new Map<number, Buffer[]>([
    [SMALL_BYTES, []],
    [LARGE_BYTES, []],
  ]);

  /** A chunk of at least `neededBytes`. A small one is enough unless more is expected to follow. */
  take(neededBytes: number, expectsMore: boolean): Buffer {
    const sizeBytes = neededBytes <= SMALL_BYTES && !expectsMore ? SMALL_BYTES : Math.max(neededBytes, LARGE_BYTES);
    return this.#spare.get(sizeBytes)?.pop() ?? Buffer.allocUnsafeSlow(sizeBytes);
  }

  giveBack(chunk: Buffer): void {
    const spare = this.#spare.get(chunk.length);
    if (spare && spare.length * chunk.length < MAX_SPARE_BYTES) spare.push(chunk);
  }
}
