import { assert } from "../platform/assert.ts";
import type { Clock } from "../platform/clock.ts";
import type { Directory } from "../platform/disk.ts";
import type { Random } from "../platform/random.ts";
import { type Body, createBody } from "./body.ts";
import { Cache } from "./cache.ts";
import type { DamagedFlushes } from "./damaged-flushes.ts";
import { OpenSegment } from "./flush.ts";
import { copySize, encodeManifest, RecordKind } from "./format.ts";
import { readBodies } from "./reader.ts";
import type { Recovery } from "./recovery.ts";
import { indexFile, Segment, segmentFile } from "./segment.ts";
import { Writer, type WriterStats } from "./writer.ts";

const MAX_BACKLOG_BYTES = 32 * 1024 * 1024;
const NO_GROUP = 0;
const NO_HEAD: Buffer = Buffer.alloc(0);

export interface LogOptions {
  readonly directory: Directory;
  readonly clock: Clock;
  readonly random: Random;
  readonly segmentBytes: number;
  readonly cacheBytes: number;
  /** A write, a sync or a read has failed, and the node must stop. */
  readonly failed: (error: Error) => void;
}

/** The node's one log. Every group appends to it, and it is the message store too. */
export class Log {
  readonly cache: Cache;
  readonly options: LogOptions;
  readonly damagedFlushes: DamagedFlushes;
  /** Called when a segment may have become worth compacting. */
  onGarbage: () => void = () => {};
  readonly #writer: Writer;
  readonly #segments: Set<Segment>;
  readonly #reads = new Set<Promise<unknown>>();
  #open: OpenSegment;
  #nextBodyId: number;
  #unsyncedSpills = 0;

  /** Always starts a new segment, so no file is appended to by two processes. */
  constructor(options: LogOptions, { segments, unsealed, replay, damagedFlushes }: Recovery) {
    this.options = options;
    this.damagedFlushes = damagedFlushes;
    this.cache = new Cache(options.cacheBytes, (body, bytes) => this.#spill(body, bytes));
    this.#writer = new Writer(options.directory, options.clock, unsealed, {
      sealed: () => this.onGarbage(),
      failed: options.failed,
    });
    this.#segments = new Set(segments);
    this.#nextBodyId = replay.nextBodyId;
    this.#open = this.#openSegment((segments.at(-1)?.number ?? 0) + 1);
    this.#appendManifest();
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
    return [...this.#segments];
  }

  /** Whether the cache is pushing bodies to the disk, so that whoever fills the cache must wait for the disk too. */
  get isSpilling(): boolean {
    return this.#unsyncedSpills > 0;
  }

