import { PING_PERIOD_MS, SILENCE_MS } from "../../src/peers/peer.ts";
import { seededRandom } from "../raft/seeded-random.ts";
import { FRAME_MAX_BYTES } from "./amqp091/client.ts";
import { takeBackups } from "./backups.ts";
import { Ledger } from "./ledger.ts";
import { Machine } from "./machine.ts";
import { Nemesis } from "./nemesis.ts";
import { Network } from "./network.ts";
import { Operator } from "./operator.ts";
import { leakedPool } from "./pools.ts";
import { pickFeatures } from "./queues.ts";
import { Referee } from "./referee.ts";
import { Process, Scheduler } from "./scheduler.ts";
import { Witness } from "./witness.ts";
import { Workload } from "./workload.ts";

/** For founding, and for all that follows the storm. */
const PATIENCE_MS = 30_000;
const POLL_MS = 100;
const MAX_EVENTS = 1_000_000;

class Violation extends Error {}

/** One seed's cluster, clients and faults, from the founding to the calm after the storm. */
export class World {
  static alwaysHasBackups = false;
  /** For a planted fault that only these bring out. */
  static forcedFeatures = [];
  scheduler = new Scheduler();
  machines = [];
  /** How often each thing of interest has happened. */
  counts = {};
  isCalm = false;
  #failure;
  #awaited = [];
  #stirred = [];
  #calmDown;
  #deadlineMs = PATIENCE_MS;
  /** What the run is waiting for. */
  #obstacle = () => "the cluster is not founded";

  /** `trace`, if given, is told all that happens. */
  constructor(seed, trace) {
    const random = seededRandom(seed);
    this.random = random;
    this.trace = trace;
    this.isTracing = trace !== undefined;
    this.features = pickFeatures(random);
    for (const feature of World.forcedFeatures) this.features.add(feature);
    if (seed % 5 === 2) this.features.add("moves");
    if (seed % 7 === 3) this.features.add("delays");
    if (seed % 6 === 5) this.features.add("groups");
    if (seed % 13 === 4) this.features.add("rate");
    if (seed % 6 === 1) this.features.add("deduplication");
    if (seed % 11 < 4) this.features.add("amqp10");
    this.isSuccession = this.features.has("singleActive") && random.percent(25);
    this.stormMs = this.isSuccession ? 7000 : random.pick([1000, 2000, 3000, 4000, 7000]);
    this.operatorStory = random.pick(["none", "none", "move", "move", "replace", "resize"]);
    this.losesDisk = ["replace", "resize"].includes(this.operatorStory);
    this.diskDelayMs = random.pick([0.5, 3, 12]);
    this.hasBackups = World.alwaysHasBackups || seed % 8 === 6;
    this.hasTightPools = seed % 4 === 0;
    this.settings = {
      cluster_secret: "the simulated network needs none",
      "loopback_users.guest": false,
      frame_max: FRAME_MAX_BYTES,
      queue_leader_locator: random.pick(["client-local", "balanced"]),
      "quorum_queue.commands_soft_limit": random.pick([2, 32]),
      "storage.segment_size": random.pick([8, 16]) * 1024,
    };
    this.network = new Network(this.scheduler, random);
    this.clientProcess = new Process(this.scheduler, "10.0.0.1");
    this.referee = new Referee(this);
    this.ledger = new Ledger(this);
    this.workload = new Workload(this);
    this.witness = new Witness(this);
    this.calm = new Promise((resolve) => {
      this.#calmDown = resolve;
    });
    const names = ["n1", "n2", "n3", "n4", "n5"].slice(0, random.percent(10) ? 5 : 3);
    for (const name of names) this.machines.push(new Machine(this, name, names));
  }

