import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { Signal } from "../../primitives/signal.ts";
import type { MessageState } from "../message/filter.ts";
import type { Batch } from "../state/batch.ts";
import type { Level } from "../state/level.ts";
import { firstIdOf, levelOf, rankOf } from "../state/priorities.ts";
import { QueueScan, type ScanVisitor } from "../state/scan.ts";
import type { LeaderParts } from "./parts.ts";

/**
 * An operator's access to a queue's messages, wherever in the queue they are. Looking changes nothing. A message that is
 * reserved is kept from consumers, and stays in the queue's state until it is removed, so a crash makes it ready again.
 *
 * A leader makes its browser when it is first asked for one.
 */
export class QueueBrowser {
  readonly #parts: LeaderParts;
  readonly #reserved = new IdSet();
  /** Notified when a removal has become durable, and when the leader stops. */
  readonly #changed = new Signal();

  constructor(parts: LeaderParts) {
    this.#parts = parts;
    parts.owners.reserved = this.#reserved;
  }

  get messageCount(): number {
    return this.#parts.context.state.count;
  }

  get isStopped(): boolean {
    return !this.#parts.lifetime.isServing;
  }

  /** The ids that the queue has given so far, from `cursor` on in the order of delivery. Later messages are left out. */
  idsFrom(cursor: number | undefined): IdSet {
    const ids = new IdSet();
    const cursorRank = cursor === undefined ? Number.POSITIVE_INFINITY : this.#rankOf(levelOf(cursor));
    for (const { number, nextId } of this.#levels) {
      const rank = this.#rankOf(number);
      const from = rank === cursorRank ? (cursor as number) : firstIdOf(number);
      if (rank <= cursorRank && from < nextId) ids.addRange(from, nextId);
    }
    return ids;
  }

  /** The first of these ids in the order of delivery. */
  firstOf(ids: IdSet): number | undefined {
    const firsts = this.#levels.map(({ number }) => ({ number, id: ids.lowestFrom(firstIdOf(number)) }));
    return firsts.find(({ number, id }) => id !== undefined && levelOf(id) === number)?.id;
  }

  /**
   * Visits the messages among `remaining` in the order of delivery, and leaves in that set those that it did not get to.
   * Resolves to how many messages it passed. It ends early if the leader stops.
   */
  async scan(remaining: IdSet, visitor: ScanVisitor): Promise<number> {
    const scan = new QueueScan(remaining, {
      ...visitor,
      isDone: (): boolean => this.isStopped || visitor.isDone(),
      visit: (id, message, batch) => visitor.visit(id, this.#parts.settlements.modified(id, message), batch),
    });
    await scan.run(this.#levels);
    return scan.scannedCount;
  }

  /** Undefined for a message that has left the queue, or whose removal only waits for the log. */
  stateOf(id: number): MessageState | undefined {
    const { backlog, delays, owners, deadLetters } = this.#parts;
    if (backlog.listOf(id).has(id)) return "ready";
    if (delays.made?.has(id)) return "delayed";
    if (deadLetters.has(id)) return "dead_letter";
    return owners.has(id) ? "unacknowledged" : undefined;
  }

  failedCountOf(id: number): number {
    return this.#parts.settlements.returnsOf(id);
  }

  /** When a delayed message of `batch` is due, in ms since 1970. */
  dueAtMsOf(id: number, batch: Batch): number {
    return this.#parts.delays.get().dueAtMsOf(id, batch);
  }

  /** Begins to end the wait of a delayed message of `batch`. If it returns true, the caller must call `endWait`. */
  takeForEndOfWait(id: number, batch: Batch): boolean {
    return this.#parts.delays.get().takeForRelease(id, batch);
  }

  /** Resolves to true when the messages durably wait no longer, or to false if the leader stops before that is sure. */
  async endWait(ids: IdRanges): Promise<boolean> {
    if (this.isStopped) return false;
    let isDurable = false;
    this.#parts.delays.get().release(ids, () => {
      isDurable = true;
      this.#changed.notify();
    });
    await this.#changed.until(() => isDurable || this.isStopped);
    return isDurable;
  }

  /** Whether a restart would forget the message. */
  isTransient(id: number): boolean {
    return this.#parts.context.state.transient.has(id);
  }

  /**
   * Takes a message of `batch` out of line. The caller must later `remove` or `release` a ready one, and `remove` a
   * delayed one.
   */
  reserve(id: number, batch: Batch): void {
    const { backlog, delays } = this.#parts;
    if (delays.made?.has(id)) delays.made.takeOut(id, batch);
    else backlog.takeOut(id, batch);
    this.#reserved.add(id);
    // The next message may be one that has expired, or that a waiting consumer has room for.
    this.#parts.dispatcher.request();
  }

  /** Resolves to true when the reserved messages are durably gone, or to false if the leader stops before that is sure. */
  async remove(ids: IdRanges): Promise<boolean> {
    if (this.isStopped) return false;
    const { settlements } = this.#parts;
    let isDurable = false;
    settlements.add("remove", this.#reserved.take(ids));
    settlements.afterAll(() => {
      isDurable = true;
      this.#changed.notify();
    });
    settlements.flush();
    await this.#changed.until(() => isDurable || this.isStopped);
    return isDurable;
  }

  /** Makes reserved messages ready again, in their old places. No failed delivery is counted. */
  async release(ids: IdRanges): Promise<void> {
    if (this.isStopped || ids.isEmpty) return;
    const { backlog, dispatcher } = this.#parts;
    // If later messages have expired or been purged meanwhile, the dispatcher takes these for redeliveries, and sends
    // them without a look at the horizon. So the horizon must cover them first, or a next leader would not flag them.
    let isCovered = false;
    for (const list of backlog.lists) list.horizon.keepAheadOf(list.freshId, dispatcher.request);
    this.#parts.context.journal.afterWrites(() => {
      isCovered = true;
      this.#changed.notify();
    });
    await this.#changed.until(() => isCovered || this.isStopped);
    if (this.isStopped) return;
    this.#reserved.take(ids).forEachRange((from, to) => backlog.listOf(from).add(from, to));
    dispatcher.request();
  }

  /** Ends the waits for the journal, which calls back no more once its leader has stopped. */
  stop(): void {
    this.#changed.notify();
  }

  /** Highest priority first. */
  get #levels(): Level[] {
    return [...this.#parts.context.state.levels.values()].sort(
      (a, b) => this.#rankOf(b.number) - this.#rankOf(a.number),
    );
  }

  #rankOf(level: number): number {
    return rankOf(level, this.#parts.context.behaviour);
  }
}
