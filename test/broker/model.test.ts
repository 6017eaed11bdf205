// Random work on one queue, through amqplib, compared with a naive queue after every step.
// To search further: WEIR_MODEL_SEEDS=100 npx vitest run test/broker/model.test.ts
import { expect, test } from "vitest";
import { seededRandom } from "../raft/seeded-random.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drain, numbered, numberOf, openChannel, publishOne, QUEUE_TYPES, range } from "../support/clients.ts";
import { Arrivals } from "../support/waiting.ts";
import { NaiveQueue } from "./naive-queue.ts";

const SEEDS = range(1, Number(process.env.WEIR_MODEL_SEEDS ?? 1));
const STEPS = 250;
const LIMITS = {
  "no limit": {},
  "drop-head": { "x-max-length": 6 },
  "drop-head by bytes": { "x-max-length-bytes": 12_000 },
  "reject-publish": { "x-max-length": 6, "x-overflow": "reject-publish" },
};
const WEIGHTS = {
  publish: 10,
  get: 5,
  ack: 5,
  nack: 4,
  reject: 2,
  toggleConsumer: 4,
  recover: 1,
  purge: 1,
  reopen: 1,
  restart: 1,
};
const ACTIONS = Object.entries(WEIGHTS).flatMap(([action, weight]) => Array(weight).fill(action));

function summary(message) {
  return [numberOf(message), message.fields.redelivered];
}

/** Does each action to the broker and to the model. */
class Run {
  delivered = new Arrivals();
  unacked = [];
  published = 0;

  constructor(broker, model, random) {
    Object.assign(this, { broker, model, random });
  }

  async connect() {
    this.connection = await this.broker.connect();
    this.channel = await openChannel(this.connection);
  }

  async publish() {
    const { random } = this;
    const messages = range(0, random.below(4)).map(() => ({
      number: ++this.published,
      bodyBytes: 10 + random.below(4000),
      persistent: random.percent(70),
    }));
    const answers = messages.map(({ number, bodyBytes, persistent }) =>
      publishOne(this.channel, "q", numbered(number, bodyBytes), { persistent }),
    );
    expect(await Promise.all(answers)).toEqual(messages.map((message) => this.model.publish(message)));
  }

  async get() {
    const noAck = this.random.percent(30);
    const message = await this.channel.get("q", { noAck });
    expect(message ? summary(message) : undefined).toEqual(this.model.get(noAck));
    if (message && !noAck) this.unacked.push(message);
  }

  ack() {
    const multiple = this.random.percent(30);
    this.#resolve(multiple, false, (message) => this.channel.ack(message, multiple));
  }

  nack() {
    const [multiple, requeue] = [this.random.percent(30), this.random.percent(70)];
    this.#resolve(multiple, requeue, (message) => this.channel.nack(message, multiple, requeue));
  }

  reject() {
    const requeue = this.random.percent(50);
    this.#resolve(false, requeue, (message) => this.channel.reject(message, requeue));
  }

  async toggleConsumer() {
    if (this.model.consumer) {
      this.model.cancel();
      await this.channel.cancel("c");
      return;
    }
    const [prefetch, noAck] = [this.random.pick([0, 1, 1, 2, 5]), this.random.percent(15)];
    const take = (message) => {
      this.delivered.add(summary(message));
      if (!noAck) this.unacked.push(message);
    };
    this.model.consume(prefetch, noAck);
    await this.channel.prefetch(prefetch);
    await this.channel.consume("q", take, { noAck, consumerTag: "c" });
  }

  async recover() {
    this.unacked = [];
    this.model.recover();
    await this.channel.recover();
  }

  async purge() {
    expect(await this.channel.purgeQueue("q")).toEqual({ messageCount: this.model.purge() });
  }

  async reopen() {
    this.unacked = [];
    this.model.closeChannel();
    await this.channel.close();
    this.channel = await openChannel(this.connection);
  }

  async restart() {
    this.unacked = [];
    this.model.restart();
    await this.broker.restart();
    await this.connect();
  }

  async compare() {
    const { model } = this;
    await this.delivered.atLeast(model.delivered.length);
    const counts = await this.channel.checkQueue("q");
    expect(this.delivered.items.splice(0)).toEqual(model.delivered.splice(0));
    expect(counts).toEqual({ queue: "q", messageCount: model.ready.length, consumerCount: model.consumer ? 1 : 0 });
  }

  #resolve(multiple, requeue, send) {
    if (this.unacked.length === 0) return;
    const index = this.random.below(this.unacked.length);
    send(this.unacked[index]);
    this.unacked.splice(multiple ? 0 : index, multiple ? index + 1 : 1);
    this.model.resolve(index, multiple, requeue);
  }
}

const cases = QUEUE_TYPES.flatMap((type) =>
  Object.keys(LIMITS).flatMap((limit) => SEEDS.map((seed) => [type, limit, seed])),
);

test.each(cases)("a %s queue with %s behaves like the model, from seed %i", async (type, limit, seed) => {
  // Small segments, so that compaction and snapshots take part.
  const broker = await startBroker({ "storage.segment_size": 65_536 });
  const run = new Run(broker, new NaiveQueue(type, LIMITS[limit]), seededRandom(`${type} ${limit} ${seed}`));
  await run.connect();
  await declare(run.channel, "q", type, LIMITS[limit]);

  const history = [];
  for (const step of range(1, STEPS)) {
    const action = run.random.pick(ACTIONS);
    history.push(action);
    try {
      await run[action]();
      await run.compare();
    } catch (error) {
      error.message += `\nat step ${step}, the last of: ${history.slice(-12).join(" ")}`;
      throw error;
    }
  }
  await run.reopen();
  const left = run.model.ready.map(({ number, redelivered }) => [number, redelivered]);
  expect((await drain(run.channel, "q")).map(summary)).toEqual(left);
});
