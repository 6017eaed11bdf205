import { pickDelayMs, pickTtlMs } from "./queues.ts";

const POLL_MS = 100;
const PRIORITIES = [0, 1, 7];
const GROUPS = ["a", "b", "c", "d", "e", undefined];

/** A channel or a link that publishes to one queue. Each protocol adds `publish(sizes)` and `isAnswered`. */
export class Publisher {
  /** By group, or else by priority. */
  #streams = new Map();

  constructor(client, queue) {
    this.world = client.world;
    this.client = client;
    this.queue = queue;
  }

  /** Ends when the storm is over and every message is answered. */
  async run() {
    const { world, client } = this;
    const { random } = world;
    while (!world.isCalm && !this.queue.isGivenUp) {
      await this.publish(Array.from({ length: 1 + random.below(3) }, () => random.below(random.pick([40, 12_000]))));
      if (world.isCalm) break;
      await Promise.race([client.sleep(random.below(random.percent(25) ? 10 : world.stormMs)), world.nextStir()]);
      if (client.closed) throw client.closed;
    }
    await this.allAnswered();
  }

  async allAnswered() {
    while (!this.isAnswered) await this.client.sleep(POLL_MS);
  }

  /** Picks a message's properties, and enters it in the ledger. */
  draft(sizeBytes) {
    const { ledger, random, features } = this.world;
    const { queue } = this;
    const isPersistent = queue.type === "quorum" || random.percent(80);
    const priority = queue.hasPriorities ? random.pick(PRIORITIES) : 0;
    const ttlMs = features.has("messageTtl") && random.percent(60) ? pickTtlMs(random) : undefined;
    const delayMs = features.has("delays") && random.percent(70) ? pickDelayMs(random) : undefined;
    const group = queue.hasGroups ? random.pick(GROUPS) : undefined;
    const isDelayed = delayMs !== undefined;
    // A delayed message is in order with no other.
    const stream = (!isDelayed && this.#streams.get(group ?? priority)) || { last: undefined };
    if (!isDelayed) this.#streams.set(group ?? priority, stream);
    const message = ledger.published(this.client, queue, {
      sizeBytes,
      isPersistent,
      ttlMs,
      stream,
      previous: stream.last,
    });
    stream.last = message;
    const dueAtMs = isDelayed ? message.publishedAtWallMs + delayMs : undefined;
    return Object.assign(message, { priority, group, isDelayed, dueAtMs });
  }

  /** Takes back the latest drafts, so that the next message follows the one before them. */
  withdraw(messages) {
    for (const { stream, previous } of [...messages].reverse()) stream.last = previous;
  }

  unroutable() {
    this.world.demand(this.queue.isGivenUp, "routing", `a message misses ${this.queue.name}`);
  }
}
