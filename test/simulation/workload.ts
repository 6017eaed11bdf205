import { messageFrames } from "../support/frames.ts";
import { SessionClient } from "./amqp10/client.ts";
import { ChannelClient } from "./amqp091/client.ts";
import { Client, Closed } from "./client.ts";
import { DelayedExchangeUser } from "./delayed-exchange.ts";
import { Mover } from "./mover.ts";
import { pickQueues, Queue } from "./queues.ts";
import { Resender } from "./resender.ts";

const IN_ANY_PROTOCOL = { isInAnyProtocol: true };

function sideBySide({ userCount }, work) {
  return Promise.all(Array.from({ length: userCount }, work));
}

function declare(client, { name, arguments: given }) {
  return client.call("queue.declare", { queue: name, durable: true, arguments: given });
}

/** The clients. Each is a loop that outlives its connections, and that ends or takes everything once all is calm. */
export class Workload {
  queues;
  /** What must end before the run does. */
  busy = new Set();
  #world;

  constructor(world) {
    this.#world = world;
    this.queues = pickQueues(world.random, world.features);
  }

  async declareQueues() {
    // All on one node, which leaves something to rebalance.
    const machine = this.#world.random.pick(this.#world.machines);
    for (const queue of this.queues) {
      await this.#persist(queue, (client) => declare(client, queue), { machine });
      queue.record = machine.run.node.broker.catalog.vhost("/").queues.get(queue.name);
    }
  }

  start() {
    const { random } = this.#world;
    for (const queue of this.queues) {
      const isFirst = queue === this.queues[0];
      const publisherCount = queue.isTarget ? 0 : isFirst ? 2 : 1;
      for (let i = 0; i < publisherCount; i++)
        this.#task(`a publisher of ${queue.name}`, () =>
          this.#persist(queue, (client) => this.#publish(client, queue), IN_ANY_PROTOCOL),
        );
      for (let i = 0; i < (isFirst || queue.isSingleActive ? 2 : 1); i++)
        void this.#persist(queue, (client) => this.#consume(client, queue), IN_ANY_PROTOCOL);
      // Two at once compete for the same messages, and for the room in their target.
      for (let i = 0; queue.moveTarget && i < (isFirst ? 2 : 1); i++)
        this.#task(`a mover of ${queue.name}`, () => new Mover(this.#world, queue).run());
    }
    if (this.#world.features.has("delays")) this.#task("the user of the delayed exchange", () => this.#delay());
    if (this.#world.features.has("deduplication")) this.#task("the resender", () => this.#resend());
    if (this.#world.features.has("tenants")) this.#task("the tenant", () => this.#rent());
    else if (random.percent(25)) this.#task("the declarer", () => this.#churn());
  }

  /** Shows that every node takes messages again. */
  probe() {
    for (const machine of this.#world.machines.filter(({ isRetired }) => !isRetired)) {
      const queue = this.#world.random.pick(this.queues.filter(({ isTarget }) => !isTarget));
      const publish = async (client) => {
        const publisher = await client.publisher(queue);
        await publisher.publish([0]);
        await publisher.allAnswered();
      };
      this.#task(`a probe of ${queue.name} on ${machine.name}`, () =>
        this.#persist(queue, publish, { machine, ...IN_ANY_PROTOCOL }),
      );
    }
  }

  /** A publisher on one node, for a fault that needs messages of its own. Undefined if that node turns it away. */
  publisherOn(machine, queue) {
    return Client.open(ChannelClient, this.#world, machine)
      .then((client) => client.publisher(queue))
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
  async #persist(queue, work, { machine, isInAnyProtocol } = {}) {
    const world = this.#world;
    while (!queue.isGivenUp && !machine?.isRetired) {
      let client = null;
      try {
        const isAmqp10 = isInAnyProtocol && world.features.has("amqp10") && world.random.percent(60);
        client = await Client.open(
          isAmqp10 ? SessionClient : ChannelClient,
          world,
          machine ?? world.random.pick(world.machines),
        );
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
    if (queue.isRefusing && close?.replyText.includes("partial tx")) return;
    world.demand(!close?.isNotFound, "a declared queue is visible", detail);
    world.demand(!client.isCovered, "no closed channel under a lease", detail);
  }

  #publish(client, queue) {
    const { features, random } = this.#world;
    return sideBySide(client, async () => {
      const publisher = await client.publisher(queue, features.has("transactions") && random.percent(60));
      await publisher.run();
    });
  }

  #consume(client, queue) {
    const world = this.#world;
    const { random } = world;
    return sideBySide(client, async () => {
      for (;;) {
        const taker = client.taker(queue);
        await taker.run();
        await client.sleep(world.isCalm ? 0 : random.below(random.pick([10, 1500])));
        await taker.makeWayForNext();
      }
    });
  }

  async #delay() {
    const user = new DelayedExchangeUser(this.#world);
    await this.#persist(user.queue, (client) => user.declare(client));
    void this.#persist(user.queue, (client) => user.consume(client));
    await this.#persist(user.queue, (client) => user.publish(client));
    await user.allArrived();
  }

  async #resend() {
    const user = new Resender(this.#world);
    await this.#persist(user.queue, (client) => declare(client, user.queue));
    void this.#persist(user.queue, (client) => user.consume(client));
    await this.#persist(user.queue, (client) => user.publish(client));
    await user.allArrived();
  }

  /** Uses one exclusive or auto-delete queue after another, and leaves it to the cluster to remove them. */
  async #rent() {
    const world = this.#world;
    const { random } = world;
    for (let number = 1; !world.isCalm; number++) {
      const queue = new Queue(`rented-${number}`, "classic");
      const exclusive = random.percent(50);
      let isAwaitingDeadLetter = exclusive;
      let isTried = false;
      await this.#persist(queue, async (client) => {
        // An auto-delete queue that never had a consumer stays.
        if (isTried) return isAwaitingDeadLetter || client.call("queue.delete", { queue: queue.name });
        isTried = true;
        await client.call("queue.declare", { queue: queue.name, exclusive, autoDelete: !exclusive });
        client.write(messageFrames(queue.name, "rented"));
        client.on["basic.cancel"] = () => world.demand(!client.isCovered, "a queue in use stays", queue.name);
        const { consumerTag } = await client.call("basic.consume", { queue: queue.name });
        isAwaitingDeadLetter = true;
        world.count(exclusive ? "exclusiveQueues" : "autoDeleteQueues");
        await Promise.race([client.sleep(random.below(3000)), world.calm]);
        if (random.percent(50)) await client.call("basic.cancel", { consumerTag });
      });
    }
  }

  /** Declares and binds a queue on one node, uses it on another, and deletes it on a third. */
  async #churn() {
    const world = this.#world;
    for (let number = 1; !world.isCalm; number++) {
      const queue = new Queue(`scratch-${number}`, "quorum");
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
