import { Fifo } from "../flow/fifo.ts";
import { Gather } from "../flow/gather.ts";
import type { Clock } from "../platform/clock.ts";
import type { Batch } from "./batch.ts";
import { type Consumer, Consumers } from "./consumers.ts";
import { Horizon } from "./horizon.ts";
import { IdRanges } from "./id-ranges.ts";
import type { Journal } from "./journal.ts";
import { exceeds, type LengthLimit } from "./length-limit.ts";
import { MessageView } from "./message-layout.ts";
import { ReadyList } from "./ready-list.ts";
import type { QueueState } from "./state.ts";

/** One `basic.get`. Exactly one of its methods is called. */
export interface Getter {
  deliver(id: number, message: MessageView, redelivered: boolean, leftCount: number): void;
  empty(): void;
}

/** What keeps a leader that has been deposed without hearing of it, such as one that was frozen, from delivering. */
export interface Lease {
  /** Undefined while the group's majority does not back this node. After any gap in that, it is another number. */
  readonly epoch: number | undefined;
}

export interface DispatcherOptions {
  readonly lease: Lease;
  readonly state: QueueState;
  readonly journal: Journal;
  readonly clock: Clock;
  readonly limit: LengthLimit;
  /** Takes the messages that the length limit pushes out. */
  readonly dropped: (ids: IdRanges) => void;
}

/** Hands a queue's ready messages to its consumers. It lives on the leader only, and nothing in it is logged. */
export class Dispatcher {
  readonly ready: ReadyList;
  readonly consumers = new Consumers();
  readonly #options: DispatcherOptions;
  readonly #horizon: Horizon;
  readonly #getters = new Fifo<Getter>();
  readonly #run: Gather = Gather.untilTurnEnds(() => this.dispatch());
  readonly #view = new MessageView();
  #viewId = 0;
  #isLoading = false;
  #phase: "waiting" | "running" | "stopped" = "waiting";
  #provenEpoch: number | undefined;
  #isProving = false;

  constructor(options: DispatcherOptions) {
    this.#options = options;
    this.ready = new ReadyList(options.state.messages, options.state.horizon);
    this.#horizon = new Horizon(options.journal, options.clock, options.state.horizon);
    this.#provenEpoch = options.lease.epoch;
  }

  readonly request = (): void => this.#run.request();

  get(getter: Getter): void {
    this.#getters.push(getter);
    this.request();
  }

  /** Makes a restart flag only what was really delivered, until the next delivery. */
  rest(): void {
    if (this.#getters.length === 0) this.#horizon.retreatTo(this.ready.freshId);
  }

  start(): void {
    if (this.#phase === "waiting") this.#phase = "running";
    this.request();
  }

  stop(): void {
    this.#phase = "stopped";
  }

  dispatch(): void {
    const { ready, consumers } = this;
    if (this.#phase !== "running" || (ready.count > 0 && !this.#isSurelyLeader())) return;
    let usesHorizon = false;
    let isStalled = false;
    while (ready.count > 0) {
      const consumer = this.#getters.length > 0 ? undefined : consumers.next();
      if (!consumer && this.#getters.length === 0) break;
      const batch = ready.headBatch;
      const needsHorizon = batch.isLogged && !ready.isHeadReturned;
      usesHorizon ||= needsHorizon;
      isStalled = !this.#isCached(batch) || (needsHorizon && !this.#horizon.allows(ready.headId));
      if (isStalled) break;
      this.#deliverHead(batch, consumer);
    }
    if (usesHorizon) this.#horizon.keepAheadOf(ready.freshId, this.request);
    // A message that only waits for the disk, with a consumer ready for it, is not surplus.
    if (isStalled) return;
    for (let getter = this.#getters.shift(); getter; getter = this.#getters.shift()) getter.empty();
    this.#dropSurplus();
  }

  /** After a gap in the lease, only a commit shows that nobody else was elected meanwhile. */
  #isSurelyLeader(): boolean {
    const { epoch } = this.#options.lease;
    if (epoch === undefined || this.#isProving) return false;
    if (epoch === this.#provenEpoch) return true;
    this.#isProving = true;
    this.#horizon.restate(() => {
      this.#isProving = false;
      this.#provenEpoch = epoch;
      this.request();
    });
    return false;
  }

  #deliverHead(batch: Batch, consumer: Consumer | undefined): void {
    const { headId, isHeadReturned } = this.ready;
    this.#seek(batch, headId);
    this.ready.shift(batch);
    if (consumer) {
      this.consumers.endTurn();
      consumer.deliver(headId, this.#view, isHeadReturned);
    } else {
      this.#getters.shift()?.deliver(headId, this.#view, isHeadReturned, this.ready.count);
    }
  }

  /** Messages have no table of offsets, so this walks on from the last one, or else from the start of the batch. */
  #seek(batch: Batch, id: number): void {
    const bytes = batch.body.bytes as Buffer;
    if (this.#view.bytes !== bytes || id < this.#viewId) {
      this.#view.moveTo(bytes, 0);
      this.#viewId = batch.firstId;
    }
    for (; this.#viewId < id; this.#viewId++) this.#view.moveTo(bytes, this.#view.end);
  }

  #isCached(batch: Batch): boolean {
    if (batch.body.bytes) return true;
    if (this.#isLoading) return false;
    this.#isLoading = true;
    this.#options.journal.load(this.ready.bodiesToLoad(), () => {
      this.#isLoading = false;
      this.dispatch();
    });
    return false;
  }

  #dropSurplus(): void {
    const { limit, dropped } = this.#options;
    if (limit.overflow !== "drop-head" || !exceeds(this.ready, limit)) return;
    const ids = new IdRanges();
    while (exceeds(this.ready, limit)) {
      ids.add(this.ready.headId);
      this.ready.shift(this.ready.headBatch);
    }
    dropped(ids);
  }
}
