const POLL_MS = 100;

/**
 * A channel or a link that takes messages from one queue, as a consumer or a few at a time. Each protocol adds
 * `begin(isPolling)`, `poll()`, `subscribe(prefetchCount)`, `unsubscribe()`, `settle(tag, disposition)` and `end()`.
 */
export class Taker {
  /** The last message that came unflagged, by stream and by publishing client. */
  lastFresh = new Map();
  /** Until it asks to be no longer. */
  isSubscribed = false;
  isAutoAck = false;
  #held = new Map();
  #settled = [];
  #holdMs;
  #isClosing = false;

  constructor(client, queue) {
    const { world } = client;
    this.world = world;
    this.client = client;
    this.queue = queue;
    this.#holdMs = world.isSuccession ? 1 : world.random.pick([1, 30, 400, 2000, 8000]);
  }

  get heldCount() {
    return this.#held.size;
  }

  /** Ends with the channel or the link closed. */
  async run() {
    const { client } = this;
    const { random, ledger, features, isCalm } = this.world;
    const isPolling = !isCalm && !this.queue.isSingleActive && random.percent(20);
    this.isAutoAck = !isPolling && features.has("autoAck") && random.percent(50);
    await this.begin(isPolling);
    await (isPolling ? this.#keepPolling() : this.#consume());

    if (random.percent(15)) {
      client.hasLeft = true;
      client.hangUp();
    }
    this.isSubscribed = false;
    this.#isClosing = true;
    for (const tag of this.#held.keys()) this.#release(tag, "requeued");
    await this.end();
    ledger.settled(this.#settled, client);
  }

  /** Makes the connection ready for another taker. */
  async makeWayForNext() {}

  /** `delivery` is as for `Ledger.delivered`. */
  take(tag, delivery) {
    const { world } = this;
    const { ledger, scheduler } = world;
    const message = ledger.delivered(this, delivery);
    if (this.#isClosing) return;
    if (this.isAutoAck) {
      this.#settled.push(message);
      return world.count("autoAcks");
    }
    ledger.held(message, this.client);
    this.#held.set(tag, message);
    // Whole multiples, so that acks come in batches.
    const atMs = world.isCalm ? scheduler.nowMs : (Math.floor(scheduler.nowMs / this.#holdMs) + 1) * this.#holdMs;
    scheduler.at(atMs, () => this.#release(tag, this.#pickDisposition()));
  }

  async #keepPolling() {
    const { random } = this.world;
    for (let left = 1 + random.below(6); left > 0; left--) {
      await this.poll();
      await this.client.sleep(random.below(200));
    }
  }

  async #consume() {
    const { client, world } = this;
    const { random } = world;
    await this.subscribe(random.pick([1, 5, 0]));
    const stayMs = world.isSuccession ? world.stormMs : this.#holdMs + random.below(4000);
    await Promise.race([client.sleep(stayMs), world.calm]);
    // It stays, so that a consumer that a fault has left stuck keeps the run from ending.
    while (world.isCalm) {
      for (const tag of this.#held.keys()) this.#release(tag, "acked");
      await client.sleep(POLL_MS);
    }
    if (random.percent(50)) return;
    this.isSubscribed = false;
    await this.unsubscribe();
    await client.sleep(random.below(300));
  }

  #pickDisposition() {
    const { random, features, isCalm } = this.world;
    if (isCalm) return "acked";
    if (random.percent(this.queue.deliveryLimit === undefined ? 15 : 50)) return "requeued";
    return features.has("rejects") && !this.queue.isTarget && random.percent(50) ? "rejected" : "acked";
  }

  #release(tag, disposition) {
    const { client } = this;
    const message = this.#held.get(tag);
    if (client.closed || !this.#held.delete(tag)) return;
    this.world.ledger.released(message, client, disposition);
    if (disposition !== "requeued") this.#settled.push(message);
    if (!this.#isClosing) this.settle(tag, disposition);
  }
}
