import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import type { Modification } from "../modifications/modification.ts";
import type { AnswerTo, Question } from "../questions.ts";
import type { Disposition, Getter, Leader, Offer } from "../requests.ts";
import { answerQuestion } from "./answers.ts";
import type { Consumer } from "./consumers/consumer.ts";
import type { DeliveryOwner } from "./delivery-owners.ts";
import type { LeaderParts } from "./parts.ts";

/** Handles the requests of one node, over one link, at a queue's leader. It knows which deliveries that node holds. */
export class Attachment implements Leader, DeliveryOwner {
  /** The number of its node's start. A node that has restarted holds none of the deliveries that it held before. */
  readonly boot: number;
  readonly held = new IdSet();
  isResumed = false;
  readonly #parts: LeaderParts;
  /** For each of the node's consumers, the one that the dispatcher has, which records its deliveries in `held`. */
  readonly #subscribed = new Map<Consumer, Consumer>();
  readonly #resumed: () => void;
  #isLive = true;

  /** `resumed` is called when the node has said which deliveries it holds and which consumers it has. */
  constructor(parts: LeaderParts, boot: number, resumed: () => void) {
    this.#parts = parts;
    this.boot = boot;
    this.#resumed = resumed;
  }

  resume(): void {
    this.isResumed = true;
    this.#parts.dispatcher.request();
    this.#resumed();
    // The node may have come back without the consumers that it had.
    this.#parts.subscriptions.checkUnused();
  }

  suspend(): void {
    this.#isLive = false;
  }

  /**
   * Ends the node's consumers and requeues what it holds. That counts as no failed delivery: the node may yet claim the
   * message from the next leader, and requeue it itself.
   */
  dissolve(): void {
    this.suspend();
    for (const consumer of this.#subscribed.values()) this.#parts.subscriptions.remove(consumer);
    this.#parts.settler.settle("release", this.held.takeAll());
  }

  enqueue(offer: Offer): void {
    const { lifetime, settlements, intake } = this.#parts;
    if (!lifetime.isServing) return;
    settlements.flushWithPublish();
    intake.take(offer);
  }

  consume(consumer: Consumer, answer: (accepted: boolean) => void): void {
    if (!this.#parts.lifetime.isServing) return;
    const recording: Consumer = {
      terms: consumer.terms,
      room: (messageBytes) => (this.#isLive ? consumer.room(messageBytes) : 0),
      deliver: (id, message, redelivered) => {
        this.held.add(id);
        consumer.deliver(id, message, redelivered);
      },
    };
    const isAccepted = this.#parts.subscriptions.add(recording);
    if (isAccepted) this.#subscribed.set(consumer, recording);
    answer(isAccepted);
  }

  cancel(consumer: Consumer, answer: () => void): void {
    const { lifetime, subscriptions } = this.#parts;
    if (!lifetime.isServing) return;
    subscriptions.remove(this.#subscribed.get(consumer) ?? consumer);
    this.#subscribed.delete(consumer);
    subscriptions.checkUnused(answer);
  }

  wake(consumer: Consumer): void {
    const recording = this.#subscribed.get(consumer);
    if (!recording) return;
    this.#parts.consumers.wake(recording);
    this.#parts.dispatcher.roomGained();
  }

  get(getter: Getter): void {
    const { lifetime, dispatcher, settler } = this.#parts;
    lifetime.used();
    dispatcher.get({
      maxBytes: getter.maxBytes,
      empty: () => getter.empty(),
      tooLarge: (bodyBytes) => getter.tooLarge(bodyBytes),
      deliver: (id, message, redelivered, leftCount) => {
        if (!this.#isLive) return settler.settle("release", new IdRanges([id, id + 1]));
        this.held.add(id);
        getter.deliver(id, message, redelivered, leftCount);
      },
    });
  }

  settle(disposition: Disposition, ids: IdRanges, answer: () => void, modification?: Modification): void {
    const held = this.held.take(ids);
    if (modification) this.#parts.settlements.modify(held, modification);
    this.#parts.settler.settle(disposition, held, answer);
  }

  /** For first deliveries that reached no client of the node. */
  giveBack(ids: IdRanges): void {
    this.#parts.settler.takeBack(this.held.take(ids));
  }

  ask<Q extends Question>(question: Q, answer: (value: AnswerTo<Q>) => void): void {
    // A question that had to wait is dropped if the node has attached again meanwhile, since it has then repeated it.
    this.#parts.owners.afterClaims(() => {
      if (this.#isLive) answerQuestion(this.#parts, question, answer as (value: AnswerTo<Question>) => void);
    });
  }
}
