import { Coalescer } from "../../primitives/coalescer.ts";
import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { RangeMap } from "../../primitives/ids/range-map.ts";
import type { Lazy } from "../../primitives/lazy.ts";
import { DELAYS } from "../delays/delay-section.ts";
import type { Delays } from "../delays/delays.ts";
import type { LeaderContext } from "../leader/context.ts";
import type { DeliveryOwners } from "../leader/delivery-owners.ts";
import type { ReadyList, ReadyWatcher } from "../leader/ready/ready-list.ts";
import type { SettlementBuffer } from "../leader/settlement-buffer.ts";
import type { Batch } from "../state/batch.ts";
import { firstIdOf } from "../state/priorities.ts";
import { groupNameAt, predatesGroups, UNGROUPED } from "./group-name.ts";
import { GroupTable } from "./group-table.ts";
import { IndexedCursor } from "./indexed-cursor.ts";
import { NO_ROW } from "./rows.ts";

/** After looking up the groups of this many messages, it gives the event loop a turn. */
const LOOKUPS_PER_TURN = 10_000;
/** A table that has had more rows than this is replaced when it is empty, which frees its memory. */
const MAX_IDLE_ROWS = 10_000;

export interface MessageGroupParts {
  readonly owners: DeliveryOwners;
  readonly settlements: SettlementBuffer;
  readonly delays: Lazy<Delays>;
}

export interface GroupSize {
  /** Null for the messages without the header. */
  readonly name: string | null;
  readonly ready: number;
  /** Those that count against its limit. */
  readonly out: number;
}

export interface StuckGroup extends GroupSize {
  /** For how long it has finished no message. */
  readonly ms: number;
}

/**
 * Chooses the next delivery of a queue with message groups: they take turns, and each keeps to the limit. All their
 * messages are in one ready list, which this watches.
 *
 * Nothing here is logged. A leader builds it once the claims are closed, from the group that each batch records for its
 * messages, and so reads pages and no body.
 *
 * With a limit of 1 the order is *strict*. A message then stays out while it waits for a retry, and until its settlement
 * is durable: if the next were delivered sooner, a new leader could deliver the earlier one again after it. For
 * the same reason no delivery follows a death until that is durable.
 *
 * A message that comes due joins the end of its group. In a strict order it is *unreleased* until its turn: it is ready
 * here, and still waits in the state. So a new leader, too, puts it behind a message whose attempts have begun.
 */
export class MessageGroups implements ReadyWatcher {
  readonly list: ReadyList;
  readonly limit: number;
  readonly cursor: IndexedCursor = new IndexedCursor();
  readonly #context: LeaderContext;
  readonly #parts: MessageGroupParts;
  readonly #changed: () => void;
  readonly #flushSoon: Coalescer;
  readonly #startMs: number;
  #table: GroupTable;
  /** The group of each message that is out, but for those whose settlement is on its way to the disk. */
  readonly #out = new RangeMap();
  /** Messages that were out before this was built, and whose groups are not known yet. No group is served until they are. */
  readonly #unknownOut = new IdSet();
  /** Ready messages that are not in the table yet. They enter it lowest first, so none overtakes another of its group. */
  readonly #unknownReady = new IdSet();
  /** The same for unreleased messages, which enter after the others. */
  readonly #unknownUnreleased = new IdSet();
  /** In a strict order, the messages that an operator has taken from behind others of their group. */
  readonly #outOfTurn = new IdSet();
  /** How often messages of a strict order have died, and how many of those times are durable. */
  readonly #deaths = { count: 0, durableCount: 0, isAwaited: false };
  /** How many waits for the disk keep some group from being served, and how many keep all. */
  readonly #waits = { ofSome: 0, ofAll: 0 };
  #isLoading = false;
  #isStopped = false;