  /** Returns the first fault if there was one, and a fingerprint of all that happened. */
  async run() {
    // A rejection is reported late, and may be the cause of a violation that was seen first.
    const rejections = [];
    const rejected = (error) => {
      rejections.push(error);
      this.fail(error);
    };
    process.on("unhandledRejection", rejected);
    this.scheduler.after(0, () => this.#play());
    this.clientProcess.every(PING_PERIOD_MS, () => this.#watch());
    await this.scheduler.run(this.fail);
    process.off("unhandledRejection", rejected);
    const { eventCount, nowMs } = this.scheduler;
    const error = rejections[0] ?? this.#failure;
    const failure = error && `at ${nowMs.toFixed(1)} ms: ${error instanceof Violation ? error.message : error.stack}`;
    return { failure, counts: this.counts, fingerprint: `${eventCount}/${nowMs}/${this.network.checksum}` };
  }

  fail = (error) => {
    this.#failure ??= error;
    this.scheduler.stop();
  };

  demand(condition, property, detail) {
    if (!condition) this.fail(new Violation(`broken: ${property}: ${detail}`));
  }

  note(text) {
    this.trace?.(`${this.scheduler.nowMs.toFixed(2).padStart(9)} ${text}`);
  }

  count(what, detail) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
    if (detail) this.note(`${what}: ${detail}`);
  }

  addMachine() {
    const name = `n${this.machines.length + 1}`;
    const machine = new Machine(this, name, [...this.machines.map((other) => other.name), name]);
    this.machines.push(machine);
    return machine;
  }

  /** Resolves to the machine that next comes to such a moment, or to nothing when the storm is over. */
  next(moment, group) {
    return Promise.race([new Promise((resolve) => this.#awaited.push({ moment, group, resolve })), this.calm]);
  }

  announce(moment, machine, group) {
    if (this.#awaited.length === 0) return;
    const at = this.#awaited.findIndex((wish) => wish.moment === moment && (wish.group ?? group) === group);
    if (at < 0) return;
    const [{ resolve }] = this.#awaited.splice(at, 1);
    this.scheduler.after(0, () => resolve(machine));
  }

  /** Wakes the publishers, so that the fault that follows finds messages on their way. */
  stir() {
    for (const resolve of this.#stirred.splice(0)) resolve();
  }

  nextStir() {
    return new Promise((resolve) => this.#stirred.push(resolve));
  }

  async #play() {
    const { scheduler, workload, machines } = this;
    const nemesis = new Nemesis(this);
    for (const machine of machines) scheduler.after(this.random.below(20), () => machine.start());
    if (this.random.percent(10)) await nemesis.disturbFounding();
    await this.#until(() => this.#absentee());
    this.#obstacle = () => "the queues are not declared";
    await workload.declareQueues();
    this.note(`features: ${[...this.features]}`);

    this.#deadlineMs = scheduler.nowMs + this.stormMs + PATIENCE_MS;
    scheduler.after(this.stormMs, () => {
      this.note("calm");
      this.isCalm = true;
      this.#calmDown();
      this.stir();
    });
    workload.start();
    this.#obstacle = () => "a node does not stop, or an operation does not end";
    await Promise.all([nemesis.run(), new Operator(this).run(), this.hasBackups && takeBackups(this)]);

    await this.#until(() => this.#absentee());
    workload.probe();
    await this.#until(() => this.#unfinishedWork() ?? this.#leak() ?? this.referee.unrest() ?? this.#misplacement());
    scheduler.stop();
  }

  async #until(obstacle) {
    this.#obstacle = obstacle;
    while (obstacle()) await this.scheduler.sleep(POLL_MS);
  }

  get #runs() {
    return this.machines.filter(({ isRetired }) => !isRetired).map(({ run }) => run);
  }

  #absentee() {
    const absent = this.machines.find(({ isRetired, run }) => !isRetired && !run?.hasLease);
    if (absent) return `${absent.name} does not serve`;
    const recovering = this.#runs.find(({ node }) => node.log.damagedFlushes.pendingCount > 0);
    return recovering && `${recovering.host} does not recover from its damaged flush`;
  }

  #unfinishedWork() {
    const [task] = this.workload.busy;
    if (task) return `${task.name} is stuck`;
    const [message] = this.ledger.owed;
    return message && `promise 2: message ${message.id} of ${message.queue.name} does not come`;
  }

  #leak() {
    const holdsBodies = ({ node: { log } }) =>
      log.cache.sizeBytes > 0 || log.segments.some(({ liveBytes }) => liveBytes);
    const run = this.#runs.find(holdsBodies);
    if (run) return `the log of ${run.host} still holds bodies`;
    const leaking = this.#runs.find(({ node }) => leakedPool(node));
    return leaking && `${leakedPool(leaking.node)} of ${leaking.host} is not empty`;
  }

  #misplacement() {
    const { broker } = this.#runs[0].node;
    const { nodes } = broker.nodes.status();
    const odd = nodes.find(({ state }) => state !== "up");
    if (odd) return `${odd.name} is ${odd.state}`;
    const orphan = [...broker.catalog.queues()].find(({ durable }) => !durable);
    if (orphan) return `${orphan.name} outlives its owner`;
    const moving = [...broker.catalog.queues()].find(({ leaving }) => leaving);
    return moving && `${moving.name} is still moving`;
  }

  #watch() {
    const { nowMs, eventCount } = this.scheduler;
    if (nowMs > this.#deadlineMs || eventCount > MAX_EVENTS) this.demand(false, "progress", this.#obstacle());
    // A leader gives up on a node that it has long been unable to reach, even if others back that node's lease.
    for (const { run } of this.machines.filter(({ isUp, run }) => isUp && run.node)) {
      const peers = [...run.peers.all.values()];
      if (!peers.some(({ link }) => link)) continue;
      for (const { member, silentMs } of peers) {
        if (silentMs >= 2 * SILENCE_MS - PING_PERIOD_MS)
          this.machines.find((other) => other.member === member)?.run.lapse();
      }
    }
  }
}
