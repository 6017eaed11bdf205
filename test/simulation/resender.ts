import { textField } from "../../src/amqp/field-table.ts";
import { PropertyList } from "../../src/amqp/property-list.ts";
import { bodyFrame, headerFrame, methodFrame } from "../support/frames.ts";
import { Queue } from "./queues.ts";

const POLL_MS = 100;
const HOUR_MS = 3_600_000;
const SORTED_DELAY_MS = 7000;

/**
 * Publishes to a queue with deduplication. It sends again whatever was not confirmed, and some that was. A body is its key
 * and the number of the attempt, and for each key exactly one attempt may ever come.
 *
 * In some runs the queue has no window, and the messages wait long enough to be sorted. None is then acknowledged before
 * all have come, since that frees its key.
 */
export class Resender {
  queue = Object.assign(new Queue("deduplicated", "quorum"), { deduplication: { ttlMs: HOUR_MS } });
  #world;
  #hasWindow;
  #isPublishing = true;
  #hasFreedKeys = false;
  /** By key. */
  #dueAtMs = [];
  #keyCount = 0;
  #attemptCount = 0;
  #unconfirmed = new Set();
  /** By key. */
  #arrivedAttempts = new Map();

  constructor(world) {
    this.#world = world;
    this.#hasWindow = world.random.percent(70);
    if (!this.#hasWindow) this.queue.deduplication = {};
  }

  async publish(client) {
    const world = this.#world;
    const { random } = world;
    const unanswered = new Map();
    let lastTag = 0;
    const send = (key) => {
      if (key < this.#keyCount) world.count("resentKeys");
      else this.#unconfirmed.add(this.#keyCount++);
      const [properties, body] = [new PropertyList(), Buffer.from(`${key} ${++this.#attemptCount}`)];
      const headers = new Map([["x-deduplication-header", textField(`key ${key}`)]]);
      if (!this.#hasWindow) {
        this.#dueAtMs[key] ??= Math.ceil(world.clientProcess.wallMs()) + SORTED_DELAY_MS + random.below(2000);
        headers.set("x-opt-delivery-time", { type: "long", value: BigInt(this.#dueAtMs[key]) });
      }
      properties.headers = headers;
      unanswered.set(++lastTag, key);
      const method = methodFrame(1, "basic.publish", { routingKey: this.queue.name });
      client.write(Buffer.concat([method, headerFrame(1, body.length, properties.encode()), bodyFrame(1, body)]));
    };
    client.on["basic.ack"] = ({ deliveryTag, multiple }) => {
      for (const [tag, key] of unanswered) {
        if (tag !== deliveryTag && !(multiple && tag < deliveryTag)) continue;
        unanswered.delete(tag);
        this.#unconfirmed.delete(key);
      }
    };
    client.on["basic.nack"] = () => client.hangUp();
    await client.call("confirm.select");
    for (const key of this.#unconfirmed) send(key);
    while (!world.isCalm) {
      send(this.#keyCount);
      if (random.percent(60)) send(random.below(this.#keyCount));
      await client.sleep(random.below(200));
    }
    // Whoever leads after the storm must still know the first key.
    send(0);
    while (unanswered.size > 0) await client.sleep(POLL_MS);
    this.#isPublishing = false;
  }

  /** It never ends, since a redelivery may come at any time. */
  async consume(client) {
    const world = this.#world;
    const heldTags = [];
    client.on["basic.deliver"] = ({ deliveryTag }, body) => {
      const [key, attempt] = body.toString().split(" ").map(Number);
      const first = this.#arrivedAttempts.get(key) ?? attempt;
      world.demand(
        first === attempt || this.#hasFreedKeys,
        "a key enters once",
        `key ${key} comes as attempts ${first} and ${attempt}`,
      );
      world.count("deduplicatedDeliveries");
      this.#arrivedAttempts.set(key, attempt);
      if (this.#hasWindow) client.send("basic.ack", { deliveryTag });
      else heldTags.push(deliveryTag);
    };
    await client.call("basic.consume", { queue: this.queue.name });
    for (;;) {
      await client.sleep(10 * POLL_MS);
      if (this.#hasWindow || this.#isPublishing || this.#arrivedAttempts.size < this.#keyCount) continue;
      this.#hasFreedKeys = true;
      for (const deliveryTag of heldTags.splice(0)) client.send("basic.ack", { deliveryTag });
    }
  }

  /** Every key has been confirmed by now, as an original or as a duplicate, so every key must come. */
  async allArrived() {
    while (this.#arrivedAttempts.size < this.#keyCount) await this.#world.scheduler.sleep(POLL_MS);
  }
}
