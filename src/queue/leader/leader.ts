import { Deadline } from "../../primitives/deadline.ts";
import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import type { AnswerTo, Counts, DeleteConditions, Question, SealAnswer } from "../questions.ts";
import type { Batch } from "../state/batch.ts";
import type { QueueCommand } from "../state/commands.ts";
import type { Sender } from "../state/senders.ts";
import { Attachment, type Disposition } from "./attachment.ts";
import { Backlog } from "./backlog.ts";
import { type Consumer, type ConsumerSelector, RoundRobin } from "./consumers/round-robin.ts";
import { SingleActive } from "./consumers/single-active.ts";
import { DeadLetterBuffer, type DeadLetterSink } from "./dead-letter-buffer.ts";
import { DeliveryOwners } from "./delivery-owners.ts";
import { Dispatcher, type Getter, type Lease } from "./dispatcher.ts";
import { Intake, type IntakeOptions, type Offer } from "./intake.ts";
import { SettlementBuffer } from "./settlement-buffer.ts";
import { Sorter } from "./sorter.ts";

export interface LeaderOptions extends IntakeOptions {
  readonly lease: Lease;
  readonly deadLetterSink: DeadLetterSink;
  readonly autoDelete: boolean;
  /** A node has said all that it holds, and which consumers it has. */
  readonly resumed: () => void;
  /** The seal is durable, so the queue can leave the catalog. */
  readonly sealed: () => void;
}

/** Since this leader began. */
export interface Traffic {
  readonly published: number;
  readonly delivered: number;
  readonly redelivered: number;
  readonly acknowledged: number;
}

/** The one place where a queue's choices are made. It lasts for one term at most. */
export class QueueLeader {
  readonly owners = new DeliveryOwners();
  readonly consumers: ConsumerSelector;
  readonly #options: LeaderOptions;
  readonly #backlog: Backlog;
  readonly #settlements: SettlementBuffer;
  readonly #deadLetters: DeadLetterBuffer;
  readonly #dispatcher: Dispatcher;
  readonly #intake: Intake;
  readonly #sorter: Sorter;
  readonly #expiry: Deadline;
  #exclusiveConsumer: Consumer | undefined;
  #publishedCount = 0;
  #acknowledgedCount = 0;
  #hasHadConsumer = false;
  #isServing = true;
  #isLeaving = false;

  constructor(options: LeaderOptions) {
    const { state, clock, lease, deadLetterSink } = options;
    const { isSingleActive } = options.rules();
    const backlog = new Backlog(options, () => this.#dispatcher.request());
    const consumers = isSingleActive ? new SingleActive(this.owners, clock) : new RoundRobin();
    const settlements = new SettlementBuffer(options);
    const deadLetters = new DeadLetterBuffer(options, settlements, deadLetterSink, () => this.#intake.relieved());
    this.#options = options;
    this.consumers = consumers;
    this.#backlog = backlog;
    this.#settlements = settlements;
    this.#deadLetters = deadLetters;
    this.#dispatcher = new Dispatcher(options, { lease, backlog, consumers, settlements, deadLetters });
    this.#intake = new Intake(options, backlog, consumers, deadLetters);
    this.#sorter = new Sorter(state, backlog, this.owners, settlements, deadLetters);
    this.#expiry = new Deadline(clock, () => {
      const { count } = state;
      this.#seal(() => deadLetterSink.queueExpired(count));
    });
    for (const level of state.levels.values()) this.#sorter.sortLevel(level);
    if (this.owners.unclaimed.size === 0 && !isSingleActive) this.closeClaims();
    this.#used();
    if (state.isSealed) {
      this.stop();
      options.sealed();
    }
  }

  get counts(): Counts {
    return {
      ready: this.#backlog.count,
      readyBytes: this.#backlog.bodyBytes,
      unacknowledged: this.owners.heldCount,
      deadLetters: this.#deadLetters.count,
      consumers: this.consumers.count,
    };
  }

  /** How many dead letters wait, if they are so many that the queue's publishers are held. Otherwise 0. */
  get backedUpDeadLetters(): number {
    return this.#deadLetters.isBackedUp ? this.#deadLetters.count : 0;
  }

