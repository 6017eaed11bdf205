import { IdRanges } from "../../../primitives/ids/id-ranges.ts";
import { sum } from "../../../primitives/sum.ts";
import { type Length, NO_LENGTH } from "../../length-limit.ts";
import type { Batch } from "../../state/batch.ts";
import { levelOf, rankOf } from "../../state/priorities.ts";
import type { LeaderContext } from "../context.ts";
import { Horizon } from "./horizon.ts";
import { ReadyList } from "./ready-list.ts";

/** All of a queue's ready messages: a list for each priority that it has seen, which for most queues is one. */
export class Backlog implements Length {
  /** Highest priority first. */
  readonly lists: ReadyList[] = [];
  /** The messages that wait for a time. They are not ready, but take room under a length limit. */
  delayed: Length = NO_LENGTH;
  readonly #context: LeaderContext;
  readonly #changed: () => void;
  /**
   * Postponed messages have failed often, and wait behind the others. This is how many others have yet to leave before
   * they are in line again.
   */
  #aheadOfPostponed: number | undefined;

  /** `changed` is called when something that had to be read from the disk is there. */
  constructor(context: LeaderContext, changed: () => void) {
    this.#context = context;
    this.#changed = changed;
  }

  get count(): number {
    return sum(this.lists, countOf);
  }

  get bodyBytes(): number {
    return sum(this.lists, bodyBytesOf);
  }

  /** The list that the next delivery comes from. */
  get first(): ReadyList | undefined {
    for (const list of this.lists) if (list.hasHead) return list;
    return undefined;
  }

  get last(): ReadyList | undefined {
    return this.lists.findLast((list) => list.hasHead);
  }

  listOf(id: number): ReadyList {
    const number = levelOf(id);
    for (const list of this.lists) if (list.level.number === number) return list;
    const { state, journal, clock, behaviour } = this.#context;
    const level = state.levelOf(id);
    const list = new ReadyList(level, new Horizon(journal, clock, level.horizon), this.#changed);
    this.lists.push(list);
    this.lists.sort((a, b) => rankOf(b.level.number, behaviour) - rankOf(a.level.number, behaviour));
    return list;
  }

  /** Makes a new batch ready, but for the messages at the offsets in `rejected`, which a length limit kept out. */
  addBatch(batch: Batch, rejected: IdRanges): void {
    const { firstId, endId } = batch;
    const list = this.listOf(firstId);
    if (rejected.isEmpty) {
      list.addWhole(batch);
      return;
    }
    let next = firstId;
    rejected.forEachRange((from, to) => {
      list.add(next, firstId + from);
      next = firstId + to;
    });
    list.add(next, endId);
  }

  /**
   * Makes messages ready behind all that are ready now, of any priority. If some are postponed already, these join
   * them.
   */
  postpone(from: number, to: number): void {
    this.#aheadOfPostponed ??= this.count;
    this.listOf(from).postpone(from, to);
    this.#reviewPostponed();
  }

  /** Takes out a message of a list whose turn has come, which is in `batch`. */
  shift(list: ReadyList, id: number, batch: Batch): void {
    list.shift(id, batch);
    this.#countLeaver();
  }

  /** Takes out a ready message from anywhere in its list. It is in `batch`. */
  takeOut(id: number, batch: Batch): void {
    this.listOf(id).takeOut(id, batch);
    this.#countLeaver();
  }

  takeAll(): IdRanges {
    const ids = new IdRanges();
    for (const list of this.lists) ids.addAll(list.takeAll());
    this.#aheadOfPostponed = undefined;
    return ids;
  }

  #countLeaver(): void {
    if (this.#aheadOfPostponed === undefined) return;
    this.#aheadOfPostponed--;
    this.#reviewPostponed();
  }

  #reviewPostponed(): void {
    if (this.#aheadOfPostponed !== 0) return;
    this.#aheadOfPostponed = undefined;
    for (const list of this.lists) list.resumePostponed();
    this.#changed();
  }
}

function countOf({ count }: Length): number {
  return count;
}

function bodyBytesOf({ bodyBytes }: Length): number {
  return bodyBytes;
}