  /** Copies `bytes` into the cache. They reach the disk with an entry, or else when the cache needs room. */
  hold(bytes: Buffer): Body {
    const body = createBody(this.#nextBodyId++, bytes.length);
    body.isLive = true;
    this.cache.put(body, bytes);
    return body;
  }

  /** Claims a body that recovery found. */
  retain(body: Body): void {
    if (body.isLive) return;
    body.isLive = true;
    this.#countIn(body);
  }

  /** Says that nobody needs the body any more. It can be read until its segment goes. */
  release(body: Body): void {
    if (!body.isLive) return;
    body.isLive = false;
    this.cache.remove(body);
    this.#countOut(body);
  }

  /** A `body` must come straight from `hold`, before anything else has entered the cache. */
  appendEntry(group: number, head: Buffer, body?: Body): void {
    assert(!body?.id || body.bytes, "an entry's body is in the cache");
    this.#append(RecordKind.entry, group, head, body, body?.bytes).groups.add(group);
  }

  /** Answers the segment that it went to. */
  appendSnapshot(group: number, bytes: Buffer): Segment {
    const segment = this.#append(
      RecordKind.snapshot,
      group,
      NO_HEAD,
      createBody(this.#nextBodyId++, bytes.length),
      bytes,
    );
    segment.groups.add(group);
    return segment;
  }

  /** Gives a body a new place, at the end of the log. */
  appendCopy(body: Body, bytes: Buffer): void {
    this.#append(RecordKind.copy, NO_GROUP, NO_HEAD, body, bytes);
  }

  whenSynced(callback: () => void): void {
    this.#writer.whenSynced(callback);
  }

  synced(): Promise<void> {
    return new Promise((resolve) => this.whenSynced(resolve));
  }

  /** Reads bodies from the disk, past the cache. */
  read(bodies: readonly Body[]): Promise<Buffer[]> {
    const read = this.#read(bodies).finally(() => this.#reads.delete(read));
    this.#reads.add(read);
    return read;
  }

  /** Brings bodies into the cache. The first, if it is still live, is there when `loaded` is called. */
  load(bodies: readonly Body[], loaded: () => void): void {
    this.read(bodies)
      .then((found) => {
        // Backwards, so that making room for the read-ahead cannot push out the body that is waited for.
        for (const body of bodies.toReversed()) {
          const bytes = found.pop();
          if (bytes && body.isLive && !body.bytes) this.cache.put(body, bytes);
        }
        loaded();
      })
      .catch(this.options.failed);
  }

  /** Ends the segment that is being appended to, so that it can be compacted. */
  roll(): void {
    this.#open = this.#openSegment(this.#open.segment.number + 1);
    this.#appendManifest();
  }

  /** Deletes segments, once all that was appended to replace them is durable and nobody reads them. */
  async remove(segments: readonly Segment[]): Promise<void> {
    for (const segment of segments) this.#segments.delete(segment);
    this.#appendManifest();
    // Damage can cost the last flush, so the log must do without these segments one flush earlier.
    await this.synced();
    this.#appendManifest();
    await Promise.all([this.synced(), ...this.#reads]);
    for (const { number } of segments) {
      await this.options.directory.remove(indexFile(number));
      await this.options.directory.remove(segmentFile(number));
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.synced(), ...this.#reads]);
    // The end of the last segment can be lost unnoticed, so that one is made to hold only the sizes of the others.
    this.roll();
    await this.#writer.close();
  }

  async #read(bodies: readonly Body[]): Promise<Buffer[]> {
    while (bodies.some(({ segment, offset }) => segment && offset >= segment.syncedBytes)) await this.synced();
    return readBodies(this.options.directory, bodies);
  }

  #append(kind: RecordKind, group: number, head: Buffer, body?: Body, bytes?: Buffer): Segment {
    if (this.#open.segment.sizeBytes >= this.options.segmentBytes && kind !== RecordKind.manifest) this.roll();
    const { segment } = this.#open;
    const record = { kind, group, head, bodyId: body?.id ?? 0, bodyBytes: body?.sizeBytes ?? 0 };
    const offset = this.#writer.flushFor(this.#open).add(record, bytes);
    if (body?.isLive) {
      this.#countOut(body);
      body.segment = segment;
      body.offset = offset;
      this.#countIn(body);
    }
    return segment;
  }

  #appendManifest(): void {
    const earlier = this.segments.slice(0, -1);
    this.#append(RecordKind.manifest, NO_GROUP, encodeManifest({ nextBodyId: this.#nextBodyId, earlier }));
  }

  #openSegment(number: number): OpenSegment {
    const segment = new Segment(number);
    this.#segments.add(segment);
    return new OpenSegment(segment, this.options.random.below(2 ** 32));
  }

  #spill(body: Body, bytes: Buffer): void {
    this.appendCopy(body, bytes);
    this.#unsyncedSpills++;
    this.whenSynced(() => this.#unsyncedSpills--);
  }

  #countIn(body: Body): void {
    if (!body.segment) return;
    body.segment.liveBytes += copySize(body.sizeBytes);
    body.segment.bodies.push(body);
  }

  #countOut({ segment, sizeBytes }: Body): void {
    if (!segment) return;
    segment.liveBytes -= copySize(sizeBytes);
    if (segment.liveBytes === 0 && segment.isSealed) this.onGarbage();
  }
}
