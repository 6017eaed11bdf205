import type { Timer } from "../../platform/clock.ts";
import { Coalescer } from "../../primitives/coalescer.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import type { Consumer } from "../../queue/leader/consumers/consumer.ts";
import { MessageView } from "../../queue/message/layout.ts";
import type { Modification } from "../../queue/modifications/modification.ts";
import type { AnswerTo, Question } from "../../queue/questions.ts";
import type { Disposition, Getter, Leader, Offer } from "../../queue/requests.ts";
import { Inbox, type Unpassed } from "./inbox.ts";
import type { FromLeader, Got, ToLeader } from "./protocol.ts";
import type { InboxOwner, WindowPool } from "./window.ts";

type Send = (said: ToLeader, blobs?: readonly Buffer[]) => void;

/**
 * How long messages wait here for shared prefetch before the leader is asked whether another consumer would take them.
 * Most get in at the next ack.
 */
const KEPT_OUT_MS = 250;

/** This node's handle on a queue's leader on another node. It lasts while both the link and the leader epoch do. */
export class RemoteLeader implements Leader, InboxOwner {
  readonly held: IdSet;
  readonly #send: Send;
  readonly #windows: WindowPool;
  readonly #lost: (ids: IdRanges) => void;
  readonly #offers = new Map<number, Offer>();
  readonly #answers = new Map<number, (value: never, blobs: readonly Buffer[]) => void>();
  readonly #inboxes = new Map<Consumer | number, Inbox>();
  readonly #toUpdate = new Set<Inbox>();
  readonly #keptOut = new Set<Inbox>();
  readonly #serveSoon: Coalescer = Coalescer.untilTurnEnds(() => this.#serve());
  /** Set from when a message is kept out until the leader has said whether it has an idle consumer. */
  #offerTimer: Timer | undefined;
  #lastRequest = 0;
  #maxBodyBytes = 0;
  #isLive = true;

  /** `lost` is called with those of the `claimed` deliveries that the leader does not leave to this node. */
  constructor(send: Send, windows: WindowPool, claimed: IdRanges, lost: (ids: IdRanges) => void) {
    this.held = IdSet.of(claimed);
    this.#send = send;
    this.#windows = windows;
    this.#lost = lost;
  }

  resume(): void {
    this.#send({ kind: "resume" });
  }

  suspend(): void {
    this.#isLive = false;
    this.#offerTimer?.cancel();
    this.#windows.owners.delete(this);
    for (const inbox of this.#inboxes.values()) inbox.close();
  }

  enqueue(offer: Offer): void {
    const { stamp, shape, level, transient, isDeadLetter, isMoved, bytes } = offer;
    const settling = offer.settling?.toJSON();
    const { sequence, answeredBelow } = stamp;
    this.#offers.set(sequence, offer);
    this.#send(
      {
        kind: "enqueue",
        sequence,
        answeredBelow,
        shape,
        level,
        transient: transient.toJSON(),
        isDeadLetter,
        isMoved,
        settling,
      },
      [bytes],
    );
  }

