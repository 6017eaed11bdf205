import { AmqpError } from "../../src/amqp/errors.ts";

const RETRY_MS = 300;
const PATIENCE_MS = 2000;

/** Changes the cluster while the nemesis is at work. It gives up at most one disk, so no queue loses its majority. */
export class Operator {
  #world;

  constructor(world) {
    this.#world = world;
  }

  /** Resolves when the nodes that it meant to have are those of the cluster. */
  async run() {
    const { random, scheduler, machines } = this.#world;
    const story = this.#world.operatorStory;
    await scheduler.sleep(random.below(this.#world.stormMs / 2));
    if (random.percent(60)) await this.#rebalance();
    if (random.percent(50)) await this.#changeShovels();
    if (story === "move") await this.#move();
    if (story === "replace") await this.#replace(random.pick(machines));
    if (story === "resize" && machines.length === 3) await this.#add();
    if (story === "resize" && !this.#world.isCalm) await this.#forget(random.pick(machines));
  }

  #rebalance() {
    return this.#ask(async ({ members }) => {
      if ((await members.rebalance()) > 0) this.#world.count("rebalances", "done");
    });
  }

  /** The nodes hand these to each other as they fail. With a hidden password a shovel opens no real socket. */
  async #changeShovels() {
    const world = this.#world;
    const { random } = world;
    for (const kind of ["put-shovel", "put-shovel", random.pick(["start-shovel", "delete-shovel"])]) {
      const value = { "src-uri": "amqp://user:****@", "src-queue": `q${random.below(2)}`, "dest-uri": "amqp://" };
      const command = { kind, vhost: "/", name: random.pick(["a", "b"]), ...(kind === "put-shovel" && { value }) };
      await this.#ask(async ({ groups }) => {
        await groups.change(command);
        world.count("shovelChanges");
      });
    }
  }

  async #move() {
    const world = this.#world;
    const { random } = world;
    const queue = random.pick(world.workload.queues.filter(({ type }) => type === "quorum"));
    // Only one node is ever taken out of three, so that the queue keeps two members whatever comes late.
    const { members } = queue.record;
    const movable = world.machines.map(({ member }) => member).filter((member) => !members.slice(1).includes(member));
    while (!world.isCalm) {
      const member = random.pick(movable);
      await this.#ask(async ({ members: operations, catalog, groups }) => {
        const record = catalog.vhost("/").queues.get(queue.name);
        const change = record.members.includes(member) ? "shrink" : "grow";
        world.note(`operator: ${change} ${queue.name} by ${member}`);
        if (await operations.move([groups.clientOf(record)], change, member)) world.count(`${change}s`);
      });
      if (random.percent(30)) await this.#rebalance();
      await Promise.race([world.scheduler.sleep(random.below(1000)), world.calm]);
    }
  }

  async #replace(machine) {
    const member = await this.#destroy(machine);
    machine.wipe();
    machine.isRetired = false;
    machine.start();
    await this.#insist(
      (nodes) => nodes.every(({ id }) => id !== member),
      (broker) => broker.nodes.replace(machine.name, true),
    );
    this.#world.count("replacedNodes");
  }

  async #add() {
    const machine = this.#world.addMachine();
    machine.start();
    await this.#insist(
      (nodes) => nodes.some(({ name, state }) => name === machine.name && state === "up"),
      (broker) => broker.nodes.add(machine.name),
    );
    this.#world.count("addedNodes");
  }

  async #forget(machine) {
    await this.#destroy(machine);
    await this.#insist(
      (nodes) => nodes.every(({ name }) => name !== machine.name),
      (broker) => broker.nodes.forget(machine.name, true),
    );
    this.#world.count("forgottenNodes");
  }

  /** Returns the id that it had. */
  async #destroy(machine) {
    const world = this.#world;
    while (!machine.run.isServing) await world.scheduler.sleep(RETRY_MS);
    const { member } = machine;
    for (const queue of world.workload.queues.filter(({ type }) => type === "classic")) {
      queue.isGivenUp ||= queue.record.members[0] === member;
    }
    world.note(`operator: ${machine.name} is lost`);
    machine.isRetired = true;
    machine.cutPower();
    return member;
  }

  /** Repeats an operation until some node shows its effect, and like an impatient person sometimes once too often. */
  async #insist(isDone, operate) {
    const { machines, scheduler } = this.#world;
    while (!machines.some(({ run }) => run.hasLease && isDone(run.node.broker.nodes.status().nodes))) {
      const asked = this.#ask(operate);
      await scheduler.sleep(this.#world.random.below(RETRY_MS));
      await Promise.all([asked, this.#world.random.percent(30) && this.#ask(operate)]);
      await scheduler.sleep(RETRY_MS);
    }
  }

  /** Asks any node that serves, which may refuse, or never answer. */
  async #ask(operate) {
    const world = this.#world;
    const { run } = world.random.pick(world.machines);
    if (!run.hasLease) return;
    const answer = new Promise((resolve) => run.soon(resolve))
      .then(() => operate(run.node.broker))
      .catch((error) => {
        if (!(error instanceof AmqpError)) throw error;
        world.note(`operator: ${run.host} refuses: ${error.message}`);
      });
    await Promise.race([answer, world.scheduler.sleep(PATIENCE_MS)]);
    // What follows is no part of that node's event.
    await world.scheduler.sleep(0);
  }
}
