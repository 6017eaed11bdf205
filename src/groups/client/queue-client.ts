import { type AmqpError, rethrowUnlessRefusal } from "../../amqp/errors.ts";
import type { AmqpValue } from "../../amqp10/types/value.ts";
import { describe } from "../../catalog/names.ts";
import type { QueueRecord } from "../../catalog/records.ts";

import type { Clock } from "../../platform/clock.ts";

import { Coalescer } from "../../primitives/coalescer.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import type { ActionBatch } from "../../primitives/scheduling/action-batch.ts";
import { Signal } from "../../primitives/signal.ts";
import type { Consumer } from "../../queue/leader/consumers/consumer.ts";
import { addedAnnotationsOf } from "../../queue/modifications/modification.ts";
import type { AnswerTo, Question } from "../../queue/questions.ts";
import type { Disposition, Getter, Leader } from "../../queue/requests.ts";
import type { QueueRules } from "../../queue/rules.ts";
import { levelFor } from "../../queue/state/priorities.ts";
import type { Sender } from "../../queue/state/senders.ts";
import type { QueueBehaviour } from "../../queue/types.ts";
import { behaviourOf } from "../../queue/types.ts";
import type { LeaderEpoch } from "../host/machine.ts";
import type { BatchBuilder, BatchPart, OutgoingMessage, PartSender, Traits } from "./batch-builder.ts";
import { factsFor } from "./message-facts.ts";
import type { BatchContext } from "./open-batches.ts";
import { OpenBatches } from "./open-batches.ts";
import { PendingBatches } from "./pending-batches.ts";
import { PendingSettlements } from "./pending-settlements.ts";

/** The answer to whatever was asked of a queue that has since been deleted. */
export const GONE: unique symbol = Symbol("gone");
export type OrGone<T> = T | typeof GONE;

export interface Subscriber extends Consumer {
  /** The queue has ended the subscription. */
  cancelled(): void;
}

/** Whoever may hold deliveries of a queue, such as a channel. */
export interface DeliveryHolder {
  /**
   * The holder may no longer settle these deliveries. If `isExpired`, this node was out of touch for too long, and
   * other consumers may have them now.
   */
  revoked(queue: QueueClient, ids: IdSet, isExpired: boolean): void;
}

export interface ModifiedOutcome {
  readonly deliveryFailed: boolean;
  readonly undeliverableHere: boolean;
  /** A map of message annotations. */
  readonly annotations?: AmqpValue | undefined;
}

export function dispositionOf({ deliveryFailed, undeliverableHere }: ModifiedOutcome): Disposition {
  return undeliverableHere ? "discard" : deliveryFailed ? "requeue" : "nack";
}

/** Where a queue is led. */
export interface LeaderLocation extends Sender {
  readonly epoch: LeaderEpoch;
}

/**
 * Attaches this node to a leader, claiming the deliveries that it holds. `lost` is called, at once or later, with those
 * that it may not keep.
 */
export type Attacher = (claimed: IdRanges, lost: (ids: IdRanges) => void) => Leader;

/** What a queue's client needs of its node. */
export interface ClientHost extends BatchContext {
  /** For what can wait until the event loop turns. */
  readonly actions: ActionBatch;
  readonly sender: Sender;
  readonly clock: Clock;
  /** A request is waiting for the queue to have a leader, so its group should start now if that was deferred. */
  leaderNeeded(queue: QueueRecord): void;
  /** Calls `send` as late as is possible without delaying the batch, so that more messages can join it. */
  whenBatchIsDue(queue: QueueClient, send: () => void): void;
}

interface Request {
  send(leader: Leader): void;
  end(failure: AmqpError | undefined): void;
}

/**
 * This node's handle on one queue, wherever that is led. It keeps every batch, settlement and request until it is
 * answered, and repeats them to each new leader, so that channels need not know of elections.
 */
export class QueueClient {
  record: QueueRecord;
  rules: QueueRules;
  /** How errors and flow states name the queue. */
  readonly label: string;
  readonly holders = new Set<DeliveryHolder>();
  /** Where the queue was last known to be led. It stays set while there is no leader. */
  leaderLocation: LeaderLocation | undefined;
  readonly behaviour: QueueBehaviour;
  readonly #open: OpenBatches;
  readonly #pending: PendingBatches;
  readonly #host: ClientHost;
  readonly #settlements = new PendingSettlements();
  readonly #requests = new Set<Request>();
  readonly #subscribers = new Set<Subscriber>();
  readonly #sendSettlementsSoon: Coalescer = Coalescer.untilTurnEnds(() => this.#sendSettlements());
  readonly #closed = new Signal();
  readonly #sendAcksSoon: Coalescer;
  /** As in `Offer`. */
  #settling: IdSet | undefined;
  #isSendDue = false;
  #leader: Leader | undefined;
  /** The deliveries that this node's clients hold, while there is no leader. Otherwise `#leader.held` has them. */
  #held: IdSet | undefined;
  #failure: AmqpError | undefined;
  #isGone = false;

