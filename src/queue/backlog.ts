import type { Clock } from "../platform/clock.ts";
import { Horizon } from "./horizon.ts";
import { IdRanges } from "./id-ranges.ts";
import type { Journal } from "./journal.ts";
import type { Length } from "./length-limit.ts";
import { priorityOf } from "./level.ts";
import { ReadyList } from "./ready-list.ts";
import type { QueueState } from "./state.ts";

/** All of a queue's ready messages: a list for each priority that it has seen, which for most queues is one. */
export class Backlog implements Length {
  /** Highest priority first. */
  readonly lists: ReadyList[] = [];
  readonly #state: QueueState;
  readonly #journal: Journal;
  readonly #clock: Clock;

  constructor(state: QueueState, journal: Journal, clock: Clock) {
    this.#state = state;
    this.#journal = journal;
    this.#clock = clock;
  }

  get count(): number {
    return this.lists.reduce((total, list) => total + list.count, 0);
  }

  get bodyBytes(): number {
    return this.lists.reduce((total, list) => total + list.bodyBytes, 0);
  }

  /** The list that the next delivery comes from. */
  get first(): ReadyList | undefined {
    for (const list of this.lists) if (list.count > 0) return list;
    return undefined;
  }

  get last(): ReadyList | undefined {
    return this.lists.findLast((list) => list.count > 0);
  }

  listOf(id: number): ReadyList {
    const priority = priorityOf(id);
    for (const list of this.lists) if (list.level.priority === priority) return list;
    const level = this.#state.levelOf(id);
    const list = new ReadyList(level, new Horizon(this.#journal, this.#clock, level.horizon));
    this.lists.push(list);
    this.lists.sort((a, b) => b.level.priority - a.level.priority);
    return list;
  }

  takeAll(): IdRanges {
    const ids = new IdRanges();
    for (const list of this.lists) list.takeAll(ids);
    return ids;
  }
}
