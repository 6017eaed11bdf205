// Finds an intact body for each message that a queue should have, a page at a time.
import { decodeEntry } from "../groups/host/group-records.ts";
import type { Body } from "../log/body.ts";
import { copySize, RecordKind } from "../log/format.ts";
import { bodyPlaceOf, entryIn } from "../log/recovery/replay.ts";
import type { IndexedRecord } from "../log/segment-index.ts";
import { IdSet } from "../primitives/ids/id-set.ts";
import type { RangeMap } from "../primitives/ids/range-map.ts";
import type { StoredBatch } from "../queue/state/batch.ts";
import { decodeQueueCommand } from "../queue/state/commands.ts";
import { type CheckpointedPage, decodePage } from "../queue/state/page.ts";
import type { Sections } from "../queue/state/sections.ts";
import type { GroupHistory } from "./histories.ts";
import type { OldLog } from "./old-log.ts";
import { type FoundBatch, QueueContents } from "./queue-contents.ts";

export interface SalvagedQueue {
  /** The messages that are kept. `returns` and `awaitingDeadLetter` have only ids that are in here. */
  readonly ids: IdSet;
  readonly returns: RangeMap;
  readonly awaitingDeadLetter: RangeMap;
  readonly sections: Sections;
  /** Their batches, a few at a time and in the order of their ids. All bodies are intact. */
  batches(): AsyncIterable<readonly FoundBatch[]>;
  readonly keptCount: number;
  /** How many messages are lost because their bodies are damaged or gone. */
  readonly lostCount: number;
  /**
   * How many messages no record gives a place for. They may be in the queue `unclaimed`, or acknowledged, or transient.
   */
  readonly unaccountedCount: number;
}

/**
 * Finds the bodies of one queue's messages. Call `check`, then `offer` for as long as `lacksBatches`, and then
 * `finish`.
 */
export class QueueSalvager {
  readonly group: number;
  /** By segment, how many bytes of bodies its damaged pages listed there that no other record has accounted for yet. */
  readonly missingBytes = new Map<number, number>();
  /**
   * Whether it lacks a page or a body whose segment compaction has removed. A copy may then exist in a later segment.
   */
  mayHaveMovedBatches = false;
  readonly #log: OldLog;
  readonly #contents: QueueContents;
  /** The ids of all batches whose place is known, with those of their messages that have left the queue. */
  readonly #placed = new IdSet();
  /** The batches that are kept although no page lists them. */
  readonly #unlisted: FoundBatch[] = [];
  #keptCount = 0;
  #lostCount = 0;

  constructor(log: OldLog, group: number, history: GroupHistory | undefined) {
    this.group = group;
    this.#log = log;
    this.#contents = new QueueContents(history);
  }

  get lacksBatches(): boolean {
    return this.#keptCount < this.#contents.ids.size;
  }