  constructor(record: QueueRecord, rules: QueueRules, host: ClientHost) {
    this.#host = host;
    this.rules = rules;
    this.record = record;
    this.label = describe("queue", record);
    this.behaviour = behaviourOf(record);
    this.#open = new OpenBatches(host, (batch) => this.#send(batch));
    this.#pending = new PendingBatches(host.sender);
    this.#sendAcksSoon = Coalescer.untilLoopTurns(host.actions, () => this.#sendSettlements());
  }

  get isGone(): boolean {
    return this.#isGone;
  }

  get leader(): Leader | undefined {
    return this.#leader;
  }

  get leaderMember(): string | undefined {
    return this.#leader && this.leaderLocation?.member;
  }

  get pendingCommands(): number {
    return this.#pending.count;
  }

  get sentBatchCount(): number {
    return this.#pending.sentCount;
  }

  /** Whether anything is unanswered. */
  get isBusy(): boolean {
    return !this.#open.isEmpty || this.#pending.count + this.#requests.size + this.#settlements.unansweredCount > 0;
  }

  /** Attaches to a new leader and repeats all that is unanswered. News of an earlier epoch is ignored. */
  attach(leaderLocation: LeaderLocation, attacher: Attacher): void {
    const order = this.leaderLocation ? compare(leaderLocation.epoch, this.leaderLocation.epoch) : 1;
    if (order < 0 || (order === 0 && this.#leader)) return;
    this.detach();
    this.leaderLocation = leaderLocation;
    this.#failure = undefined;
    const claimed = this.#held?.toRanges() ?? new IdRanges();
    claimed.addAll(this.#settlements.reclaim());
    this.#held = undefined;
    const leader = attacher(claimed, (lost) => this.#revoke(IdSet.of(lost), true));
    const requests = [...this.#requests];
    this.#leader = leader;
    this.#settlements.resend(leader);
    for (const offer of this.#pending.all) leader.enqueue(offer);
    for (const subscriber of this.#subscribers) {
      leader.consume(subscriber, (accepted) => accepted || this.#dismiss(subscriber));
    }
    for (const request of requests) request.send(leader);
    leader.resume();
  }

  /** The leader's epoch, or the link to its node, has ended. All that is unanswered or held is kept for `attach`. */
  detach(): void {
    this.#leader?.suspend();
    this.#held = this.#leader?.held ?? this.#held;
    this.#leader = undefined;
  }

  /** The queue's only node is away. Until it is back, publishes are rejected, and all else fails with `failure`. */
  fail(failure: AmqpError): void {
    this.#failure = failure;
    this.detach();
    if (this.#held) this.#revoke(this.#held, false);
    this.#abandon();
  }

  /** The queue is deleted. Messages on their way to it are confirmed, as if they had arrived just before. */
  close(): void {
    this.#isGone = true;
    this.#failure = undefined;
    this.detach();
    this.#abandon();
    this.#closed.notify();
  }

  gone(): Promise<void> {
    return this.#closed.until(() => this.#isGone);
  }

  /** To be called before each `enqueue`. It may send a batch that is full, whose senders may be answered at once. */
  makeRoomFor(sizeBytes: number, traits: Traits): void {
    this.#open.makeRoomFor(this.#levelFor(traits), sizeBytes, traits);
  }

  /** Copies a message into the queue's next batch, and returns the part of that batch in which `sender` has it. */
  enqueue(sender: PartSender, message: OutgoingMessage, traits: Traits): BatchPart {
    const isTransient = !this.record.durable || (!traits.persistent && this.behaviour.keepsTransientInMemory);
    if (!this.#isSendDue) {
      this.#isSendDue = true;
      this.#host.whenBatchIsDue(this, this.#sendDueBatches);
    }
    const batch = this.#open.batchFor(this.#levelFor(traits), message, traits);
    return batch.add(
      sender,
      message,
      isTransient,
      traits.ttlMs,
      factsFor(this.rules, message, traits, this.#host.clock),
    );
  }

  /** Sends the batches that are being filled, without waiting until they are due. */
  sendBatches(): void {
    this.#open.sendAll();
  }

  /** Settles the messages from `from` up to, and without, `to`. */
  settle(from: number, to: number, disposition: Disposition): void {
    if (this.#isGone) return;
    // A leader of an older release knows no `nack`, and then no queue has delayed retries.
    this.#settlements.add(disposition === "nack" && !this.rules.retry ? "requeue" : disposition, from, to);
    // A requeue must get to the leader before it next dispatches. Acks can wait for those on other sockets.
    (disposition === "ack" ? this.#sendAcksSoon : this.#sendSettlementsSoon).request();
  }

  /** As `settle`, with the outcome `modified` of AMQP 1.0. */
  modify(from: number, to: number, outcome: ModifiedOutcome): void {
    const isFailed = outcome.deliveryFailed;
    const disposition = dispositionOf(outcome);
    const isKept = this.behaviour.countsFailedDeliveries && !this.#isGone;
    const annotations = isKept ? addedAnnotationsOf(outcome.annotations) : "";
    if (isKept && (isFailed || annotations !== "")) {
      this.#settlements.addModified(disposition, from, to, { isFailed, annotations });
      this.#sendSettlementsSoon.request();
    } else this.settle(from, to, disposition);
  }

  /** A transaction that is publishing will settle these messages for good. Call the result when it has published. */
  announceSettlement(from: number, to: number): () => void {
    this.#settling ??= new IdSet();
    this.#settling.addRange(from, to);
    return () => {
      this.sendBatches();
      this.#settling?.deleteRange(from, to);
    };
  }

  /**
   * Resolves when every settlement so far is durable. Any question makes the leader log them without its usual wait.
   */
  sync(): Promise<void> {
    this.#sendSettlements();
    if (this.#settlements.unansweredCount > 0) this.#leader?.ask({ kind: "count" }, () => {});
    return this.#settlements.allAnswered();
  }

  wake(subscriber: Subscriber): void {
    this.#leader?.wake(subscriber);
  }

  consume(subscriber: Subscriber): Promise<OrGone<boolean>> {
    return this.#request((leader, answer) =>
      leader.consume(subscriber, (accepted) => {
        if (accepted) this.#subscribers.add(subscriber);
        answer(accepted);
      }),
    );
  }

  async cancel(subscriber: Subscriber): Promise<void> {
    // If the queue fails meanwhile, that ends the subscription just as well.
    await this.#request<void>((leader, answer) =>
      leader.cancel(subscriber, () => {
        this.#subscribers.delete(subscriber);
        answer();
      }),
    ).catch(rethrowUnlessRefusal);
  }

  /** Resolves to whether `deliver` was called, or to the size of the next body if that is above `maxBytes`. */
  get(deliver: Getter["deliver"], maxBytes: number = Number.MAX_SAFE_INTEGER): Promise<OrGone<boolean | number>> {
    return this.#request((leader, answer) =>
      leader.get({
        maxBytes,
        deliver(id, message, redelivered, leftCount): void {
          deliver(id, message, redelivered, leftCount);
          answer(true);
        },
        empty: () => answer(false),
        tooLarge: answer,
      }),
    );
  }

  ask<const Q extends Question>(question: Q): Promise<OrGone<AnswerTo<Q>>> {
    return this.#request((leader, answer) => leader.ask(question, answer));
  }

  #levelFor({ priority }: Traits): number {
    // Message groups ignore priorities.
    if (this.rules.groups) return 0;
    return levelFor(priority, this.rules.maxPriority, this.behaviour);
  }

  readonly #sendDueBatches = (): void => {
    this.#isSendDue = false;
    this.sendBatches();
  };

  #send(batch: BatchBuilder): void {
    if (this.#isGone || this.#failure) {
      batch.turnAway(!this.#isGone);
      return;
    }
    const pending = this.#pending.add(batch, this.#settling?.size ? this.#settling.toRanges() : undefined);
    // An ack that came before this publish makes room for it under a length limit.
    this.#sendSettlements();
    if (this.#leader) this.#leader.enqueue(pending);
    else this.#host.leaderNeeded(this.record);
  }

  #request<T>(send: (leader: Leader, answer: (value: T) => void) => void): Promise<OrGone<T>> {
    return new Promise((resolve, reject) => {
      const request: Request = {
        send: (leader) =>
          send(leader, (value) => {
            // An earlier leader may still answer, though the request has been repeated to the next.
            if (leader === this.#leader && this.#requests.delete(request)) resolve(value);
          }),
        end: (failure) => (failure ? reject(failure) : resolve(GONE)),
      };
      this.sendBatches();
      if (this.#isGone || this.#failure) return request.end(this.#failure);
      this.#requests.add(request);
      this.#sendSettlements();
      if (this.#leader) request.send(this.#leader);
      else this.#host.leaderNeeded(this.record);
    });
  }

  #sendSettlements(): void {
    if (this.#leader) this.#settlements.sendTo(this.#leader);
  }

  #revoke(ids: IdSet, isExpired: boolean): void {
    if (ids.size > 0) for (const holder of this.holders) holder.revoked(this, ids, isExpired);
  }

  #dismiss(subscriber: Subscriber): void {
    this.#subscribers.delete(subscriber);
    subscriber.cancelled();
  }

  #abandon(): void {
    this.#held = undefined;
    this.#settlements.clear();
    for (const batch of this.#pending.all) batch.turnAway(!this.#isGone);
    this.sendBatches();
    for (const request of this.#requests) request.end(this.#failure);
    this.#requests.clear();
    for (const subscriber of this.#subscribers) this.#dismiss(subscriber);
  }
}

function compare(a: LeaderEpoch, b: LeaderEpoch): number {
  return a.term - b.term || a.number - b.number;
}
