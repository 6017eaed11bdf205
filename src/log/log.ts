import { assert, broken } from "../platform/assert.ts";
import { ChunkPool } from "../platform/chunk-pool.ts";
import type { Clock } from "../platform/clock.ts";
import type { Directory } from "../platform/disk.ts";
import type { Random } from "../platform/random.ts";
import { sum } from "../primitives/sum.ts";
import { type Body, createBody, placeOf } from "./body.ts";
import { Cache, MAX_SHARING_BYTES } from "./cache.ts";
import type { Checkpoints } from "./checkpoints.ts";
import { CHECKSUM_BYTES, copySize, encodeManifest, encodeReference, NO_GROUP, RecordKind } from "./format.ts";
import { type LogPin, Pins } from "./pins.ts";
import type { Place } from "./place.ts";
import { ReadLimiter, readBodies } from "./reader.ts";
import type { DamagedFlushes } from "./recovery/damaged-flushes.ts";
import type { Recovery } from "./recovery/recovery.ts";
import { Segment } from "./segment.ts";
import { SharedBodies } from "./shared-bodies.ts";
import { OpenSegment } from "./write/flush.ts";
import { Writer, type WriterStats } from "./write/writer.ts";

const MAX_BACKLOG_BYTES = 32 * 1024 * 1024;
/** Work in the background appends no more while this much is unsynced. */
const BACKGROUND_BACKLOG_BYTES = 2 * 1024 * 1024;
/** A start checks the last segment record by record, and the open one's index is in memory. */
const MAX_SEGMENT_RECORDS = 32_768;
const NO_HEAD: Buffer = Buffer.alloc(0);

export interface LogOptions {
  readonly directory: Directory;
  readonly clock: Clock;
  readonly random: Random;
  readonly segmentBytes: number;
  readonly cacheBytes: number;
  /** Bounds the large reads that are under way. */
  readonly readBytes: number;
  /** A write, a sync or a read has failed, and the node must stop. */
  readonly failed: (error: Error) => void;
}

/** The node's one log. Every group appends to it, and it is the message store too. */
export class Log {
  /** The node's pool of buffers, which batches and outboxes use too. */
  readonly chunks: ChunkPool;
  readonly cache: Cache;
  readonly checkpoints: Checkpoints;
  readonly directory: Directory;
  readonly segmentBytes: number;
  readonly cacheBytes: number;
  readonly damagedFlushes: DamagedFlushes;
  readonly #random: Random;
  readonly #failed: (error: Error) => void;
  readonly #garbageListeners: (() => void)[] = [];
  readonly #writer: Writer;
  readonly #readLimiter: ReadLimiter;
  readonly #pins: Pins;
  readonly #segments: Map<number, Segment>;
  readonly #shared = new SharedBodies();
  readonly #reads = new Set<Promise<unknown>>();
  #open: OpenSegment;
  /** The size at which the open segment is full. Its manifest does not count, or many groups would leave no room. */
  #fullBytes = 0;
  #unsyncedSpills = 0;