  /** `changed` is called when there may be something new to deliver. */
  constructor(context: LeaderContext, parts: MessageGroupParts, list: ReadyList, limit: number, changed: () => void) {
    this.list = list;
    this.limit = limit;
    this.#context = context;
    this.#parts = parts;
    this.#changed = changed;
    this.#flushSoon = Coalescer.untilLoopTurns(context.clock, () => parts.settlements.flush());
    this.#startMs = context.clock.nowMs();
    this.#table = new GroupTable(limit);
    const held = [...parts.owners.byMember.values()].map((owner) => owner.held);
    for (const ids of [...held, parts.owners.reserved, this.#retrying]) {
      ids?.forEachRun(0, firstIdOf(1), (from, to) => this.#unknownOut.addRange(from, to));
    }
    if (this.isStrict && parts.owners.reserved) this.#outOfTurn.addAll(parts.owners.reserved.toRanges());
    list.watch(this);
    if (this.isStrict) this.#awaitSettlements("ofAll");
  }

  /** A stopped one no longer follows its list, and must be replaced. */
  get isStopped(): boolean {
    return this.#isStopped;
  }

  get isStrict(): boolean {
    return this.limit === 1;
  }

  /** Whether it is still finding out which messages it could deliver. */
  get isLoading(): boolean {
    return this.#isLoading || this.#waits.ofAll > 0;
  }

  /** Whether some group may go on as soon as the disk has a settlement. */
  get isSettling(): boolean {
    return this.#waits.ofSome > 0;
  }

  /** Whether `catchUp` has work to do. */
  get hasRoomForMore(): boolean {
    return this.#unknownReady.size + this.#unknownUnreleased.size > 0 && !this.#isLoading && !this.#table.isFull;
  }

  get count(): number {
    return this.#table.count;
  }

  largest(count: number): GroupSize[] {
    return this.#table.largest(count).map((group) => this.#sizeOf(group));
  }

  /** Of the groups whose limit keeps messages waiting, the one that has gone longest without finishing one. */
  longestStuck(): StuckGroup | undefined {
    const table = this.#table;
    let worst = NO_ROW;
    this.#out.forEachRun(0, Number.POSITIVE_INFINITY, (_from, _to, group) => {
      if (!table.isAtLimit(group) || table.readyOf(group) === 0) return;
      if (worst === NO_ROW || table.busySinceOf(group) < table.busySinceOf(worst)) worst = group;
    });
    if (worst === NO_ROW) return undefined;
    return { ...this.#sizeOf(worst), ms: 1000 * (this.#second - table.busySinceOf(worst)) };
  }

  /** Looks up the groups of the messages that are new to it, as far as it can without waiting. */
  catchUp(): void {
    if (this.#table.count === 0 && this.#table.peakRows > MAX_IDLE_ROWS) this.#table = new GroupTable(this.limit);
    const { level } = this.list;
    for (let lookups = 0; !this.#isLoading && !this.#isStopped; ) {
      const isOut = this.#unknownOut.size > 0;
      const unknown = isOut ? this.#unknownOut : this.#nextUnknownReady;
      const due = unknown === this.#unknownUnreleased ? this.#nextDue() : undefined;
      const id = due?.from ?? unknown.lowest;
      if (id === undefined || (!isOut && this.#table.isFull)) return;
      const batch = level.find(id);
      if (!batch && !level.ids.has(id)) unknown.delete(id);
      else if (batch && lookups < LOOKUPS_PER_TURN)
        lookups += this.#learn(batch, unknown, id, Math.min(batch.endId, due?.to ?? batch.endId));
      else {
        this.#isLoading = true;
        if (batch) this.#context.clock.soon(this.#goOn);
        else level.loadPage(id, this.#goOn);
      }
    }
  }

  /**
   * The message to deliver next, if any group may be served. If its page is not in memory it is only a candidate: read
   * the page, and ask again.
   */
  nextId(): number | undefined {
    const table = this.#table;
    const group = table.next;
    if (group === NO_ROW || this.#waits.ofAll > 0 || this.#unknownOut.size > 0) return undefined;
    if (this.isStrict) {
      // A message from before the groups may belong to any of them, so none may overtake it.
      const oldest = this.list.head();
      if (!oldest || predatesGroups(oldest)) return this.list.headId;
    }
    for (;;) {
      const id = this.#firstReadyIdOf(group);
      const batch = this.list.level.find(id);
      if (!batch || groupNameAt(batch, id) === table.nameOf(group)) return id;
      table.skipTo(group, id + 1);
    }
  }

  /** For how long its group's limit has not kept back a ready message, which is in `batch`. That is 0 while it does. */
  freeForMs(id: number, batch: Batch): number {
    return this.#table.freeForMs(groupNameAt(batch, id), this.#context.clock.nowMs());
  }

  /** Messages have left without being settled, as by a TTL or a length limit. */
  died(): void {
    if (this.isStrict) this.#deaths.count++;
  }

  /** Whether the next delivery must wait for the disk. If so, `changed` follows. */
  awaitsDeaths(): boolean {
    const deaths = this.#deaths;
    const { count } = deaths;
    if (count === deaths.durableCount) return false;
    if (deaths.isAwaited) return true;
    deaths.isAwaited = true;
    this.#whenDurable(() => {
      deaths.durableCount = count;
      deaths.isAwaited = false;
    });
    return true;
  }

  /** The message, which is in `batch`, is about to leave the list for a consumer. */
  delivers(id: number, batch: Batch): void {
    const group = this.#table.numberOf(groupNameAt(batch, id));
    this.#addOut(group, id, id + 1);
    this.#table.occupy(group);
  }

  goesOut(id: number, batch: Batch): void {
    const group = this.#table.numberOf(groupNameAt(batch, id));
    if (this.isStrict && this.#table.firstIdOf(group) !== id) this.#outOfTurn.add(id);
    this.#addOut(group, id, id + 1);
  }

  added(from: number, to: number): void {
    this.#unknownOut.deleteRange(from, to);
    let next = from;
    this.#out.forEachRun(from, to, (runFrom, runTo, group) => {
      this.#addUnknownReady(next, runFrom);
      next = runTo;
      const keepsTurn = this.#waiting && this.#outOfTurn.countIn(runFrom, runTo) === 0;
      this.#table.insert(group, runFrom, runTo, keepsTurn ? this.#beginsUnreleased : undefined);
      this.#table.vacate(group, this.#context.clock.nowMs());
      this.#table.changeOut(group, runFrom - runTo);
    });
    this.#addUnknownReady(next, to);
    this.#outOfTurn.deleteRange(from, to);
    if (next > from) this.#out.set(from, to, 0);
  }

  left(id: number, batch: Batch): void {
    if (this.#unknownReady.delete(id) || this.#unknownUnreleased.delete(id)) return;
    const table = this.#table;
    const group = table.numberOf(groupNameAt(batch, id));
    if (table.outOf(group) === 0) table.setBusySince(group, 0);
    // The spans are trimmed now, or a group that only loses messages to a TTL or a limit would gather them for ever.
    if (table.firstIdOf(group) === id) table.skipTo(group, id + 1);
    else if (table.readyOf(group) > 1) this.#firstReadyIdOf(group);
    table.changeReady(group, -1);
  }

  /** Building it again costs less than forgetting each group. */
  cleared(): void {
    this.stop();
  }

  /** No node holds these any more. Those that are ready again have been `added` by now. */
  settled(ids: IdRanges): void {
    const retrying = this.#retrying;
    const unknownCount = this.#unknownOut.size;
    const finished = this.#takeOut(retrying?.size ? IdSet.of(ids).without(retrying) : ids);
    if (!this.isStrict) this.#finish(finished);
    else if (this.#unknownOut.size < unknownCount) this.#awaitSettlements("ofAll", finished);
    else if (finished.length > 0) this.#awaitSettlements("ofSome", finished);
  }

  /** These have left the state, or are marked to. Some may have been out, waiting for a retry or reserved by an operator. */
  removed(ids: IdRanges): void {
    const counts = this.#takeOut(ids);
    // A classic queue applies a command before it is durable.
    if (counts.length > 0) this.died();
    this.#finish(counts);
  }

  stop(): void {
    this.#isStopped = true;
    this.list.watch(undefined);
  }

  /** The messages that stay out while they wait for a retry. */
  get #retrying(): IdSet | undefined {
    return this.isStrict ? this.#parts.delays.made?.retrying : undefined;
  }

  /** In a strict order, the messages that wait in the state, if any do. Those of them that are ready are unreleased. */
  get #waiting(): IdSet | undefined {
    const waiting = this.isStrict ? this.#context.state.sections.get(DELAYS)?.waiting : undefined;
    return waiting?.size ? waiting : undefined;
  }

  get #nextUnknownReady(): IdSet {
    return this.#unknownReady.size > 0 ? this.#unknownReady : this.#unknownUnreleased;
  }

  /** Counts from 1. */
  get #second(): number {
    return 1 + Math.floor((this.#context.clock.nowMs() - this.#startMs) / 1000);
  }

  readonly #goOn = (): void => {
    this.#isLoading = false;
    this.catchUp();
    this.#changed();
  };

  readonly #beginsUnreleased = (firstId: number): boolean =>
    this.#waiting?.has(this.list.lowestFrom(firstId) ?? firstId) ?? false;

  #addUnknownReady(from: number, to: number): void {
    this.#unknownReady.addRange(from, to);
    this.#waiting?.forEachRun(from, to, (runFrom, runTo) => {
      this.#unknownReady.deleteRange(runFrom, runTo);
      this.#unknownUnreleased.addRange(runFrom, runTo);
    });
  }

  /** The unknown unreleased messages that came due first. Those that an earlier index had taken in go by id. */
  #nextDue(): { readonly from: number; readonly to: number } | undefined {
    const dueOrder = this.#parts.delays.made?.dueOrder;
    for (let range = dueOrder?.first; range; range = dueOrder?.first) {
      range.from = this.#unknownUnreleased.lowestFrom(range.from) ?? range.to;
      if (range.from < range.to) return range;
      dueOrder?.shift();
    }
    return undefined;
  }

  /** Moves a range of a batch from `unknown` to the table, and returns how many lookups that took. */
  #learn(batch: Batch, unknown: IdSet, firstId: number, endId: number): number {
    const table = this.#table;
    const isOneGroup = typeof batch.facts?.group !== "object";
    let lookups = 0;
    unknown.forEachRun(firstId, endId, (from, to) => {
      const step = isOneGroup ? to - from : 1;
      for (let id = from; id < to; id += step, lookups++) {
        const group = table.numberOf(groupNameAt(batch, id));
        if (unknown === this.#unknownOut) {
          this.#addOut(group, id, id + step);
          table.occupy(group);
        } else {
          table.append(group, id, id + step);
        }
      }
    });
    unknown.deleteRange(firstId, endId);
    return lookups;
  }

  /** Skips the ids that are no longer ready, in a group that has one which is. */
  #firstReadyIdOf(group: number): number {
    for (;;) {
      const id = this.list.lowestFrom(this.#table.firstIdOf(group)) ?? Number.POSITIVE_INFINITY;
      if (this.#table.skipTo(group, id)) return id;
    }
  }

  #addOut(group: number, from: number, to: number): void {
    this.#out.set(from, to, group);
    this.#table.changeOut(group, to - from);
    if (this.#table.busySinceOf(group) === 0) this.#table.setBusySince(group, this.#second);
  }

  /** Returns pairs of a group and how many of `ids` it has out. The caller must `finish` them. */
  #takeOut(ids: IdRanges): number[] {
    const counts: number[] = [];
    const nowMs = this.#context.clock.nowMs();
    ids.forEachRange((from, to) => {
      const { length } = counts;
      this.#unknownOut.deleteRange(from, to);
      this.#outOfTurn.deleteRange(from, to);
      this.#out.forEachRun(from, to, (runFrom, runTo, group) => {
        counts.push(group, runTo - runFrom);
        this.#table.vacate(group, nowMs);
      });
      if (counts.length > length) this.#out.set(from, to, 0);
    });
    return counts;
  }

  #finish(counts: readonly number[]): void {
    if (counts.length === 0) return;
    const [table, second] = [this.#table, this.#second];
    for (let i = 0; i < counts.length; i += 2) {
      const [group, count] = [counts[i] as number, counts[i + 1] as number];
      table.setBusySince(group, table.outOf(group) > count ? second : 0);
      table.changeOut(group, -count);
    }
    this.#changed();
  }

  /** Finishes `counts` when the settlements so far are durable. */
  #awaitSettlements(scope: "ofSome" | "ofAll", counts: readonly number[] = []): void {
    this.#waits[scope]++;
    this.#whenDurable(() => {
      this.#waits[scope]--;
      this.#finish(counts);
    });
  }

  /** Has the settlements so far logged without their usual wait. */
  #whenDurable(done: () => void): void {
    this.#parts.settlements.afterAll(() => {
      done();
      this.#changed();
    });
    this.#flushSoon.request();
  }

  #sizeOf(group: number): GroupSize {
    const table = this.#table;
    const name = table.nameOf(group);
    return { name: name === UNGROUPED ? null : name, ready: table.readyOf(group), out: table.outOf(group) };
  }
}
