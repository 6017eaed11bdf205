import { Gather } from "../flow/gather.ts";
import type { Batch } from "./batch.ts";
import type { Consumer } from "./consumers.ts";
import { Dispatcher, type Getter } from "./dispatcher.ts";
import { IdRanges } from "./id-ranges.ts";
import { Intake, type IntakeOptions, type Offer } from "./intake.ts";

export interface Counts {
  readonly ready: number;
  readonly unacknowledged: number;
  readonly consumers: number;
}

export interface DeleteConditions {
  readonly ifUnused: boolean;
  readonly ifEmpty: boolean;
}

/** How many ready messages went with the queue, or why it stays. */
export type SealAnswer = number | "in-use" | "not-empty";

/**
 * What a node can ask of a queue's leader. A leader that has lost its office, or whose queue is being deleted, answers
 * nothing: the asker then hears of a new leader and asks again, or hears that the queue is gone.
 */
export interface Leader {
  enqueue(offer: Offer): void;
  /** Answers false if an exclusive consumer is in the way, or if others are in the way of this exclusive one. */
  consume(consumer: Consumer, isExclusive: boolean, answer: (accepted: boolean) => void): void;
  cancel(consumer: Consumer, answer: () => void): void;
  /** The consumer may have room again. */
  wake(consumer: Consumer): void;
  get(getter: Getter): void;
  settle(ids: IdRanges): void;
  requeue(ids: IdRanges): void;
  /** Answers when every settle so far is durable. */
  sync(answer: () => void): void;
  count(answer: (counts: Counts) => void): void;
  purge(answer: (count: number) => void): void;
  seal(conditions: DeleteConditions, answer: (result: SealAnswer) => void): void;
}

export interface LeaderOptions extends IntakeOptions {
  readonly autoDelete: boolean;
  /** The seal is durable, so the queue can leave the catalog. */
  readonly sealed: () => void;
}

/** The one place where a queue's choices are made. It lasts for one term. */
export class QueueLeader implements Leader {
  readonly #options: LeaderOptions;
  readonly #dispatcher: Dispatcher;
  readonly #intake: Intake;
  readonly #writeRemovals: Gather;
  #removals = new IdRanges();
  #exclusiveConsumer: Consumer | undefined;
  #isServing = true;
  #isLeaving = false;

  constructor(options: LeaderOptions) {
    const { state } = options;
    this.#options = options;
    this.#dispatcher = new Dispatcher({ ...options, dropped: (ids) => this.#remove(ids) });
    this.#intake = new Intake(options, this.#dispatcher);
    this.#writeRemovals = Gather.untilLoopTurns(options.clock, () => this.#flushRemovals());
    for (const batch of state.messages.batchesFrom(0)) {
      if (batch.firstId >= state.horizon) break;
      for (let id = batch.firstId; id < Math.min(batch.endId, state.horizon); id++) this.#dispatcher.ready.putBack(id);
    }
    this.#dispatcher.request();
    if (state.isSealed) {
      this.stop();
      options.sealed();
    }
  }

  get counts(): Counts {
    const { ready, heldCount, consumers } = this.#dispatcher;
    return { ready: ready.count, unacknowledged: heldCount, consumers: consumers.count };
  }

  /** The state has applied an enqueue. */
  added(batch: Batch): void {
    this.#dispatcher.ready.add(batch);
    this.#dispatcher.request();
  }

  enqueue(offer: Offer): void {
    if (this.#isServing) this.#intake.take(offer);
  }

  consume(consumer: Consumer, isExclusive: boolean, answer: (accepted: boolean) => void): void {
    if (!this.#isServing) return;
    const { consumers } = this.#dispatcher;
    const accepted = !this.#exclusiveConsumer && !(isExclusive && consumers.count > 0);
    if (accepted) {
      consumers.add(consumer);
      if (isExclusive) this.#exclusiveConsumer = consumer;
      this.#dispatcher.request();
    }
    answer(accepted);
  }

  cancel(consumer: Consumer, answer: () => void): void {
    if (!this.#isServing) return;
    const { consumers } = this.#dispatcher;
    if (consumer === this.#exclusiveConsumer) this.#exclusiveConsumer = undefined;
    if (consumers.remove(consumer) && consumers.count === 0) {
      if (this.#options.autoDelete && !this.#isLeaving) {
        this.#seal(answer);
        return;
      }
      this.#dispatcher.rest();
    }
    answer();
  }

  wake(consumer: Consumer): void {
    this.#dispatcher.consumers.wake(consumer);
    this.#dispatcher.request();
  }

  get(getter: Getter): void {
    this.#dispatcher.get(getter);
  }

  settle(ids: IdRanges): void {
    this.#dispatcher.heldCount -= ids.count;
    this.#remove(ids);
  }

  requeue(ids: IdRanges): void {
    this.#dispatcher.heldCount -= ids.count;
    ids.forEachId((id) => this.#dispatcher.ready.putBack(id));
    this.#dispatcher.request();
  }

  sync(answer: () => void): void {
    if (!this.#isServing) return;
    this.#flushRemovals();
    this.#options.journal.afterWrites(answer);
  }

  count(answer: (counts: Counts) => void): void {
    if (!this.#isServing) return;
    this.#dispatcher.dispatch();
    answer(this.counts);
  }

  purge(answer: (count: number) => void): void {
    this.count(({ ready }) => {
      this.#dispatcher.ready.clear(this.#removals);
      this.#dispatcher.request();
      this.sync(() => answer(ready));
    });
  }

  seal({ ifUnused, ifEmpty }: DeleteConditions, answer: (result: SealAnswer) => void): void {
    this.count(({ consumers }) => {
      const { count } = this.#intake.length;
      if (ifEmpty && count > 0) answer("not-empty");
      else if (ifUnused && consumers > 0) answer("in-use");
      else this.#seal(() => answer(count));
    });
  }

  /** The node is about to stop. Its consumers leave because they are thrown out, which deletes no queue. */
  prepareToLeave(): void {
    this.#isLeaving = true;
  }

  /** Writes down all that spares the next leader from repeating or flagging a message, and stops. */
  leave(): void {
    if (!this.#isServing) return;
    this.#flushRemovals();
    this.#dispatcher.rest();
    this.stop();
  }

  stop(): void {
    this.#isServing = false;
    this.#dispatcher.stop();
    this.#options.holds.set(undefined);
  }

  #remove(ids: IdRanges): void {
    this.#removals.addAll(ids);
    this.#writeRemovals.request();
  }

  #flushRemovals(): void {
    if (!this.#isServing || this.#removals.isEmpty) return;
    const { state, journal, logCredit } = this.#options;
    const command = { kind: "remove", ids: this.#removals } as const;
    this.#removals = new IdRanges();
    if (logCredit && state.messages.loggedCount === 0) journal.applyUnlogged(command, undefined);
    else journal.write(command, undefined, () => {});
  }

  #seal(done: () => void): void {
    this.stop();
    this.#options.journal.write({ kind: "seal" }, undefined, () => {
      done();
      this.#options.sealed();
    });
  }
}
