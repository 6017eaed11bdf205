import { mapValue, stringValue } from "../../../src/amqp10/types/value.ts";
import { message as encodeMessage } from "../../support/amqp10-frames.ts";
import { bodyOf } from "../ledger.ts";
import { Publisher } from "../publisher.ts";
import { FIRST_SERIALS } from "./session.ts";

const [UNSETTLED, MIXED] = [0, 2];

function payloadOf(message, to) {
  const { isPersistent, priority, ttlMs, dueAtMs, group } = message;
  return encodeMessage(bodyOf(message), {
    header: { durable: isPersistent, priority, ttl: ttlMs },
    annotations:
      dueAtMs && mapValue("symbol", { "x-opt-delivery-time": { type: "timestamp", value: BigInt(dueAtMs) } }),
    properties: to && { to },
    applicationProperties: group && mapValue("string", { group: stringValue(group) }),
  });
}

/** Publishes as credit and window allow. Some messages are settled, some come in many frames, and some are aborted. */
export class LinkPublisher extends Publisher {
  #session = this.client.sharedSession;
  #link;
  /** The address that each message carries, if the link has none. */
  #to;
  #unansweredCount = 0;

  /** It also waits to be let to send again, so that credit or a window that never comes back keeps the run from ending. */
  get isAnswered() {
    return this.#unansweredCount === 0 && this.#maySend();
  }

  async attach() {
    const { random } = this.world;
    const address = `/queues/${this.queue.name}`;
    if (random.percent(25)) this.#to = address;
    const terms = { sndSettleMode: random.pick([UNSETTLED, MIXED]), initialDeliveryCount: random.pick(FIRST_SERIALS) };
    this.#link = await this.client.unlessClosed(this.#session.raw.sender(this.#to ? {} : address, terms));
  }

  publish(sizes) {
    return this.client.unlessClosed(this.#sendAll(sizes));
  }

  #maySend = () => this.#link.credit > 0 && this.#session.raw.window > 0;

  async #sendAll(sizes) {
    if (this.world.random.percent(50)) this.#useUpCredit();
    for (const sizeBytes of sizes) {
      if (!this.#maySend()) this.world.count("waitsForCredit");
      await this.#send(sizeBytes);
    }
  }

  /** The traffic is too light to use up a grant, but a sender may also give credit back by raising its count. */
  #useUpCredit() {
    const link = this.#link;
    if (link.credit <= 1) return;
    link.count = (link.count + link.credit - 1) >>> 0;
    link.flow({ linkCredit: 1, ...this.#session.window });
  }

  async #send(sizeBytes) {
    const { world } = this;
    const { random } = world;
    const link = this.#link;
    if (random.percent(5)) await this.#abort(this.draft(sizeBytes));
    const message = this.draft(sizeBytes);
    const settled = link.attach.sndSettleMode === MIXED && random.percent(30);
    const frameBytes = random.pick([700, 5000, 100_000, 100_000]);
    if (sizeBytes > frameBytes) world.count("publishesInManyFrames");
    const id = await link.post(payloadOf(message, this.#to), { frameBytes, settled });
    if (settled) return;
    this.#unansweredCount++;
    this.#session.awaitedOutcomes.set(id, (outcome) => this.#answer(message, outcome));
  }

  async #abort(message) {
    const { raw } = this.#session;
    message.isAborted = true;
    this.withdraw([message]);
    await raw.when(this.#maySend, () => this.#link.transfer(payloadOf(message, this.#to), { more: true }));
    await raw.when(
      () => raw.window > 0,
      () => this.#link.send("transfer", { aborted: true }),
    );
    this.world.count("abortedTransfers");
  }

  #answer(message, outcome) {
    this.#unansweredCount--;
    if (outcome === "released") return this.unroutable();
    this.world.count(`${outcome}Outcomes`);
    this.world.ledger[outcome === "accepted" ? "confirmed" : "nacked"](message);
  }
}
