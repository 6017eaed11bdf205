import type { FairPool } from "../flow/pools/fair-pool.ts";
import { forSize, LARGE_BYTES, type Pools } from "../flow/pools/pools.ts";
import { type ChunkPool, LARGE_CHUNK_BYTES, SMALL_CHUNK_BYTES } from "../platform/chunk-pool.ts";
import type { Socket } from "../platform/network/network.ts";
import { Coalescer } from "../primitives/coalescer.ts";
import type { ActionBatch } from "../primitives/scheduling/action-batch.ts";

/** With this much unsent, a connection gets no more deliveries, and its messages stay in their queues. */
const FULL_BYTES = 256 * 1024;
/** In place of `FULL_BYTES` and `LARGE_BYTES` while the outboxes of the node have filled their pool. */
const OWN_BYTES = 8 * 1024;
const NO_CHUNK: Buffer = Buffer.alloc(0);

/** A chunk that is not counted in the pool of the outboxes. */
interface Charge {
  readonly pool: FairPool;
  readonly owner: object;
  readonly bytes: number;
}

/** What goes to the socket in one write. */
class Write {
  readonly chunks: Buffer[] = [];
  readonly filled: Buffer[] = [];
  /** Of the pool of the outboxes. */
  pooledBytes = 0;
  charges: Charge[] | undefined;
}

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
  readonly #chunks: ChunkPool;
  readonly #pools: Pools;
  readonly #roomGained: () => void;
  readonly #flushSoon: Coalescer;
  readonly #flushFirst: Coalescer = Coalescer.untilTurnEnds(() => this.#flush());
  #gathering = new Write();
  #writing: Write | undefined;
  #writingMs = 0;
  #usedBytes = 0;
  #isAwaited = false;
  #isEnding = false;

  /** `roomGained` is called when it is worth asking again for room that was refused. */
  constructor(socket: Socket, writes: ActionBatch, chunks: ChunkPool, pools: Pools, roomGained: () => void) {
    this.#socket = socket;
    this.#chunks = chunks;
    this.#pools = pools;
    this.#roomGained = roomGained;
    this.#flushSoon = Coalescer.untilLoopTurns(writes, () => this.#flush());
  }

  get isFull(): boolean {
    return this.#roomBytes <= 0;
  }

  /** The largest body that needs no room of its own. */
  get maxSmallBytes(): number {
    return this.#pools.outboxes.isFull ? OWN_BYTES : LARGE_BYTES;
  }

  /** How many more deliveries with bodies of this size it takes from `source`, such as a queue. */
  room(bodyBytes: number, source: object): number {
    const roomBytes = this.#roomBytes;
    if (roomBytes <= 0) {
      this.#isAwaited = true;
      return 0;
    }
    const isSmall = bodyBytes <= this.maxSmallBytes;
    if (!isSmall && !forSize(this.#pools.leaving, bodyBytes).request(source, bodyBytes, this.#roomGained)) return 0;
    return Math.ceil(roomBytes / bodyBytes);
  }

  /** A direct reply has no queue to wait in. Without room of its `own`, it may still use the pool for `unread` data. */
  roomForReply(bodyBytes: number, source: object): "own" | "unread" | "none" {
    if (this.room(bodyBytes || 1, source) > 0) return "own";
    return this.#pools.unread.admits(this) ? "unread" : "none";
  }

  /** Whether the client may ask for more that it would have to read: it has left less than its share unread. */
  admitsRequests(maxPendingBytes: number): boolean {
    if (this.pendingBytes <= 2 * OWN_BYTES) return true;
    const { unread } = this.#pools;
    if (this.pendingBytes <= maxPendingBytes && (unread.admits(this) || unread.bytesOf(this) <= OWN_BYTES)) return true;
    this.#isAwaited = true;
    return false;
  }

  /** Lets time pass. Returns how long the client has not read what others now wait for the room of, or else 0. */
  obstructedMs(elapsedMs: number): number {
    if (!this.#writing) return 0;
    this.#writingMs += elapsedMs;
    const isContended = ({ charges }: Write): boolean => charges?.some(({ pool }) => pool.isContended) ?? false;
    return isContended(this.#writing) || isContended(this.#gathering) ? this.#writingMs : 0;
  }

  /**
   * Makes room in `bytes` for `count` bytes, which the caller must fill, and returns where they start. A delivery
   * names the `source` and the `bodyBytes` that it asked `room` for.
   */
  reserve(count: number, source?: object, bodyBytes: number = count): number {
    if (this.#usedBytes + count > this.bytes.length) this.#beginChunk(count, source, bodyBytes);
    this.pendingBytes += count;
    this.#usedBytes += count;
    return this.#usedBytes - count;
  }

  /** For a frame that the client is waiting for, such as a reply. It does not wait for other sockets to be read. */
  send(frame: Buffer): void {
    const at = this.reserve(frame.length);
    this.bytes.set(frame, at);
    this.#flushFirst.request();
  }

  /** Sends what is waiting, and then the end of the stream. */
  end(): void {
    this.#isEnding = true;
    this.#flushSoon.request();
  }

  get #roomBytes(): number {
    return (this.#pools.outboxes.isFull ? OWN_BYTES : FULL_BYTES) - this.pendingBytes;
  }

  #beginChunk(count: number, source: object | undefined, bodyBytes: number): void {
    const { outboxes, leaving, unread } = this.#pools;
    // A small one will do, until a second shows that much is coming.
    const chunkBytes = this.#usedBytes > 0 && !outboxes.isFull ? LARGE_CHUNK_BYTES : SMALL_CHUNK_BYTES;
    const isSmall = bodyBytes <= this.maxSmallBytes;
    this.#finishChunk();
    this.bytes = this.#chunks.take(Math.max(count, chunkBytes));
    this.#flushSoon.request();
    const bytes = this.bytes.length;
    if (isSmall && !this.isFull) {
      this.#gathering.pooledBytes += bytes;
      outboxes.add(bytes);
      return;
    }
    const charge =
      source && !isSmall
        ? { pool: forSize(leaving, bodyBytes), owner: source, bytes }
        : { pool: unread, owner: this, bytes };
    charge.pool.take(charge.owner, bytes);
    this.#gathering.charges ??= [];
    this.#gathering.charges.push(charge);
  }

  #finishChunk(): void {
    if (this.#usedBytes === 0) return;
    this.#gathering.chunks.push(this.bytes);
    this.#gathering.filled.push(this.bytes.subarray(0, this.#usedBytes));
    this.bytes = NO_CHUNK;
    this.#usedBytes = 0;
  }

  /** One write at a time, so that small frames for a slow client share chunks. */
  #flush(): void {
    if (this.#writing) return;
    this.#finishChunk();
    const [write, sizeBytes] = [this.#gathering, this.pendingBytes];
    if (sizeBytes === 0) {
      if (this.#isEnding) this.#socket.end();
      return;
    }
    this.#gathering = new Write();
    this.#writing = write;
    this.#writingMs = 0;
    this.hasWritten = true;
    this.#socket.write(write.filled, () => this.#written(write, sizeBytes));
  }

  #written({ chunks, pooledBytes, charges }: Write, sizeBytes: number): void {
    for (const chunk of chunks) this.#chunks.giveBack(chunk);
    this.pendingBytes -= sizeBytes;
    this.sentBytes += sizeBytes;
    this.#writing = undefined;
    this.#pools.outboxes.add(-pooledBytes);
    if (charges) for (const { pool, owner, bytes } of charges) pool.release(owner, bytes);
    if (this.pendingBytes > 0 || this.#isEnding) this.#flushSoon.request();
    if (!this.#isAwaited) return;
    this.#isAwaited = false;
    this.#roomGained();
  }
}
