import { textField } from "../../src/amqp/field-table.ts";
import { PropertyList } from "../../src/amqp/property-list.ts";
import { bodyFrame, headerFrame, methodFrame } from "../support/frames.ts";
import { bodyOf } from "./ledger.ts";
import { pickDelayMs, pickTtlMs } from "./queues.ts";

const POLL_MS = 100;
const PRIORITIES = [0, 1, 7];
const GROUPS = ["a", "b", "c", "d", "e", undefined];

/** A channel that publishes to one queue, with confirms or in transactions. */
export class Publisher {
  #world;
  #queue;
  #unanswered = new Map();
  #lastTag = 0;
  /** By group, or else by priority. */
  #streams = new Map();

  static async on(world, client, queue, isTransactional = false) {
    await client.call(isTransactional ? "tx.select" : "confirm.select");
    return new Publisher(world, client, queue);
  }

  constructor(world, client, queue) {
    this.#world = world;
    this.#queue = queue;
    this.client = client;
    client.on["basic.ack"] = (method) => this.#answer(method, "confirmed");
    client.on["basic.nack"] = (method) => this.#answer(method, "nacked");
    client.on["basic.return"] = () => world.demand(queue.isGivenUp, "routing", `a message misses ${queue.name}`);
  }

  publish(sizes) {
    for (const message of this.#send(sizes)) this.#unanswered.set(++this.#lastTag, message);
  }

  async transact(sizes) {
    const world = this.#world;
    const messages = this.#send(sizes);
    for (const message of messages) message.isUncommitted = true;
    await this.client.sleep(world.random.below(50));
    if (world.random.percent(25)) {
      for (const { stream, previous } of messages.reverse()) stream.last = previous;
      await this.client.call("tx.rollback");
      return world.count("rollbacks");
    }
    for (const message of messages) message.isUncommitted = false;
    await this.client.call("tx.commit");
    for (const message of messages) world.ledger.confirmed(message);
    world.count("commits");
  }

  async allAnswered() {
    while (this.#unanswered.size > 0) await this.client.sleep(POLL_MS);
  }

  #send(sizes) {
    const drafts = sizes.map((sizeBytes) => this.#draft(sizeBytes));
    this.client.write(Buffer.concat(drafts.flatMap(({ frames }) => frames)));
    return drafts.map(({ message }) => message);
  }

  #draft(sizeBytes) {
    const { ledger, random, features } = this.#world;
    const queue = this.#queue;
    const isPersistent = queue.type === "quorum" || random.percent(80);
    const priority = queue.hasPriorities ? random.pick(PRIORITIES) : 0;
    const ttlMs = features.has("messageTtl") && random.percent(60) ? pickTtlMs(random) : undefined;
    const delayMs = features.has("delays") && random.percent(70) ? pickDelayMs(random) : undefined;
    const group = queue.hasGroups ? random.pick(GROUPS) : undefined;
    // A delayed message is in order with no other.
    const stream = (delayMs === undefined && this.#streams.get(group ?? priority)) || { last: undefined };
    if (delayMs === undefined) this.#streams.set(group ?? priority, stream);
    const message = ledger.published(this.client, queue, {
      sizeBytes,
      isPersistent,
      ttlMs,
      stream,
      previous: stream.last,
    });
    stream.last = message;
    message.group = group;
    message.isDelayed = delayMs !== undefined;

    const properties = new PropertyList();
    if (isPersistent) properties.values.set("deliveryMode", Buffer.of(2));
    if (priority > 0) properties.values.set("priority", Buffer.of(priority));
    if (ttlMs !== undefined) properties.setText("expiration", String(ttlMs));
    if (delayMs !== undefined) {
      message.dueAtMs = message.publishedAtWallMs + delayMs;
      properties.headers = new Map([["x-opt-delivery-time", { type: "long", value: BigInt(message.dueAtMs) }]]);
    }
    if (group) properties.headers = new Map(properties.headers).set("group", textField(group));
    const body = bodyOf(message);
    const method = methodFrame(1, "basic.publish", { routingKey: queue.name, mandatory: true });
    return { message, frames: [method, headerFrame(1, body.length, properties.encode()), bodyFrame(1, body)] };
  }

  #answer({ deliveryTag, multiple }, outcome) {
    this.#world.demand(this.#unanswered.has(deliveryTag), "one answer a publish", `tag ${deliveryTag}`);
    for (const [tag, message] of this.#unanswered) {
      if (tag !== deliveryTag && !(multiple && tag < deliveryTag)) continue;
      this.#unanswered.delete(tag);
      this.#world.ledger[outcome](message);
    }
  }
}
