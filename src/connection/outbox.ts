import { type ChunkPool, LARGE_CHUNK_BYTES, SMALL_CHUNK_BYTES } from "../flow/chunk-pool.ts";
import { Gather } from "../flow/gather.ts";
import type { Clock } from "../platform/clock.ts";
import type { Socket } from "../platform/network.ts";

/** With this much unsent, a connection gets no more deliveries, and its messages stay in their queues. */
const FULL_BYTES = 256 * 1024;
const NO_CHUNK: Buffer = Buffer.alloc(0);

/** The frames on their way to one client. All that gathers in a turn of the event loop goes in one write. */
export class Outbox {
  /** The chunk that `reserve` has just made room in. */
  bytes: Buffer = NO_CHUNK;
  /** Not yet taken by the kernel. */
  pendingBytes = 0;
  sentBytes = 0;
  /** Set by every write, for heartbeats to look at and clear. */
  hasWritten = false;
  readonly #socket: Socket;
  readonly #pool: ChunkPool;
  readonly #drained: () => void;
  readonly #flushSoon: Gather;
  #chunks: Buffer[] = [];
  #filled: Buffer[] = [];
  #usedBytes = 0;
  #isWriting = false;
  #isEnding = false;

  /** `drained` is called when an outbox that was full has sent something. */
  constructor(socket: Socket, clock: Clock, pool: ChunkPool, drained: () => void) {
    this.#socket = socket;
    this.#pool = pool;
    this.#drained = drained;
    this.#flushSoon = Gather.untilLoopTurns(clock, () => this.#flush());
  }

  get roomBytes(): number {
    return FULL_BYTES - this.pendingBytes;
  }

  /** Makes room in `bytes` for `count` bytes, which the caller must fill, and answers where they start. */
  reserve(count: number): number {
    if (this.#usedBytes + count > this.bytes.length) {
      // A small one will do, until a second shows that much is coming.
      const chunkBytes = this.#usedBytes > 0 ? LARGE_CHUNK_BYTES : SMALL_CHUNK_BYTES;
      this.#finishChunk();
      this.bytes = this.#pool.take(Math.max(count, chunkBytes));
      this.#flushSoon.request();
    }
    this.pendingBytes += count;
    this.#usedBytes += count;
    return this.#usedBytes - count;
  }

  send(frame: Buffer): void {
    const at = this.reserve(frame.length);
    this.bytes.set(frame, at);
  }

  /** Sends what is waiting, and then the end of the stream. */
  end(): void {
    this.#isEnding = true;
    this.#flushSoon.request();
  }

  #finishChunk(): void {
    if (this.#usedBytes === 0) return;
    this.#chunks.push(this.bytes);
    this.#filled.push(this.bytes.subarray(0, this.#usedBytes));
    this.bytes = NO_CHUNK;
    this.#usedBytes = 0;
  }

  /** One write at a time, so that small frames for a slow client share chunks. */
  #flush(): void {
    if (this.#isWriting) return;
    this.#finishChunk();
    const [chunks, filled, sizeBytes] = [this.#chunks, this.#filled, this.pendingBytes];
    if (sizeBytes === 0) {
      if (this.#isEnding) this.#socket.end();
      return;
    }
    this.#chunks = [];
    this.#filled = [];
    this.#isWriting = true;
    this.hasWritten = true;
    this.#socket.write(filled, () => {
      const wasFull = this.roomBytes <= 0;
      for (const chunk of chunks) this.#pool.giveBack(chunk);
      this.pendingBytes -= sizeBytes;
      this.sentBytes += sizeBytes;
      this.#isWriting = false;
      if (this.pendingBytes > 0 || this.#isEnding) this.#flushSoon.request();
      if (wasFull) this.#drained();
    });
  }
}
