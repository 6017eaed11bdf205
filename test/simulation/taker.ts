const POLL_MS = 100;

/** One channel that takes messages from one queue, with a consumer or with gets. */
export class Taker {
  /** The last message that came unflagged, by stream and by publishing client. */
  lastFresh = new Map();
  /** Until it asks to be no longer. */
  isSubscribed = false;
  #world;
  #held = new Map();
  #settled = [];
  #holdMs;
  #isTransactional;
  #isAutoAck = false;
  #isClosing = false;

  constructor(world, client, queue) {
    this.#world = world;
    this.client = client;
    this.queue = queue;
    this.#holdMs = world.isSuccession ? 1 : world.random.pick([1, 30, 400, 2000, 8000]);
    this.#isTransactional = world.features.has("transactions") && world.random.percent(50);
    const take = (method, body) => this.#take(method, body);
    client.on = { "basic.deliver": take, "basic.get-ok": take, "basic.cancel": () => client.hangUp() };
  }

  /** Ends with the channel closed. */
  async run() {
    const { client } = this;
    const { random, ledger, isCalm } = this.#world;
    if (this.#isTransactional) await client.call("tx.select");
    if (!isCalm && !this.queue.isSingleActive && random.percent(20)) await this.#get();
    else await this.#subscribe();

    client.hasLeft = random.percent(15);
    if (client.hasLeft) client.hangUp();
    this.isSubscribed = false;
    this.#isClosing = true;
    for (const tag of this.#held.keys()) this.#release(tag, "requeued");
    await client.call("channel.close");
    ledger.settled(this.#settled, client);
  }

  async #get() {
    const { random } = this.#world;
    for (let left = 1 + random.below(6); left > 0; left--) {
      await this.client.call("basic.get", { queue: this.queue.name });
      await this.client.sleep(random.below(200));
    }
  }

  async #subscribe() {
    const { client } = this;
    const world = this.#world;
    const { random } = world;
    this.#isAutoAck = world.features.has("autoAck") && random.percent(50);
    await client.call("basic.qos", { prefetchCount: random.pick([1, 5, 0]) });
    this.isSubscribed = true;
    const { consumerTag } = await client.call("basic.consume", { queue: this.queue.name, noAck: this.#isAutoAck });
    const stayMs = world.isSuccession ? world.stormMs : this.#holdMs + random.below(4000);
    await Promise.race([client.sleep(stayMs), world.calm]);
    // It stays, so that a consumer that a fault has left stuck keeps the run from ending.
    while (world.isCalm) {
      for (const tag of this.#held.keys()) this.#release(tag, "acked");
      await client.sleep(POLL_MS);
    }
    if (random.percent(50)) return;
    this.isSubscribed = false;
    await client.call("basic.cancel", { consumerTag });
    await client.sleep(random.below(300));
  }

  #take(method, body) {
    const world = this.#world;
    const { ledger, scheduler } = world;
    const message = ledger.delivered(this, body, method);
    if (this.#isClosing) return;
    if (this.#isAutoAck) {
      this.#settled.push(message);
      return world.count("autoAcks");
    }
    ledger.held(message, this.client);
    this.#held.set(method.deliveryTag, message);
    // Whole multiples, so that acks come in batches.
    const atMs = world.isCalm ? scheduler.nowMs : (Math.floor(scheduler.nowMs / this.#holdMs) + 1) * this.#holdMs;
    scheduler.at(atMs, () => this.#release(method.deliveryTag, this.#pickDisposition()));
  }

  #pickDisposition() {
    const { random, features, isCalm } = this.#world;
    if (isCalm) return "acked";
    if (random.percent(this.queue.deliveryLimit === undefined ? 15 : 50)) return "requeued";
    return features.has("rejects") && !this.queue.isTarget && random.percent(50) ? "rejected" : "acked";
  }

  #release(deliveryTag, disposition) {
    const { client } = this;
    const message = this.#held.get(deliveryTag);
    if (client.closed || !this.#held.delete(deliveryTag)) return;
    this.#world.ledger.released(message, client, disposition);
    if (disposition !== "requeued") this.#settled.push(message);
    if (this.#isClosing) return;
    client.send(disposition === "acked" ? "basic.ack" : "basic.nack", {
      deliveryTag,
      requeue: disposition === "requeued",
    });
    if (this.#isTransactional) client.send("tx.commit");
  }
}