  /** Goes through the batches that its checkpoint and the entries after it name. */
  async check(): Promise<void> {
    for (const page of this.#contents.pages) {
      const batches = await this.#read(page);
      for (const batch of batches ?? []) this.#take(batch);
      if (!batches && "place" in page && !this.#log.open(page.place).segment) this.mayHaveMovedBatches = true;
      const usage = !batches && "usage" in page ? page.usage : [];
      for (let i = 0; i < usage.length; i += 2) this.#addMissing(usage[i] as number, usage[i + 1] as number);
    }
    for (const batch of this.#contents.batches) if (this.#take(batch)) this.#unlisted.push(batch);
  }

  /** Takes a batch that some other record names, if it is one that the queue lacks. */
  offer(batch: FoundBatch): void {
    const { record, body } = batch;
    const [from, to] = [record.firstId, record.firstId + record.shape.count];
    if (this.#placed.countIn(from, to) > 0 || this.#contents.ids.countIn(from, to) === 0) return;
    const segment = body.segment?.number ?? 0;
    // Compaction may have made an intact copy, unless the body is where the damaged page had it.
    if (this.missingBytes.has(segment)) this.#addMissing(segment, -copySize(body.sizeBytes));
    else if (!this.#log.isIntact(body)) return;
    if (this.#take(batch)) this.#unlisted.push(batch);
  }

  finish(): SalvagedQueue {
    const contents = this.#contents;
    const { ids, returns, awaitingDeadLetter, sections, skippedCount } = contents;
    const unplaced = ids.without(this.#placed);
    contents.remove(unplaced);
    if (unplaced.isEmpty) this.missingBytes.clear();
    this.mayHaveMovedBatches &&= !unplaced.isEmpty;
    this.#unlisted.sort(byId);
    const counts = { keptCount: ids.size, lostCount: this.#lostCount, unaccountedCount: skippedCount + unplaced.count };
    return { ids, returns, awaitingDeadLetter, sections, batches: () => this.batches(), ...counts };
  }

  /** Yields the kept batches in the order of their ids, a page at a time. Call it only after `finish`. */
  async *batches(): AsyncGenerator<readonly FoundBatch[]> {
    const unlisted = this.#unlisted.toReversed();
    for (const page of this.#contents.pages) {
      const batches = ((await this.#read(page)) ?? []).filter(({ body }) => this.#log.isIntact(body));
      while ((unlisted.at(-1)?.record.firstId ?? page.endId) < page.endId) batches.push(unlisted.pop() as FoundBatch);
      yield batches.sort(byId);
    }
    yield unlisted.reverse();
  }

  /** Returns its batches that still have a message, or undefined if it is damaged or gone. */
  async #read(page: CheckpointedPage): Promise<FoundBatch[] | undefined> {
    const { ids } = this.#contents;
    if (ids.countIn(page.firstId, page.endId) === 0) return [];
    const stored = "place" in page ? this.#log.open(page.place) : undefined;
    if (stored && !this.#log.isIntact(stored)) return undefined;
    const listed = "batches" in page ? page.batches : decodePage(await this.#log.readOne(stored as Body));
    return opened(this.#log, listed).filter(
      ({ record: { firstId, shape } }) => ids.countIn(firstId, firstId + shape.count) > 0,
    );
  }

  /** Returns whether any of its messages is kept. */
  #take({ record: { firstId, shape }, body }: FoundBatch): boolean {
    const endId = firstId + shape.count;
    const liveCount = this.#contents.ids.countIn(firstId, endId);
    if (liveCount === 0) return false;
    if (!body.segment) {
      this.mayHaveMovedBatches = true;
      return false;
    }
    this.#placed.addRange(firstId, endId);
    if (!this.#log.isIntact(body)) {
      this.#lostCount += this.#contents.removeRange(firstId, endId);
      return false;
    }
    this.#log.hold(body);
    this.#keptCount += liveCount;
    return true;
  }

  #addMissing(segment: number, bytes: number): void {
    this.missingBytes.set(segment, (this.missingBytes.get(segment) ?? 0) + bytes);
  }
}

/**
 * Searches the whole log for the batches that queues still lack, in their older entries and pages. It goes from newest
 * to oldest, because an id that was never committed is assigned again, and the later use is the valid one.
 */
export async function searchForBatches(log: OldLog, queues: ReadonlyMap<number, QueueSalvager>): Promise<void> {
  const lacking = new Map([...queues].filter(([, queue]) => queue.lacksBatches));
  for (const segment of log.format2Segments.toReversed()) {
    if (lacking.size === 0) return;
    for (const record of [...(await log.recordsOf(segment))].reverse()) {
      const queue = lacking.get(record.group);
      if (!queue) continue;
      const batches =
        record.kind === RecordKind.page ? await listedIn(log, segment, record) : enqueuedBy(log, segment, record);
      for (const batch of batches) queue.offer(batch);
      if (!queue.lacksBatches) lacking.delete(record.group);
    }
  }
}

async function listedIn(log: OldLog, segment: number, page: IndexedRecord): Promise<FoundBatch[]> {
  const stored = log.open(bodyPlaceOf(segment, page));
  return log.isIntact(stored) ? opened(log, decodePage(await log.readOne(stored))) : [];
}

function enqueuedBy(log: OldLog, segment: number, record: IndexedRecord): FoundBatch[] {
  const stored = entryIn(segment, record);
  if (!stored?.place) return [];
  const body = log.open(stored.place);
  const entry = decodeEntry(stored.head, undefined, body);
  const command = entry.kind === "command" ? decodeQueueCommand(entry.command.head) : undefined;
  return command?.kind === "enqueue" ? [{ record: command, body }] : [];
}

function opened(log: OldLog, listed: readonly StoredBatch[]): FoundBatch[] {
  return listed.filter(({ isLogged }) => isLogged).map(({ record, place }) => ({ record, body: log.open(place) }));
}

function byId(a: FoundBatch, b: FoundBatch): number {
  return a.record.firstId - b.record.firstId;
}
