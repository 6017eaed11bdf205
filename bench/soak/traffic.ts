import { randomInt } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { type ConfirmChannel, type ConsumeMessage, connect } from "amqplib";

const TICK_MS = 200;
const MESSAGES_PER_TICK = 10;
const MAX_IN_FLIGHT = 100;
const RETRY_MS = 250;
const QUORUM = { "x-queue-type": "quorum" };
const DEAD_LETTERS = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead" };

/** Queue `i` is declared through node `i`, modulo 3, which is a classic queue's home. */
const QUEUES: readonly { name: string; arguments?: object; rejects?: boolean; isConsumed?: boolean }[] = [
  { name: "classic", isConsumed: true },
  { name: "classic-restarted", isConsumed: true },
  { name: "quorum", arguments: QUORUM, isConsumed: true },
  { name: "classic-rejecting", arguments: DEAD_LETTERS, rejects: true, isConsumed: true },
  { name: "quorum-expiring", arguments: { ...QUORUM, ...DEAD_LETTERS, "x-message-ttl": 500 } },
];
/** Holds a few messages from the start to the end, which must not pin the log. */
const IDLE = "idle";

type Work = (channel: ConfirmChannel, isOver: () => boolean) => Promise<void>;

/** Clients that come and go on all nodes, and the account of their messages. */
export class Traffic {
  readonly counts = {
    confirmed: 0,
    acked: 0,
    requeued: 0,
    deadLettered: 0,
    connections: 0,
    passingQueues: 0,
    damaged: 0,
  };
  /** Confirmed, and not yet acknowledged. */
  readonly owed = new Set<number>();
  /** Neither answered by the broker nor acknowledged, which may come first. */
  readonly #unanswered = new Set<number>();
  readonly #urls: readonly string[];
  #lastNumber = 0;
  #isPublishing = true;
  #isConsuming = true;

  constructor(urls: readonly string[]) {
    this.#urls = urls;
  }

  async start(): Promise<void> {
    const all = [...QUEUES, ...["dead", IDLE].map((name) => ({ name, arguments: QUORUM }))];
    for (const [i, { name, arguments: table }] of all.entries()) {
      const connection = await connect(this.#urls[i % this.#urls.length] as string);
      const channel = await connection.createConfirmChannel();
      await channel.assertQueue(name, { arguments: table });
      if (name === IDLE) await this.#publishSome(channel, IDLE);
      await connection.close();
    }
    for (const { name, rejects, isConsumed } of QUEUES) {
      void this.#keep(() => this.#isPublishing, this.#publisher(name));
      if (isConsumed) this.#consume(name, rejects);
    }
    this.#consume("dead");
    void this.#keep(() => this.#isPublishing, this.#churner);
  }

  /** Stops publishing, and resolves when nothing is owed or the time is up. */
  async drain(patienceMs: number): Promise<void> {
    this.#isPublishing = false;
    this.#consume(IDLE);
    const endMs = performance.now() + patienceMs;
    while (this.owed.size + this.#unanswered.size > 0 && performance.now() < endMs) await delay(TICK_MS);
    this.#isConsuming = false;
  }

  /** Does `work` on one connection after another. Each lasts some seconds, and half of them end without a word. */
  async #keep(isWanted: () => boolean, work: Work): Promise<void> {
    while (isWanted()) {
      const hangUp = new AbortController();
      const endMs = performance.now() + randomInt(2000, 10_000);
      try {
        const url = this.#urls[randomInt(this.#urls.length)] as string;
        // amqplib hands these to `net.connect`, and has no way of its own to drop a connection.
        const socketOptions = { noDelay: true, signal: hangUp.signal };
        const connection = await connect(url, socketOptions);
        const channel = await connection.on("error", () => {}).createConfirmChannel();
        channel.on("error", () => {}).on("close", () => hangUp.abort());
        this.counts.connections++;
        await work(channel, () => !isWanted() || hangUp.signal.aborted || performance.now() > endMs);
        if (randomInt(2) === 0) await connection.close();
      } catch {
        // A node is away, or the home of a queue is. The ledger tells whether that cost anything.
        await delay(RETRY_MS);
      } finally {
        hangUp.abort();
      }
    }
  }

  #publisher(queue: string): Work {
    return async (channel, isOver) => {
      const inFlight = new Set<Promise<unknown>>();
      for (; !isOver(); await delay(TICK_MS)) {
        if (inFlight.size * MESSAGES_PER_TICK >= MAX_IN_FLIGHT) continue;
        const answered: Promise<boolean> = this.#publishSome(channel, queue).then(() => inFlight.delete(answered));
        inFlight.add(answered);
      }
      await Promise.all(inFlight);
    };
  }

  #publishSome(channel: ConfirmChannel, queue: string): Promise<unknown> {
    const publish = (answered: () => void): void => {
      const number = ++this.#lastNumber;
      channel.sendToQueue(queue, bodyOf(number), { persistent: true, messageId: String(number) }, (error) => {
        if (this.#unanswered.delete(number) && !error) this.owed.add(number);
        if (!error) this.counts.confirmed++;
        answered();
      });
      this.#unanswered.add(number);
    };
    return Promise.allSettled(Array.from({ length: MESSAGES_PER_TICK }, () => new Promise<void>(publish)));
  }

  #consume(queue: string, rejects: boolean = false): void {
    const work: Work = async (channel, isOver) => {
      await channel.prefetch(50);
      await channel.consume(queue, (message) => message && !isOver() && this.#take(channel, message, queue, rejects));
      while (!isOver()) await delay(TICK_MS);
    };
    void this.#keep(() => this.#isConsuming, work);
  }

  #take(channel: ConfirmChannel, message: ConsumeMessage, queue: string, rejects: boolean): void {
    const number = Number(message.properties.messageId);
    const percent = randomInt(100);
    if (!message.content.equals(bodyOf(number))) this.counts.damaged++;
    if (percent < 5) {
      channel.reject(message, true);
      this.counts.requeued++;
    } else if (rejects && percent < 50) {
      channel.reject(message, false);
    } else {
      channel.ack(message);
      this.#unanswered.delete(number);
      this.owed.delete(number);
      this.counts.acked++;
      if (queue === "dead") this.counts.deadLettered++;
    }
  }

  /** Queues, bindings and consumers that last a moment. One that a kill leaves behind expires. */
  readonly #churner: Work = async (channel, isOver) => {
    for (; !isOver(); await delay(2 * TICK_MS)) {
      const queue = `passing-${++this.counts.passingQueues}`;
      const table = { "x-expires": 10_000, ...(randomInt(2) === 0 && QUORUM) };
      await channel.assertQueue(queue, randomInt(3) === 0 ? { exclusive: true } : { arguments: table });
      await channel.bindQueue(queue, "amq.topic", `${queue}.#`);
      const { consumerTag } = await channel.consume(queue, () => {});
      channel.publish("amq.topic", `${queue}.x`, bodyOf(0), { persistent: randomInt(2) === 0 });
      await channel.cancel(consumerTag);
      await channel.deleteQueue(queue);
    }
  };
}

function bodyOf(number: number): Buffer {
  return Buffer.alloc(number % 100 === 0 ? 100_000 : 100 + (number % 7) * 300, `${number} `);
}