  consume(consumer: Consumer, answer: (accepted: boolean) => void): void {
    const request = this.#expect((accepted: boolean) => {
      if (!accepted) this.#forget(consumer);
      answer(accepted);
    });
    const inbox = new Inbox(request, consumer, this, this.#windows, () => this.wake(consumer));
    this.#inboxes.set(consumer, inbox).set(request, inbox);
    this.#windows.owners.add(this);
    this.reviewRoom();
    this.#send({ kind: "consume", request, terms: consumer.terms });
    this.wake(consumer);
  }

  cancel(consumer: Consumer, answer: () => void): void {
    const request = this.#expect(() => {
      const unpassed = this.#forget(consumer);
      if (unpassed && !unpassed.isEmpty) this.#settle("release", unpassed, answer);
      else answer();
    });
    this.#send({ kind: "cancel", request, consumer: this.#inboxes.get(consumer)?.number ?? 0 });
  }

  wake(consumer: Consumer): void {
    this.#markForUpdate(this.#inboxes.get(consumer));
  }

  reviewRoom(): void {
    const maxBodyBytes = this.#windows.maxBodyBytes(this);
    if (maxBodyBytes === this.#maxBodyBytes) return;
    this.#maxBodyBytes = maxBodyBytes;
    for (const inbox of this.#inboxes.values()) this.#markForUpdate(inbox);
  }

  get(getter: Getter): void {
    const request = this.#expect((got: Got | number | undefined, [bytes]) => {
      if (!got) return getter.empty();
      if (typeof got === "number") return getter.tooLarge(got);
      const message = new MessageView().moveTo(bytes as Buffer, 0);
      this.held.add(got.id);
      getter.deliver(got.id, message, got.redelivered, got.leftCount);
    });
    this.#send({ kind: "get", request, maxBytes: getter.maxBytes });
  }

  settle(disposition: Disposition, ids: IdRanges, answer: () => void, modification?: Modification): void {
    this.#settle(disposition, this.held.take(ids), answer, modification);
  }

  ask<Q extends Question>(question: Q, answer: (value: AnswerTo<Q>) => void): void {
    this.#send({ kind: "ask", request: this.#expect(answer), question });
  }

  receive(said: FromLeader, blobs: readonly Buffer[]): void {
    switch (said.kind) {
      case "attached":
        this.#lost(this.held.take(new IdRanges(said.lost)));
        break;
      case "handled":
        this.#offers.get(said.sequence)?.handled();
        break;
      case "enqueued":
        this.#offers.get(said.sequence)?.answered(new IdRanges(said.rejected));
        this.#offers.delete(said.sequence);
        break;
      case "deliver": {
        const inbox = this.#inboxes.get(said.consumer);
        if (inbox) inbox.consumer.terms.activeSinceMs = said.activeSinceMs;
        inbox?.receive(new IdRanges(said.ids), blobs[0] as Buffer, said.redelivered);
        this.#markForUpdate(inbox);
        break;
      }
      case "answer":
        this.#answers.get(said.request)?.(said.value as never, blobs);
        this.#answers.delete(said.request);
        break;
    }
  }

  #settle(disposition: Disposition, ids: IdRanges, answer: () => void, modification?: Modification): void {
    this.#send({ kind: "resolve", request: this.#expect(answer), disposition, ids: ids.toJSON(), modification });
  }

  #expect<Value>(answer: (value: Value, blobs: readonly Buffer[]) => void): number {
    this.#answers.set(++this.#lastRequest, answer);
    return this.#lastRequest;
  }

  /** Returns the messages that were sent for the consumer and that it never got. */
  #forget(consumer: Consumer): IdRanges | undefined {
    const inbox = this.#inboxes.get(consumer);
    if (!inbox) return undefined;
    this.#inboxes.delete(consumer);
    this.#inboxes.delete(inbox.number);
    this.#toUpdate.delete(inbox);
    this.#keptOut.delete(inbox);
    const { fresh, redelivered } = inbox.close();
    redelivered.addAll(fresh);
    return redelivered;
  }

  #markForUpdate(inbox: Inbox | undefined): void {
    if (!inbox) return;
    this.#toUpdate.add(inbox);
    this.#serveSoon.request();
  }

  #serve(): void {
    for (const inbox of this.#isLive ? this.#toUpdate : []) {
      inbox.pass();
      const allowance = inbox.newAllowance(this.#maxBodyBytes);
      if (allowance) this.#send({ kind: "allow", consumer: inbox.number, allowance });
      if (inbox.isKeptOut) this.#keepOut(inbox);
    }
    this.#toUpdate.clear();
  }

  #keepOut(inbox: Inbox): void {
    this.#keptOut.add(inbox);
    this.#offerTimer ??= this.#windows.clock.after(KEPT_OUT_MS, () =>
      this.ask({ kind: "count" }, ({ hasIdleConsumer = false }) => this.#reviewKeptOut(hasIdleConsumer)),
    );
  }

  /**
   * Gives back messages that wait for shared prefetch, if another consumer is idle. If none is, they stay, or the
   * channel's busier queues could take the prefetch every time. Those of a paused consumer go back in any case, since
   * a client that polls is never idle.
   */
  #reviewKeptOut(hasIdleConsumer: boolean): void {
    this.#offerTimer = undefined;
    for (const inbox of this.#keptOut) {
      if (inbox.isKeptOut && (hasIdleConsumer || inbox.consumer.isPaused)) this.#giveBack(inbox.takeUnpassed());
      this.#markForUpdate(inbox);
    }
    this.#keptOut.clear();
  }

  #giveBack({ fresh, redelivered }: Unpassed): void {
    if (!redelivered.isEmpty) this.#settle("release", redelivered, () => {});
    if (!fresh.isEmpty) this.#send({ kind: "give-back", ids: fresh.toJSON() });
  }
}
