import { textField } from "../../src/amqp/field-table.ts";
import { messageFrames } from "../support/frames.ts";
import { Client, Closed } from "./client.ts";
import { bodyOf } from "./ledger.ts";

const NOT_FOUND = 404;
const POLL_MS = 100;

/** A queue as its clients know it. One with a further feature is one with further `arguments`. */
function queueOf(name, type) {
  return { name, type, arguments: new Map([["x-queue-type", textField(type)]]), isGivenUp: false };
}

function declare(client, { name, arguments: given }) {
  return client.call("queue.declare", { queue: name, durable: true, arguments: given });
}

/** A channel in confirm mode that publishes to one queue. */
class Publisher {
  #world;
  #queue;
  #unanswered = new Map();
  #lastTag = 0;
  #previous;

  static async on(world, client, queue) {
    await client.call("confirm.select");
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
    const { ledger, random } = this.#world;
    const queue = this.#queue;
    const frames = sizes.map((sizeBytes) => {
      const isPersistent = queue.type === "quorum" || random.percent(80);
      this.#previous = ledger.published(this.client, queue, { sizeBytes, isPersistent, previous: this.#previous });
      this.#unanswered.set(++this.#lastTag, this.#previous);
      return messageFrames(queue.name, bodyOf(this.#previous), { persistent: isPersistent, mandatory: true });
    });
    this.client.write(Buffer.concat(frames));
  }

  async allAnswered() {
    while (this.#unanswered.size > 0) await this.client.sleep(POLL_MS);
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

/** The clients. Each is a loop that outlives its connections, and that ends or takes everything once all is calm. */
export class Workload {
  queues;
  /** What must end before the run does. */
  busy = new Set();
  #world;

  constructor(world) {
    const { random } = world;
    this.#world = world;
    this.queues = [queueOf("first", "quorum")];
    if (random.percent(25)) this.queues.push(queueOf("second", "quorum"));
    if (random.percent(20)) this.queues.push(queueOf("classic", "classic"));
  }

  async declareQueues() {
    // All on one node, which leaves something to rebalance.
    const machine = this.#world.random.pick(this.#world.machines);
    for (const queue of this.queues) {
      await this.#persist(queue, (client) => declare(client, queue), machine);
      queue.record = machine.run.node.broker.catalog.vhost("/").queues.get(queue.name);
    }
  }

  start() {
    const { random } = this.#world;
    for (const queue of this.queues) {
      const copies = queue === this.queues[0] ? 2 : 1;
      for (let i = 0; i < copies; i++) {
        this.#task(`a publisher of ${queue.name}`, () =>
          this.#persist(queue, (client) => this.#publish(client, queue)),
        );
        void this.#persist(queue, (client) => this.#consume(client, queue));
      }
    }
    if (random.percent(30)) this.#task("the declarer", () => this.#churn());
  }

  /** Shows that every node takes messages again. */
  probe() {
    for (const machine of this.#world.machines.filter(({ isRetired }) => !isRetired)) {
      const queue = this.#world.random.pick(this.queues);
      const publish = async (client) => {
        const publisher = await Publisher.on(this.#world, client, queue);
        publisher.publish([0]);
        await publisher.allAnswered();
      };
      this.#task(`a probe of ${queue.name} on ${machine.name}`, () => this.#persist(queue, publish, machine));
    }
  }

  /** A publisher on one node, for a fault that needs messages of its own. Undefined if that node turns it away. */
  publisherOn(machine, queue) {
    return Client.open(this.#world, machine)
      .then((client) => Publisher.on(this.#world, client, queue))
      .catch((error) => {
        if (!(error instanceof Closed)) throw error;
      });
  }

  async #task(name, work) {
    const task = { name };
    this.busy.add(task);
    await work();
    this.busy.delete(task);
  }

  /** Does `work` on one connection after another, until it comes to its end. */
  async #persist(queue, work, machine) {
    const world = this.#world;
    while (!queue.isGivenUp && !machine?.isRetired) {
      let client = null;
      try {
        client = await Client.open(world, machine ?? world.random.pick(world.machines));
        await work(client);
        return client.hangUp();
      } catch (error) {
        if (!(error instanceof Closed)) throw error;
        if (client) this.#judge(client, queue, error.close);
        await world.scheduler.sleep(world.random.below(300));
      }
    }
  }

  #judge(client, queue, close) {
    const world = this.#world;
    const detail = `${client.name}, at ${queue.name}: ${close?.replyText ?? "dropped"}`;
    if (close?.replyText.includes("out of touch")) world.count("expulsions");
    if (queue.type !== "quorum" || client.hasLeft) return;
    world.demand(close?.replyCode !== NOT_FOUND, "a declared queue is visible", detail);
    world.demand(!client.isCovered, "no closed channel under a lease", detail);
  }

  async #publish(client, queue) {
    const world = this.#world;
    const { random } = world;
    const publisher = await Publisher.on(world, client, queue);
    while (!world.isCalm && !queue.isGivenUp) {
      publisher.publish(Array.from({ length: 1 + random.below(3) }, () => random.below(random.pick([40, 12_000]))));
      await Promise.race([client.sleep(random.below(random.percent(25) ? 10 : world.stormMs)), world.nextStir()]);
      if (client.closed) throw client.closed;
    }
    await publisher.allAnswered();
  }

  /** One channel after another, each with a consumer or with gets. */
  async #consume(client, queue) {
    const world = this.#world;
    const { random, ledger, scheduler } = world;
    for (;;) {
      const held = new Map();
      const acked = [];
      const taker = { client, queue, lastFresh: new Map() };
      const holdMs = random.pick([1, 30, 400, 2000, 8000]);
      let isClosing = false;
      const release = (deliveryTag, isAck) => {
        const message = held.get(deliveryTag);
        if (client.closed || !held.delete(deliveryTag)) return;
        ledger.released(message, client, isAck);
        if (isAck) acked.push(message);
        if (!isClosing) client.send(isAck ? "basic.ack" : "basic.nack", { deliveryTag, requeue: true });
      };
      const take = ({ deliveryTag, redelivered }, body) => {
        const message = ledger.delivered(taker, body, redelivered);
        if (isClosing) return;
        ledger.held(message, client);
        held.set(deliveryTag, message);
        // Whole multiples, so that acks come in batches.
        const atMs = world.isCalm ? scheduler.nowMs : (Math.floor(scheduler.nowMs / holdMs) + 1) * holdMs;
        scheduler.at(atMs, () => release(deliveryTag, world.isCalm || random.percent(85)));
      };
      client.on = { "basic.deliver": take, "basic.get-ok": take, "basic.cancel": () => client.hangUp() };

      if (!world.isCalm && random.percent(20)) await this.#get(client, queue);
      else await this.#subscribe(client, queue, holdMs, () => [...held.keys()].map((tag) => release(tag, true)));

      client.hasLeft = random.percent(15);
      if (client.hasLeft) client.hangUp();
      isClosing = true;
      for (const tag of held.keys()) release(tag, false);
      await client.call("channel.close");
      ledger.settled(acked, client);
      await client.sleep(world.isCalm ? 0 : random.below(random.pick([10, 1500])));
      await client.call("channel.open");
    }
  }

  async #get(client, queue) {
    const { random } = this.#world;
    for (let left = 1 + random.below(6); left > 0; left--) {
      await client.call("basic.get", { queue: queue.name });
      await client.sleep(random.below(200));
    }
  }

  async #subscribe(client, queue, holdMs, ackAll) {
    const world = this.#world;
    const { random } = world;
    await client.call("basic.qos", { prefetchCount: random.pick([1, 5, 0]) });
    const { consumerTag } = await client.call("basic.consume", { queue: queue.name });
    await Promise.race([client.sleep(holdMs + random.below(4000)), world.calm]);
    // It stays, so that a consumer that a fault has left stuck keeps the run from ending.
    while (world.isCalm) {
      ackAll();
      await client.sleep(POLL_MS);
    }
    if (random.percent(50)) return;
    await client.call("basic.cancel", { consumerTag });
    await client.sleep(random.below(300));
  }

  /** Declares and binds a queue on one node, uses it on another, and deletes it on a third. */
  async #churn() {
    const world = this.#world;
    for (let number = 1; !world.isCalm; number++) {
      const queue = queueOf(`scratch-${number}`, "quorum");
      const address = { exchange: "amq.direct", routingKey: queue.name };
      await this.#persist(queue, async (client) => {
        await declare(client, queue);
        this.#demandEverywhere(queue);
        await client.call("queue.bind", { queue: queue.name, ...address });
      });
      await this.#persist(queue, async (client) => {
        client.on["basic.return"] = () => world.demand(false, "a binding is visible", `${client.name}, ${queue.name}`);
        client.write(messageFrames(queue.name, "scratch", { ...address, mandatory: true }));
        await client.call("queue.declare", { queue: queue.name, passive: true });
      });
      await this.#persist(queue, (client) => client.call("queue.delete", { queue: queue.name }));
      world.count("deletedQueues");
      await Promise.race([world.scheduler.sleep(world.random.below(3000)), world.calm]);
    }
  }

  #demandEverywhere({ name }) {
    for (const { run } of this.#world.machines.filter(({ run }) => run?.hasLease)) {
      const isVisible = run.node.broker.catalog.vhost("/").queues.has(name);
      this.#world.demand(isVisible, "a declared queue is visible", `${run.host} serves without ${name}`);
    }
  }
}
