import { type Body, isAbsent } from "../../log/body.ts";
import { CHECKSUM_BYTES } from "../../log/format.ts";
import type { Log } from "../../log/log.ts";
import type { IdSet } from "../../primitives/ids/id-set.ts";
import { sum } from "../../primitives/sum.ts";
import { MessageView } from "../message/layout.ts";
import type { Batch } from "./batch.ts";
import type { Level } from "./level.ts";
import type { Page } from "./page.ts";
import { firstIdOf } from "./priorities.ts";

/** The bodies that a scan has in memory at once. A larger batch is read by itself. */
const CHUNK_BYTES = 512 * 1024;
/** Chunks are read into memory from the pool, since new Buffers would cause full garbage collections, which stall everyone. */
const MIN_SCRATCH_BYTES = 2 * CHUNK_BYTES;
/** One read also covers the gaps between its batches, so tiny ones must not be too many. */
const CHUNK_BATCHES = 256;
/** A confirm takes several turns of the event loop, and a scan delays each of them by this much. */
const SLICE_MS = 0.25;
const MESSAGES_PER_CLOCK_CHECK = 32;

export interface ScanVisitor {
  /** Once this is true, the scan visits no more messages and starts no more reads. */
  isDone(): boolean;
  /** Whether the batch's body is worth reading. Its messages count as scanned either way. */
  mayMatch(batch: Batch): boolean;
  /** The view and its bytes are valid only during the call. If it returns a promise, the scan waits for that. */
  visit(id: number, message: MessageView, batch: Batch): Promise<void> | undefined;
}

/**
 * Walks through a queue's messages while the queue goes on, in slices and in bounded memory. It reads bodies past the
 * cache and evicts each page that it had to load, so it pushes out nothing that consumers need.
 */
export class QueueScan {
  /** The live messages that it has passed. */
  scannedCount = 0;
  readonly #remaining: IdSet;
  readonly #visitor: ScanVisitor;
  readonly #view = new MessageView();
  #sliceEndMs = 0;
  #untilClockCheck = 0;

  /** It visits the live messages among `remaining`, and deletes from that set the ids that it has passed. */
  constructor(remaining: IdSet, visitor: ScanVisitor) {
    this.#remaining = remaining;
    this.#visitor = visitor;
  }

  /** `levels` are all that the queue has, in the order in which to walk them. */
  async run(levels: readonly Level[]): Promise<void> {
    for (const level of levels) {
      const firstId = firstIdOf(level.number);
      for (let page = this.#nextPage(level); page; page = this.#nextPage(level)) {
        if (this.#visitor.isDone()) return;
        const wasInMemory = page.batches !== undefined;
        const nextId = await this.#walkPage(level, page);
        this.#remaining.deleteRange(firstId, nextId);
        if (!wasInMemory) page.evict();
      }
    }
    this.#remaining.takeAll();
  }

  /** The page with the level's lowest message that is both live and still to be visited. */
  #nextPage(level: Level): Page | undefined {
    const [firstId, endId] = [firstIdOf(level.number), firstIdOf(level.number + 1)];
    for (let id = this.#remaining.lowestFrom(firstId); id !== undefined && id < endId; ) {
      const liveId = level.ids.lowestFrom(id);
      this.#remaining.deleteRange(firstId, liveId ?? endId);
      if (liveId === id) return level.pageFrom(id);
      id = this.#remaining.lowestFrom(firstId);
    }
    return undefined;
  }

  /** Returns the id at which to go on. */
  #walkPage(level: Level, page: Page): Promise<number> {
    const { endId } = page;
    const { log } = level.cache;
    return page.use(async (batches) => {
      const wanted = batches.filter((batch) => batch.firstId < endId && this.#isWanted(batch));
      for (let at = 0; at < wanted.length; ) {
        if (this.#visitor.isDone()) return (wanted[at] as Batch).firstId;
        const chunk = wanted.slice(at, endOfChunk(wanted, at));
        const readable = chunk.filter((batch) => hasBody(batch) && this.#visitor.mayMatch(batch));
        const neededBytes = sum(readable, ({ body }) => CHECKSUM_BYTES + body.sizeBytes);
        const scratch = log.chunks.take(Math.max(neededBytes, MIN_SCRATCH_BYTES));
        const stoppedAtId = await this.#walkChunk(level, chunk, await readPastCache(log, readable, scratch));
        log.chunks.giveBack(scratch);
        if (stoppedAtId !== undefined) return stoppedAtId;
        at += chunk.length;
      }
      return endId;
    });
  }

  /** Returns the id at which the visitor was done, if that was before the chunk's end. */
  async #walkChunk(level: Level, chunk: readonly Batch[], bodies: Map<Batch, Buffer>): Promise<number | undefined> {
    const { clock } = level.cache;
    for (const batch of chunk) {
      const bytes = bodies.get(batch);
      for (let id = batch.firstId, at = 0; id < batch.endId; id++) {
        if (--this.#untilClockCheck < 0) {
          this.#untilClockCheck = MESSAGES_PER_CLOCK_CHECK;
          if (clock.nowMs() >= this.#sliceEndMs) {
            await new Promise<void>((resolve) => clock.soon(resolve));
            this.#sliceEndMs = clock.nowMs() + SLICE_MS;
          }
        }
        if (this.#visitor.isDone()) return id;
        if (bytes) at = this.#view.moveTo(bytes, at).end;
        if (!this.#remaining.has(id) || !level.ids.has(id)) continue;
        this.scannedCount++;
        const waiting = bytes && this.#visitor.visit(id, this.#view, batch);
        if (waiting) await waiting;
      }
    }
    return undefined;
  }

  #isWanted({ firstId, endId, liveCount }: Batch): boolean {
    return liveCount > 0 && (this.#remaining.lowestFrom(firstId) ?? endId) < endId;
  }
}

/** A batch that has lost all its messages has let go of its body. */
function hasBody({ liveCount, body }: Batch): boolean {
  return liveCount > 0 && !isAbsent(body);
}

function endOfChunk(batches: readonly Batch[], from: number): number {
  const limit = Math.min(batches.length, from + CHUNK_BATCHES);
  let to = from;
  for (let bytes = 0; to < limit && bytes < CHUNK_BYTES; to++) bytes += (batches[to] as Batch).body.sizeBytes;
  return to;
}

/** A cached body is copied, since the cache may reuse its memory after this turn. */
async function readPastCache(log: Log, batches: readonly Batch[], scratch: Buffer): Promise<Map<Batch, Buffer>> {
  const found = new Map<Batch, Buffer>();
  const onDisk = new Map<Batch, Body>();
  let usedBytes = 0;
  for (const batch of batches) {
    const { bytes } = batch.body;
    if (bytes) found.set(batch, scratch.subarray(usedBytes, usedBytes + bytes.copy(scratch, usedBytes)));
    else onDisk.set(batch, batch.body);
    usedBytes += bytes?.length ?? 0;
  }
  const read = onDisk.size > 0 ? await log.read([...onDisk.values()], scratch.subarray(usedBytes)) : [];
  for (const [i, batch] of [...onDisk.keys()].entries()) found.set(batch, read[i] as Buffer);
  return found;
}