  get traffic(): Traffic {
    const { deliveredCount: delivered, redeliveredCount: redelivered } = this.#dispatcher;
    return { published: this.#publishedCount, delivered, redelivered, acknowledged: this.#acknowledgedCount };
  }

  /** `lost` are the ids that the node claims and that are no longer its. */
  attach({ member, boot }: Sender, claimed: IdRanges): { attachment: Attachment; lost: IdRanges } {
    const { attachments } = this.owners;
    if (attachments.get(member)?.boot !== boot) this.expel(member);
    const earlier = attachments.get(member);
    const attachment = new Attachment(this, boot);
    const lost = this.owners.claim(attachment, earlier, claimed);
    attachments.set(member, attachment);
    if (earlier) this.#dissolve(earlier);
    return { attachment, lost };
  }

  resumed(): void {
    this.#dispatcher.request();
    this.#options.resumed();
    // The node may have come back without the consumers that it had.
    if (this.#isServing) this.#consumerLeft(() => {});
  }

  /** The node's lease is over, or it has restarted: its consumers end, and what it held goes to others. */
  expel(member: string): void {
    const attachment = this.owners.attachments.get(member);
    if (!attachment) return;
    this.owners.attachments.delete(member);
    this.#dissolve(attachment);
    if (this.#isServing) this.#consumerLeft(() => {});
  }

  /** Every node has attached or is out, so nobody holds what is still unclaimed. */
  closeClaims(): void {
    this.resolve("release", this.owners.unclaimed.takeAll());
    this.#dispatcher.start();
    this.owners.closeClaims();
  }

  /** The state has applied a command of this leader's, and `batch` is what that has added. */
  applied(command: QueueCommand, batch: Batch | undefined): void {
    if ("ids" in command) this.#settlements.applied(command);
    if (command.kind !== "enqueue") return;
    this.#intake.applied(command);
    if (!batch) return;
    this.#publishedCount += batch.liveCount;
    this.#sorter.sortNew(batch, command.rejected);
    this.#dispatcher.request();
  }

  leaseRenewed(): void {
    this.#dispatcher.request();
  }

  rulesChanged(): void {
    this.#dispatcher.request();
    this.#used();
  }

  enqueue(offer: Offer): void {
    this.#settlements.flush();
    if (this.#isServing) this.#intake.take(offer);
  }

  consume(consumer: Consumer, answer: (accepted: boolean) => void): void {
    if (!this.#isServing) return;
    const { isExclusive } = consumer.terms;
    const isShared = this.consumers.count > 0 || this.#options.rules().isSingleActive;
    const accepted = !this.#exclusiveConsumer && !(isExclusive && isShared);
    if (accepted) {
      this.consumers.add(consumer);
      if (isExclusive) this.#exclusiveConsumer = consumer;
      this.#hasHadConsumer = true;
      this.#used();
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
    this.consumers.wake(consumer);
    this.#dispatcher.roomGained();
  }

  get(getter: Getter): void {
    this.#used();
    this.#dispatcher.get(getter);
  }

  /** For messages that a node held. */
  resolve(disposition: Disposition, ids: IdRanges, answer?: () => void): void {
    if (!this.#isServing) return;
    const settlements = this.#settlements;
    const { deadLetter, deliveryLimit, isSingleActive } = this.#options.rules();
    if (disposition === "requeue" || disposition === "release") {
      if (disposition === "requeue" && deliveryLimit !== undefined) settlements.add("return", ids);
      this.#sorter.putBack(ids, deliveryLimit ?? Number.POSITIVE_INFINITY);
      this.#dispatcher.request();
      answer?.();
      return;
    }
    if (disposition === "ack") {
      this.#acknowledgedCount += ids.count;
      settlements.add("remove", ids);
    } else {
      if (deadLetter) settlements.add("reject", ids);
      this.#deadLetters.take("rejected", ids);
    }
    if (answer) settlements.afterAll(answer);
    if (isSingleActive) this.#dispatcher.request();
  }

  /** For messages that were sent to a node unflagged, and reached no client there. */
  takeBack(ids: IdRanges): void {
    ids.forEachRange((from, to) => this.#backlog.listOf(from).markUnseen(from, to));
    this.resolve("release", ids);
  }

  answer(question: Question, answer: (value: AnswerTo<Question>) => void): void {
    if (!this.#isServing) return;
    this.#dispatcher.dispatch();
    if (question.kind === "declare") this.#used();
    if (question.kind === "seal") this.#sealIf(question, answer);
    else if (question.kind === "purge") this.#purge(answer);
    else answer({ ...this.counts, hasIdleConsumer: this.#backlog.count === 0 && this.consumers.next() !== undefined });
    this.#settlements.flush();
  }

  /** The node is about to stop. Its consumers leave because they are thrown out, which deletes no queue. */
  prepareToLeave(): void {
    this.#isLeaving = true;
  }

  /** Writes down all that spares the next leader from repeating or flagging a message, and stops. */
  leave(): void {
    if (!this.#isServing) return;
    this.#settlements.flush();
    this.#dispatcher.rest();
    this.stop();
  }

  stop(): void {
    this.#isServing = false;
    this.#dispatcher.stop();
    this.#settlements.stop();
    this.#deadLetters.stop();
    this.#expiry.clear();
    this.#options.holds.set(undefined);
  }

  #purge(answer: (count: number) => void): void {
    const ready = this.#backlog.takeAll();
    const count = ready.count + this.#deadLetters.purge();
    this.#settlements.add("remove", ready);
    this.#settlements.afterAll(() => answer(count));
    this.#dispatcher.request();
  }

  #sealIf({ ifUnused, ifEmpty }: DeleteConditions, answer: (result: SealAnswer) => void): void {
    const { count } = this.#intake.length;
    if (ifEmpty && count + this.#deadLetters.count > 0) answer("not-empty");
    else if (ifUnused && this.consumers.count > 0) answer("in-use");
    else this.#seal(() => answer(count));
  }

  /** This counts no failed delivery: the node may yet claim the message from the next leader, and requeue it itself. */
  #dissolve(attachment: Attachment): void {
    attachment.suspend();
    for (const consumer of attachment.consumers) this.#forget(consumer);
    this.resolve("release", attachment.held.takeAll());
  }

  #forget(consumer: Consumer): void {
    if (consumer === this.#exclusiveConsumer) this.#exclusiveConsumer = undefined;
    this.consumers.remove(consumer);
    this.#used();
    this.#dispatcher.request();
  }

  #consumerLeft(done: () => void): void {
    // A node that is attaching again has yet to say which of its consumers are left.
    const wasLast = this.#hasHadConsumer && this.consumers.count === 0 && !this.owners.isAnyResuming;
    if (wasLast && this.#options.autoDelete && !this.#isLeaving) {
      this.#seal(done);
      return;
    }
    if (wasLast) this.#dispatcher.rest();
    done();
  }

  #used(): void {
    const isInUse = this.consumers.count > 0 || !this.#isServing;
    this.#expiry.setIn(isInUse ? Number.POSITIVE_INFINITY : this.#options.rules().expiresMs);
  }

  #seal(done: () => void): void {
    this.stop();
    this.#options.journal.write({ kind: "seal" }, undefined, () => {
      done();
      this.#options.sealed();
    });
  }
}
