import { textField } from "../../src/amqp/field-table.ts";
import { PropertyList } from "../../src/amqp/property-list.ts";
import { QueueReplica } from "../../src/groups/queue-replica.ts";
import { IdSet } from "../../src/primitives/ids/id-set.ts";
import { MessageView } from "../../src/queue/message/layout.ts";
import { bodyFrame, headerFrame, methodFrame } from "../support/frames.ts";
import { pickDelayMs, Queue } from "./queues.ts";
import { tapBefore } from "./tap.ts";

const POLL_MS = 100;
/** A longer wait leaves time for sorting, which may swap messages that are due in the same millisecond. */
const MAX_ORDERED_DELAY_MS = 5000;

/** The user of the run that is under way. */
let user = null;

tapBefore(QueueReplica.prototype, "write", ({ record }, command, bytes) => {
  if (bytes && record.name === user?.queue.name) user.entering(command, bytes);
});

/**
 * Publishes to a delayed exchange. Each message that is confirmed must come at least once, and none early. Those of one
 * channel and one delay enter the queue in their order, also if the queue is full or down.
 */
export class DelayedExchangeUser {
  queue = new Queue("released", "quorum");
  #world;
  /** By number. */
  #dueAtMs = [];
  /** By number, the message of the same channel and delay that was published just before. */
  #earlier = [];
  #confirmed = new Set();
  #entered = new Set();
  #arrived = new Set();

  constructor(world) {
    this.#world = world;
    user = this;
    if (world.random.percent(50)) this.queue.limit = { messages: 1, overflow: "reject-publish" };
  }

  async declare(client) {
    const { name, arguments: given } = this.queue;
    const table = new Map([["x-delayed-type", textField("fanout")]]);
    await client.call("exchange.declare", {
      exchange: "later",
      type: "x-delayed-message",
      durable: true,
      arguments: table,
    });
    await client.call("queue.declare", { queue: name, durable: true, arguments: given });
    await client.call("queue.bind", { queue: name, exchange: "later" });
  }

  async publish(client) {
    const world = this.#world;
    const unanswered = new Map();
    const lastByDelay = new Map();
    client.on["basic.ack"] = ({ deliveryTag, multiple }) => {
      for (const [tag, number] of unanswered) {
        if (tag !== deliveryTag && !(multiple && tag < deliveryTag)) continue;
        unanswered.delete(tag);
        this.#confirmed.add(number);
      }
    };
    client.on["basic.nack"] = () => client.hangUp();
    await client.call("confirm.select");
    for (let tag = 1; !world.isCalm; tag++) {
      const delayMs = pickDelayMs(world.random);
      const number = this.#dueAtMs.push(world.clientProcess.wallMs() + delayMs) - 1;
      const [properties, body] = [new PropertyList(), Buffer.from(String(number))];
      properties.headers = new Map([["x-delay", { type: "signedint", value: delayMs }]]);
      unanswered.set(tag, number);
      this.#earlier[number] = lastByDelay.get(delayMs);
      if (delayMs < MAX_ORDERED_DELAY_MS) lastByDelay.set(delayMs, number);
      const method = methodFrame(1, "basic.publish", { exchange: "later" });
      client.write(Buffer.concat([method, headerFrame(1, body.length, properties.encode()), bodyFrame(1, body)]));
      await client.sleep(world.random.below(400));
    }
    while (unanswered.size > 0) await client.sleep(POLL_MS);
  }

  entering({ shape, rejected }, bytes) {
    const [view, refused] = [new MessageView(), IdSet.of(rejected)];
    if (refused.size > 0) this.#world.count("releasesTurnedAway");
    for (let offset = 0; offset < shape.count; offset++) {
      const number = Number(view.moveTo(bytes, view.end).body.toString());
      if (refused.has(offset)) continue;
      const earlier = this.#earlier[number];
      const isInOrder = earlier === undefined || this.#entered.has(earlier);
      this.#world.demand(isInOrder, "order of a delayed exchange", `message ${number} enters before ${earlier}`);
      this.#entered.add(number);
    }
  }

  /** It never ends, since a repeat may come at any time. */
  async consume(client) {
    const world = this.#world;
    client.on["basic.deliver"] = ({ deliveryTag }, body) => {
      const number = Number(body.toString());
      world.demand(
        world.clientProcess.wallMs() >= this.#dueAtMs[number],
        "nothing is early",
        `delayed message ${number}`,
      );
      world.count("releasedByExchange");
      this.#arrived.add(number);
      client.send("basic.ack", { deliveryTag });
    };
    await client.call("basic.consume", { queue: this.queue.name });
    for (;;) await client.sleep(10 * POLL_MS);
  }

  /** Also waits out the messages that may have been taken without a confirm. */
  async allArrived() {
    const { clientProcess, scheduler } = this.#world;
    const isPending = () =>
      this.#dueAtMs.some((dueAtMs) => dueAtMs > clientProcess.wallMs()) ||
      [...this.#confirmed].some((number) => !this.#arrived.has(number));
    while (isPending()) await scheduler.sleep(POLL_MS);
  }
}