  /** Always starts a new segment, so no file is appended to by two processes. */
  constructor(options: LogOptions, { segments, unsealed, replay, damagedFlushes }: Recovery) {
    this.directory = options.directory;
    this.segmentBytes = options.segmentBytes;
    this.cacheBytes = options.cacheBytes;
    this.#random = options.random;
    this.#failed = options.failed;
    this.damagedFlushes = damagedFlushes;
    this.chunks = new ChunkPool(options.cacheBytes);
    this.cache = new Cache(options.cacheBytes, this.chunks, (body) => this.spill(body));
    this.checkpoints = replay.checkpoints;
    this.#writer = new Writer(options, this.chunks, unsealed, {
      sealed: () => this.#reportGarbage(),
      failed: options.failed,
    });
    this.#readLimiter = new ReadLimiter(options.readBytes);
    this.#pins = new Pins(options.directory, options.failed);
    this.#segments = new Map(segments.map((segment) => [segment.number, segment]));
    this.#open = this.#openSegment((segments.at(-1)?.number ?? 0) + 1);
    this.#beginSegment();
  }

  get stats(): WriterStats {
    return this.#writer.stats;
  }

  /** How far the disk is behind. */
  get backlogBytes(): number {
    return this.#writer.backlogBytes;
  }

  /** Whether so much waits for the disk that nobody should add to it without waiting too. */
  get isFarBehind(): boolean {
    return this.#writer.backlogBytes > MAX_BACKLOG_BYTES;
  }

  /** Oldest first. The last one is being appended to. */
  get segments(): Segment[] {
    return [...this.#segments.values()];
  }

  /** Whether the cache is pushing bodies to the disk, so that whoever fills the cache must wait for the disk too. */
  get isSpilling(): boolean {
    return this.#unsyncedSpills > 0;
  }

  /** `listener` is called when a segment may have become worth compacting. */
  onGarbage(listener: () => void): void {
    this.#garbageListeners.push(listener);
  }

  /**
   * Puts `bytes` into the cache, and holds them. They reach the disk with an entry, or else when the cache needs room.
   */
  hold(group: number, bytes: Buffer): Body {
    const body = this.#shared.find(group, bytes, this.#cached);
    body.holderCount++;
    if (body.segment) body.segment.liveBytes += copySize(body.sizeBytes);
    return body;
  }

  /** Holds a body that a stored record names. If its segment has been deleted, the body is absent. */
  open({ segment, offset, sizeBytes }: Place): Body {
    const body = createBody(sizeBytes);
    body.segment = this.#segments.get(segment);
    body.offset = offset;
    if (body.segment) body.segment.liveBytes += copySize(sizeBytes);
    return body;
  }

  release(body: Body): void {
    if (body.holderCount <= 0) broken("a body is released once by each holder", placeOf(body));
    if (--body.holderCount === 0) this.cache.remove(body);
    if (body.segment) this.countLive(body.segment.number, -copySize(body.sizeBytes));
  }

  /**
   * Counts bytes of a segment as held, or with a negative amount as released. A page that is not in memory holds its
   * bodies this way.
   */
  countLive(number: number, bytes: number): void {
    const segment = this.#segments.get(number);
    if (!segment) return;
    segment.liveBytes += bytes;
    if (segment.liveBytes < 0) broken("no more of a segment is released than was held", { segment, bytes });
    if (segment.liveBytes === 0 && segment.isSealed) this.#reportGarbage();
  }

  /** Whether a body is on disk, which it may be although nobody holds it. */
  canRead({ segment }: Body): boolean {
    return segment !== undefined && this.#segments.has(segment.number);
  }

  /** A `body` must be on disk, or else still in the cache. */
  appendEntry(group: number, head: Buffer, body?: Body): void {
    assert(!body || body.segment || body.bytes, "an entry's body is in the cache or on disk");
    if (body?.segment) this.#append(RecordKind.reference, group, encodeReference(head, placeOf(body)));
    else this.#append(RecordKind.entry, group, head, body, body?.bytes);
    this.checkpoints.entryAdded(group, this.#open.segment.number);
  }

  /**
   * After this, a restart needs none of the group's earlier records but the bodies that it names. If it comes in several
   * pieces, they are written from where they lie, so they must never change.
   */
  appendCheckpoint(group: number, checkpoint: Buffer | Buffer[]): void {
    const pieces = [checkpoint].flat();
    const bytes = pieces.length === 1 ? pieces[0] : pieces;
    const body = createBody(sum(pieces, (piece) => piece.length));
    body.holderCount = 0;
    this.#append(RecordKind.checkpoint, group, NO_HEAD, body, bytes);
    this.checkpoints.checkpointAdded(group, placeOf(body));
  }

  /** Appends bytes without caching them, and holds them. */
  appendBody(kind: typeof RecordKind.copy | typeof RecordKind.page, group: number, bytes: Buffer): Body {
    const body = createBody(bytes.length);
    this.#append(kind, group, NO_HEAD, body, bytes);
    return body;
  }

  /** Gives a body that is only in the cache a place on disk. */
  spill(body: Body): void {
    if (body.segment || !body.bytes) return;
    this.#append(RecordKind.copy, NO_GROUP, NO_HEAD, body, body.bytes);
    this.#unsyncedSpills++;
    this.whenSynced(() => this.#unsyncedSpills--);
  }

  whenSynced(callback: () => void): void {
    this.#writer.whenSynced(callback);
  }

  synced(): Promise<void> {
    return new Promise((resolve) => this.whenSynced(resolve));
  }

  /** Resolves when the disk has room for more background work, whose appends stay in memory until they are synced. */
  async room(): Promise<void> {
    if (this.#writer.unsyncedBytes > BACKGROUND_BACKLOG_BYTES) await this.synced();
  }

  /** Calls back at the last moment at which an append still joins the next flush. */
  beforeNextFlush(callback: () => void): void {
    this.#writer.beforeNextFlush(callback);
  }

  /** Reads bodies from the disk, without caching them. They lie in `into` as far as that has room. */
  read(bodies: readonly Body[], into?: Buffer): Promise<Buffer[]> {
    return this.#reading(bodies, () => readBodies(this.directory, bodies, into));
  }

  /** Brings bodies into the cache. The first, if it is still held, is there when `loaded` is called. */
  load(bodies: readonly Body[], loaded: () => void): void {
    this.#reading(bodies, async () => {
      const chunk = this.#chunkFor(bodies);
      const found = await readBodies(this.directory, bodies, chunk);
      // Backwards, so that making room for the read-ahead cannot push out the body that is waited for.
      for (const body of bodies.toReversed()) {
        const bytes = found.pop() as Buffer;
        if (body.holderCount === 0 || body.bytes) continue;
        if (chunk) this.cache.adopt(body, bytes, chunk);
        else this.cache.put(body, bytes);
      }
      loaded();
    }).catch(this.#failed);
  }

  /** Like `read`, for bytes that are needed only during `use`. */
  borrow(bodies: readonly Body[], use: (found: readonly Buffer[]) => void): Promise<void> {
    return this.#reading(bodies, async () => {
      const chunk = this.#chunkFor(bodies);
      use(await readBodies(this.directory, bodies, chunk));
      if (chunk) this.chunks.giveBack(chunk);
    });
  }

  /** Ends the segment that is being appended to, so that it can be compacted. */
  roll(): void {
    this.#open = this.#openSegment(this.#open.segment.number + 1);
    this.#beginSegment();
  }

  /** Deletes segments, once all that was appended to replace them is durable and nobody reads them. */
  async remove(segments: readonly Segment[]): Promise<void> {
    for (const segment of segments) {
      assert(segment.liveBytes === 0, "a segment is removed only when nothing in it is held", segment);
      this.#segments.delete(segment.number);
    }
    this.#appendManifest();
    // The manifest is written twice, a sync apart. If damage takes the last flush, the manifest before it must not name
    // the deleted files.
    await this.synced();
    this.#appendManifest();
    await Promise.all([this.synced(), ...this.#reads]);
    for (const { number } of segments) await this.#pins.delete(number);
  }

  /** Keeps all that has been appended so far from being deleted. It can be read from the files after the next sync. */
  pin(): LogPin {
    this.#writer.endFlush();
    return this.#pins.add(this.segments);
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.synced(), this.#pins.close(), ...this.#reads]);
    // A restart cannot tell if the last segment has lost its end. So a new one is begun, whose manifest has the sizes
    // of all that have data.
    this.roll();
    await this.#writer.close();
  }

  #reportGarbage(): void {
    for (const listener of this.#garbageListeners) listener();
  }

  readonly #cached = (bytes: Buffer): Body => {
    const body = createBody(bytes.length);
    body.holderCount = 0;
    this.cache.put(body, bytes);
    return body;
  };

  /** A large body that is read by itself gets its memory from the pool. */
  #chunkFor([first, second]: readonly Body[]): Buffer | undefined {
    const isLarge = first && !second && first.sizeBytes > MAX_SHARING_BYTES;
    return isLarge ? this.chunks.take(CHECKSUM_BYTES + first.sizeBytes) : undefined;
  }

  /** Runs `read` once the bodies are on disk and there is room for them. Their segments stay until it is done. */
  #reading<T>(bodies: readonly Body[], read: () => Promise<T>): Promise<T> {
    const run = async (): Promise<T> => {
      while (bodies.some(({ segment, offset }) => segment && offset >= segment.syncedBytes)) await this.synced();
      return this.#readLimiter.withRoom(
        sum(bodies, (body) => body.sizeBytes),
        read,
      );
    };
    const running = run().finally(() => this.#reads.delete(running));
    this.#reads.add(running);
    return running;
  }

  #append(kind: RecordKind, group: number, head: Buffer, body?: Body, bytes?: Buffer | Buffer[]): void {
    const isFull = this.#open.segment.sizeBytes >= this.#fullBytes || this.#open.recordCount >= MAX_SEGMENT_RECORDS;
    if (isFull && kind !== RecordKind.manifest) this.roll();
    const { segment } = this.#open;
    const record = { kind, group, head, hasBody: body !== undefined, bodyBytes: body?.sizeBytes ?? 0 };
    const offset = this.#writer.flushFor(this.#open).add(record, bytes);
    this.checkpoints.recordAdded(head);
    if (!body) return;
    body.segment = segment;
    body.offset = offset;
    segment.liveBytes += body.holderCount * copySize(body.sizeBytes);
  }

  #beginSegment(): void {
    this.#fullBytes = this.segmentBytes + this.#appendManifest();
    this.checkpoints.segmentAdded();
  }

  /** Returns its size. */
  #appendManifest(): number {
    const { groups, firstReplayedSegment } = this.checkpoints;
    const manifest = encodeManifest({
      earlier: this.segments.slice(0, -1),
      firstReplayedSegment: Math.min(firstReplayedSegment, this.#open.segment.number),
      checkpoints: Array.from(groups, ([group, { checkpoint }]) => ({ group, place: checkpoint })),
    });
    this.#append(RecordKind.manifest, NO_GROUP, manifest);
    return manifest.length;
  }

  #openSegment(number: number): OpenSegment {
    const segment = new Segment(number);
    this.#segments.set(number, segment);
    return new OpenSegment(segment, this.#random.below(2 ** 32));
  }
}
