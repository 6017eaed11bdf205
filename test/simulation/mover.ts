import { AmqpError } from "../../src/amqp/errors.ts";
import { Caller } from "../../src/broker/access/caller.ts";

const POLL_MS = 50;

/** An operator who keeps moving messages out of one queue, through any node, while its clients and the nemesis work. */
export class Mover {
  #world;
  #source;

  constructor(world, source) {
    this.#world = world;
    this.#source = source;
  }

  /** Resolves when the storm is over and the last job has ended. */
  async run() {
    const world = this.#world;
    const { random, scheduler } = world;
    while (!world.isCalm) {
      await Promise.race([scheduler.sleep(random.below(400)), world.nextStir()]);
      const { run } = random.pick(world.machines);
      const maxCount = random.pick([1, 3, undefined]);
      const job = run.hasLease && (await this.#start(run, maxCount));
      if (job) await this.#follow(run, job, maxCount);
    }
  }

  /** Resolves to nothing if the node refuses, or does not get to it. */
  async #start(run, maxCount) {
    const { name, moveTarget } = this.#source;
    const order = { action: "move", queue: name, to: moveTarget.name, toOrigin: false, filter: {}, maxCount };
    let job = null;
    run.soon(() => {
      if (!run.hasLease) return;
      const { broker, messages } = run.node;
      try {
        job = messages.start(
          new Caller(broker, broker.authenticator.logIn({ name: "guest", isCertified: true }, true), "/", {
            user: "guest",
            protocol: "HTTP",
          }),
          order,
        );
      } catch (error) {
        if (!(error instanceof AmqpError)) throw error;
      }
    });
    await this.#world.scheduler.sleep(1);
    return job;
  }

  async #follow(run, job, maxCount) {
    const world = this.#world;
    const cancelAtMs = world.random.percent(15) ? world.scheduler.nowMs + world.random.below(100) : Infinity;
    while (job.isRunning && !run.isDead) {
      if (world.scheduler.nowMs >= cancelAtMs) run.soon(() => job.cancel());
      await world.scheduler.sleep(POLL_MS);
    }
    const { state, processed, reason } = job.status;
    world.count(state === "done" ? "completedMoves" : "interruptedMoves", `${processed}, ${state}, ${reason}`);
    world.demand(processed <= (maxCount ?? Infinity), "a move takes its count", `${processed} of ${maxCount}`);
  }
}
