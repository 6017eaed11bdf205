import { Deadline } from "../flow/deadline.ts";
import { Amendments } from "./amendments.ts";
import { Attachment, type Verdict } from "./attachment.ts";
import { Backlog } from "./backlog.ts";
import { type Audience, type Consumer, RoundRobin } from "./consumers.ts";
import { Dispatcher, type Getter, type Lease } from "./dispatcher.ts";
import { type Courier, Disposal } from "./disposal.ts";
import { Holdings } from "./holdings.ts";
import type { IdRanges } from "./id-ranges.ts";
import { Intake, type IntakeOptions, type Offer } from "./intake.ts";
import type { AnswerTo, Counts, DeleteConditions, Question, SealAnswer } from "./questions.ts";
import type { Sender } from "./senders.ts";
import { SingleActive } from "./single-active.ts";
import { Sorter } from "./sorter.ts";
import type { Batch } from "./state/batch.ts";
import type { QueueCommand } from "./state/commands.ts";

export interface LeaderOptions extends IntakeOptions {
  readonly lease: Lease;
  readonly courier: Courier;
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
  readonly holdings = new Holdings();
  readonly audience: Audience;
  readonly #options: LeaderOptions;
  readonly #backlog: Backlog;
  readonly #amendments: Amendments;
  readonly #disposal: Disposal;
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
    const { state, clock, lease, courier } = options;
    const { isSingleActive } = options.rules();
    const backlog = new Backlog(options, () => this.#dispatcher.request());
    const audience = isSingleActive ? new SingleActive(this.holdings, clock) : new RoundRobin();
    const amendments = new Amendments(options);
    const disposal = new Disposal(options, amendments, courier, () => this.#intake.relieved());
    this.#options = options;
    this.audience = audience;
    this.#backlog = backlog;
    this.#amendments = amendments;
    this.#disposal = disposal;
    this.#dispatcher = new Dispatcher(options, { lease, backlog, audience, amendments, disposal });
    this.#intake = new Intake(options, backlog, audience, disposal);
    this.#sorter = new Sorter(state, backlog, this.holdings, amendments, disposal);
    this.#expiry = new Deadline(clock, () => {
      const { count } = state;
      this.#seal(() => courier.queueExpired(count));
    });
    for (const level of state.levels.values()) this.#sorter.sortLevel(level);
    if (this.holdings.unclaimed.size === 0 && !isSingleActive) this.closeClaims();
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
      unacknowledged: this.holdings.heldCount,
      deadLetters: this.#disposal.count,
      consumers: this.audience.count,
    };
  }

  /** How many dead letters wait, if they are so many that the queue's publishers are held. Otherwise 0. */
  get backedUpDeadLetters(): number {
    return this.#disposal.isBackedUp ? this.#disposal.count : 0;
  }

  get traffic(): Traffic {
    const { deliveredCount: delivered, redeliveredCount: redelivered } = this.#dispatcher;
    return { published: this.#publishedCount, delivered, redelivered, acknowledged: this.#acknowledgedCount };
  }

  /** `lost` are the ids that the node claims and that are no longer its. */
  attach({ member, boot }: Sender, claimed: IdRanges): { attachment: Attachment; lost: IdRanges } {
    const { attachments } = this.holdings;
    if (attachments.get(member)?.boot !== boot) this.expel(member);
    const earlier = attachments.get(member);
    const attachment = new Attachment(this, boot);
    const lost = this.holdings.claim(attachment, earlier, claimed);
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
    const attachment = this.holdings.attachments.get(member);
    if (!attachment) return;
    this.holdings.attachments.delete(member);
    this.#dissolve(attachment);
    if (this.#isServing) this.#consumerLeft(() => {});
  }

  /** Every node has attached or is out, so nobody holds what is still unclaimed. */
  closeClaims(): void {
    this.resolve("release", this.holdings.unclaimed.takeAll());
    this.#dispatcher.start();
    this.holdings.closeClaims();
  }

  /** The state has applied a command of this leader's, and `batch` is what that has added. */
  applied(command: QueueCommand, batch: Batch | undefined): void {
    if ("ids" in command) this.#amendments.applied(command);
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
    this.#amendments.flush();
    if (this.#isServing) this.#intake.take(offer);
  }

  consume(consumer: Consumer, answer: (accepted: boolean) => void): void {
    if (!this.#isServing) return;
    const { isExclusive } = consumer.terms;
    const isShared = this.audience.count > 0 || this.#options.rules().isSingleActive;
    const accepted = !this.#exclusiveConsumer && !(isExclusive && isShared);
    if (accepted) {
      this.audience.add(consumer);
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
    this.audience.wake(consumer);
    this.#dispatcher.roomGained();
  }

  get(getter: Getter): void {
    this.#used();
    this.#dispatcher.get(getter);
  }

  /** For messages that a node held. */
  resolve(verdict: Verdict, ids: IdRanges, answer?: () => void): void {
    if (!this.#isServing) return;
    const amendments = this.#amendments;
    const { deadLetter, deliveryLimit, isSingleActive } = this.#options.rules();
    if (verdict === "requeue" || verdict === "release") {
      if (verdict === "requeue" && deliveryLimit !== undefined) amendments.add("return", ids);
      this.#sorter.putBack(ids, deliveryLimit ?? Number.POSITIVE_INFINITY);
      this.#dispatcher.request();
      answer?.();
      return;
    }
    if (verdict === "ack") {
      this.#acknowledgedCount += ids.count;
      amendments.add("remove", ids);
    } else {
      if (deadLetter) amendments.add("reject", ids);
      this.#disposal.take("rejected", ids);
    }
    if (answer) amendments.afterAll(answer);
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
    else answer({ ...this.counts, hasIdleConsumer: this.#backlog.count === 0 && this.audience.next() !== undefined });
    this.#amendments.flush();
  }

  /** The node is about to stop. Its consumers leave because they are thrown out, which deletes no queue. */
  prepareToLeave(): void {
    this.#isLeaving = true;
  }

  /** Writes down all that spares the next leader from repeating or flagging a message, and stops. */
  leave(): void {
    if (!this.#isServing) return;
    this.#amendments.flush();
    this.#dispatcher.rest();
    this.stop();
  }

  stop(): void {
    this.#isServing = false;
    this.#dispatcher.stop();
    this.#amendments.stop();
    this.#disposal.stop();
    this.#expiry.clear();
    this.#options.holds.set(undefined);
  }

  #purge(answer: (count: number) => void): void {
    const ready = this.#backlog.takeAll();
    const count = ready.count + this.#disposal.purge();
    this.#amendments.add("remove", ready);
    this.#amendments.afterAll(() => answer(count));
    this.#dispatcher.request();
  }

  #sealIf({ ifUnused, ifEmpty }: DeleteConditions, answer: (result: SealAnswer) => void): void {
    const { count } = this.#intake.length;
    if (ifEmpty && count + this.#disposal.count > 0) answer("not-empty");
    else if (ifUnused && this.audience.count > 0) answer("in-use");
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
    this.audience.remove(consumer);
    this.#used();
    this.#dispatcher.request();
  }

  #consumerLeft(done: () => void): void {
    // A node that is attaching again has yet to say which of its consumers are left.
    const wasLast = this.#hasHadConsumer && this.audience.count === 0 && !this.holdings.isAnyResuming;
    if (wasLast && this.#options.autoDelete && !this.#isLeaving) {
      this.#seal(done);
      return;
    }
    if (wasLast) this.#dispatcher.rest();
    done();
  }

  #used(): void {
    const isInUse = this.audience.count > 0 || !this.#isServing;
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
