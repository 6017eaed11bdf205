import { Gather } from "../flow/gather.ts";
import { Attachment, type Verdict } from "./attachment.ts";
import type { Batch } from "./batch.ts";
import type { Consumer, ConsumerTerms } from "./consumers.ts";
import { Dispatcher, type Getter, type Lease } from "./dispatcher.ts";
import { IdRanges } from "./id-ranges.ts";
import { IdSet } from "./id-set.ts";
import { Intake, type IntakeOptions, type Offer } from "./intake.ts";
import type { Sender } from "./senders.ts";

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

export type Question = { readonly kind: "count" | "purge" } | ({ readonly kind: "seal" } & DeleteConditions);
export type AnswerTo<Q extends Question> = { count: Counts; purge: number; seal: SealAnswer }[Q["kind"]];

export interface LeaderOptions extends IntakeOptions {
  readonly lease: Lease;
  readonly autoDelete: boolean;
  /** The seal is durable, so the queue can leave the catalog. */
  readonly sealed: () => void;
}

/** The one place where a queue's choices are made. It lasts for one term at most. */
export class QueueLeader {
  readonly #options: LeaderOptions;
  readonly #dispatcher: Dispatcher;
  readonly #intake: Intake;
  readonly #writeRemovals: Gather;
  readonly #attachments = new Map<string, Attachment>();
  /** What an earlier leader may have delivered, and no node has claimed yet. */
  readonly #unclaimed = new IdSet();
  /** Set until every node has said what it holds: the requests that wait for that. */
  #deferred: (() => void)[] | undefined;
  #removals = new IdRanges();
  #removalAnswers: (() => void)[] = [];
  #exclusiveConsumer: Consumer | undefined;
  #hasHadConsumer = false;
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
      const endId = Math.min(batch.endId, state.horizon);
      for (let id = batch.firstId; id < endId; id++) if (batch.has(id)) this.#unclaimed.add(id);
    }
    if (this.#unclaimed.size > 0) this.#deferred = [];
    else this.#dispatcher.start();
    if (state.isSealed) {
      this.stop();
      options.sealed();
    }
  }

  get counts(): Counts {
    const { ready, consumers } = this.#dispatcher;
    let unacknowledged = this.#unclaimed.size;
    for (const { held } of this.#attachments.values()) unacknowledged += held.size;
    return { ready: ready.count, unacknowledged, consumers: consumers.count };
  }

  /** Whether it hands nothing out yet, for want of knowing what is held. */
  get awaitsClaims(): boolean {
    return this.#deferred !== undefined;
  }

  isAttached(member: string): boolean {
    return this.#attachments.has(member);
  }

  /** `lost` are the ids that the node claims and that are no longer its. */
  attach({ member, boot }: Sender, claimed: IdRanges): { attachment: Attachment; lost: IdRanges } {
    if (this.#attachments.get(member)?.boot !== boot) this.expel(member);
    const earlier = this.#attachments.get(member);
    const attachment = new Attachment(this, boot);
    const lost = new IdRanges();
    claimed.forEachId((id) => {
      if (earlier?.held.delete(id) || this.#unclaimed.delete(id)) attachment.held.add(id);
      else if (!attachment.held.has(id)) lost.add(id);
    });
    if (earlier) this.#dissolve(earlier);
    this.#attachments.set(member, attachment);
    return { attachment, lost };
  }

  /** The node's lease is over, or it has restarted: its consumers end, and what it held goes to others. */
  expel(member: string): void {
    const attachment = this.#attachments.get(member);
    if (!attachment) return;
    this.#attachments.delete(member);
    this.#dissolve(attachment);
    if (this.#isServing) this.#consumerLeft(() => {});
  }

  /** Every node has attached or is out, so nobody holds what is still unclaimed. */
  closeClaims(): void {
    const deferred = this.#deferred ?? [];
    this.#deferred = undefined;
    this.#unclaimed.takeAll().forEachId((id) => this.putBack(id));
    this.#dispatcher.start();
    for (const request of deferred) request();
  }

  /** The state has applied an enqueue. */
  added(batch: Batch): void {
    this.#dispatcher.ready.add(batch);
    this.#dispatcher.request();
  }

  leaseRenewed(): void {
    this.#dispatcher.request();
  }

  enqueue(offer: Offer): void {
    if (this.#isServing) this.#intake.take(offer);
  }

  consume(consumer: Consumer, { isExclusive }: ConsumerTerms, answer: (accepted: boolean) => void): void {
    if (!this.#isServing) return;
    const { consumers } = this.#dispatcher;
    const accepted = !this.#exclusiveConsumer && !(isExclusive && consumers.count > 0);
    if (accepted) {
      consumers.add(consumer);
      if (isExclusive) this.#exclusiveConsumer = consumer;
      this.#hasHadConsumer = true;
      this.#dispatcher.request();
    }
    answer(accepted);
  }

  cancel(consumer: Consumer, answer: () => void): void {
    if (!this.#isServing) return;
    this.#forget(consumer);
    this.#consumerLeft(answer);
  }

  wake(consumer: Consumer): void {
    this.#dispatcher.consumers.wake(consumer);
    this.#dispatcher.request();
  }

  get(getter: Getter): void {
    this.#dispatcher.get(getter);
  }

  putBack(id: number): void {
    this.#dispatcher.ready.putBack(id);
    this.#dispatcher.request();
  }

  resolve(verdict: Verdict, ids: IdRanges, answer: () => void): void {
    if (!this.#isServing) return;
    if (verdict !== "requeue") {
      this.#remove(ids, answer);
      return;
    }
    ids.forEachId((id) => this.putBack(id));
    answer();
  }

  /** Until every node has said what it holds, nobody knows what is ready. */
  afterClaims(action: () => void): void {
    if (this.#deferred) this.#deferred.push(action);
    else action();
  }

  answer(question: Question, answer: (value: AnswerTo<Question>) => void): void {
    if (!this.#isServing) return;
    this.#dispatcher.dispatch();
    if (question.kind === "seal") this.#sealIf(question, answer);
    else if (question.kind === "purge") this.#purge(answer);
    else answer(this.counts);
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

  /** For messages that are not in the ready list. All of one turn of the event loop share a command. */
  #remove(ids: IdRanges, answer?: () => void): void {
    this.#removals.addAll(ids);
    if (answer) this.#removalAnswers.push(answer);
    this.#writeRemovals.request();
  }

  #purge(answer: (count: number) => void): void {
    const { ready } = this.#dispatcher;
    const { count } = ready;
    this.#remove(ready.takeAll(), () => answer(count));
    this.#dispatcher.request();
  }

  #sealIf({ ifUnused, ifEmpty }: DeleteConditions, answer: (result: SealAnswer) => void): void {
    const { count } = this.#intake.length;
    if (ifEmpty && count > 0) answer("not-empty");
    else if (ifUnused && this.#dispatcher.consumers.count > 0) answer("in-use");
    else this.#seal(() => answer(count));
  }

  #dissolve(attachment: Attachment): void {
    attachment.suspend();
    for (const consumer of attachment.consumers) this.#forget(consumer);
    attachment.held.takeAll().forEachId((id) => this.putBack(id));
  }

  #forget(consumer: Consumer): void {
    if (consumer === this.#exclusiveConsumer) this.#exclusiveConsumer = undefined;
    this.#dispatcher.consumers.remove(consumer);
  }

  #consumerLeft(done: () => void): void {
    const wasLast = this.#hasHadConsumer && this.#dispatcher.consumers.count === 0;
    if (wasLast && this.#options.autoDelete && !this.#isLeaving) {
      this.#seal(done);
      return;
    }
    if (wasLast) this.#dispatcher.rest();
    done();
  }

  #flushRemovals(): void {
    if (!this.#isServing) return;
    const { state, journal, logCredit } = this.#options;
    const command = { kind: "remove", ids: this.#removals } as const;
    const answers = this.#removalAnswers;
    const done = (): void => {
      for (const answer of answers) answer();
    };
    this.#removals = new IdRanges();
    this.#removalAnswers = [];
    if (!command.ids.isEmpty && (!logCredit || state.messages.loggedCount > 0)) {
      journal.write(command, undefined, done);
      return;
    }
    if (!command.ids.isEmpty) journal.applyUnlogged(command, undefined);
    journal.afterWrites(done);
  }

  #seal(done: () => void): void {
    this.stop();
    this.#options.journal.write({ kind: "seal" }, undefined, () => {
      done();
      this.#options.sealed();
    });
  }
}
