import { SETTLED } from "../../support/amqp10-endpoints.ts";
import { ANNOTATIONS } from "../modifications.ts";
import { Taker } from "../taker.ts";

/** What it keeps granting when it wants no limit. */
const AMPLE_CREDIT = 50;
/** The ways to say each disposition. */
const OUTCOMES = {
  acked: [{ kind: "accepted" }],
  rejected: [{ kind: "rejected" }, { kind: "modified", undeliverableHere: true, annotations: ANNOTATIONS }],
  requeued: [
    { kind: "released" },
    { kind: "modified" },
    { kind: "modified", deliveryFailed: true },
    { kind: "modified", deliveryFailed: true, annotations: ANNOTATIONS },
  ],
};

/** Takes messages by link credit, polls by draining it, and pauses by taking it back. */
export class LinkTaker extends Taker {
  #session;
  #link;
  /** The highest delivery count that it has granted, and has not seen taken back. */
  #limit = 0;
  /** Undefined while it grants nothing of its own accord. */
  #prefetchCount;
  /** Deliveries in a row that are about to get the same outcome. */
  #range;

  async begin(isPolling) {
    const { client } = this;
    this.#session = this.world.random.percent(70) ? client.sharedSession : await client.begin();
    this.isSubscribed = !isPolling;
    const source = { kind: "source", address: `/queues/${this.queue.name}` };
    this.#link = this.#session.raw.beginAttach({ role: true, source, ...(this.isAutoAck && SETTLED) });
    this.#session.takers.set(this.#link, this);
  }

  async poll() {
    const countBefore = this.#link.count;
    const { deliveryCount } = await this.#ask(1 + this.world.random.below(3), { drain: true });
    this.client.demand(
      deliveryCount === this.#limit,
      "drain",
      `has granted ${this.#limit} at ${countBefore}, and is told ${deliveryCount}`,
    );
    this.world.count("drains");
  }

  /** The credit follows the attach without waiting for its answer. */
  subscribe(prefetchCount) {
    this.#prefetchCount = prefetchCount;
    this.#topUp();
    return this.client.unlessClosed(this.#link.next("attach"));
  }

  async unsubscribe() {
    this.#prefetchCount = undefined;
    await this.#ask(0, { echo: true });
    this.#limit = this.#link.count;
    this.world.count("pauses");
  }

  settle(id, disposition) {
    const { random, scheduler } = this.world;
    const state = random.pick(OUTCOMES[disposition]);
    if (state.kind === "modified") this.world.count("modifiedOutcomes");
    if (this.#range?.state === state && this.#range.last + 1 === id) return void this.#range.last++;
    this.#sendRange();
    this.#range = { first: id, last: id, state };
    scheduler.after(0, () => this.#sendRange());
  }

  async end() {
    const { client } = this;
    this.#prefetchCount = undefined;
    this.#sendRange();
    await (this.#session === client.sharedSession ? client.unlessClosed(this.#link.leave()) : this.#session.end());
    this.#session.takers.delete(this.#link);
  }

  /** Its link has just counted a frame. */
  takeTransfer() {
    const { client } = this;
    const { count, deliveries } = this.#link;
    client.demand(count <= this.#limit, "link credit", `gets delivery ${count} with credit up to ${this.#limit}`);
    const delivery = deliveries.items.pop();
    if (!delivery) return;
    const { id, settled, frames, body, header, messageAnnotations } = delivery;
    client.demand(Boolean(settled) === this.isAutoAck, "the settle mode", `gets ${id} in the other`);
    this.world.count(frames > 1 ? "deliveriesInManyFrames" : "deliveriesInOneFrame");
    const returns = Math.max(header.deliveryCount ?? 0, messageAnnotations["x-delivery-count"] ?? 0);
    this.take(id, {
      body,
      redelivered: !header.firstAcquirer,
      returns,
      notice: messageAnnotations["x-opt-deaths"]?.[0],
    });
    this.#topUp();
  }

  #topUp() {
    const prefetchCount = this.#prefetchCount;
    if (prefetchCount === undefined) return;
    const credit = prefetchCount === 0 ? AMPLE_CREDIT : prefetchCount - this.heldCount;
    const isDue = prefetchCount > 0 || 2 * (this.#limit - this.#link.count) < AMPLE_CREDIT;
    if (isDue && this.#link.count + credit > this.#limit) this.#link.flow(this.#grant(credit));
  }

  /** Returns the fields of the flow. Some count from the start, as if every delivery were still on its way. */
  #grant(credit) {
    const limit = this.#link.count + credit;
    const deliveryCount = credit > 0 && this.world.random.percent(30) ? 0 : this.#link.count;
    this.#limit = Math.max(this.#limit, limit);
    return { deliveryCount, linkCredit: limit - deliveryCount, ...this.#session.window };
  }

  async #ask(credit, fields) {
    const answer = await this.client.unlessClosed(this.#link.ask({ ...this.#grant(credit), ...fields }));
    this.client.demand(answer.linkCredit === 0, "link credit", `is left with ${answer.linkCredit}`);
    return answer;
  }

  #sendRange() {
    const range = this.#range;
    this.#range = undefined;
    if (!range || this.client.closed) return;
    const { first, last, state } = range;
    if (last > first) this.world.count("settledRanges");
    this.#link.settle(first, state, { last, settled: this.world.random.percent(80) });
    this.#topUp();
  }
}
