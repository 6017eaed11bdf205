import { Host } from "./host.ts";
import { Referee } from "./referee.ts";
import { seededRandom } from "./seeded-random.ts";

export const ELECTION_TICKS = 20;

/** A group for scripted tests. Members are single letters, and nothing takes time unless the script says so. */
export class Group {
  hosts = new Map();
  referee = new Referee(this.hosts);
  /** Everything that was sent, delivered or not. */
  sent = [];
  /** Members whose writes stay unsynced. */
  stalledDisks = new Set();
  #wire = [];
  #losses = [];

  constructor(founders, { RaftClass, seed = 1, ...limits } = {}) {
    this.RaftClass = RaftClass;
    this.options = {
      random: seededRandom(seed),
      electionTicks: ELECTION_TICKS,
      heartbeatTicks: 2,
      maxAppendBytes: 1000,
      maxInFlightBytes: 4000,
      ...limits,
    };
    for (const id of founders) this.add(id, { voters: [...founders], learners: [] });
  }

  /** A group that its first founder leads. */
  static led(founders, options) {
    const group = new Group(founders, options);
    group.campaign(founders[0]);
    return group;
  }

  get leaders() {
    return this.#running.filter(({ raft }) => raft.role === "leader").map(({ id }) => id);
  }

  get awake() {
    return this.#running.filter(({ raft }) => !raft.asleep).map(({ id }) => id);
  }

  raft(id) {
    return this.hosts.get(id).raft;
  }

  applied(id) {
    return this.hosts.get(id).commands;
  }

  sentOf(kind, to) {
    return this.sent.filter((message) => message.kind === kind && (to === undefined || message.to === to));
  }

  add(id, membership) {
    this.hosts.set(id, new Host(id, this, membership));
  }

  send(message) {
    this.sent.push(message);
    this.#wire.push(message);
  }

  lose(isLost) {
    this.#losses.push(isLost);
  }

  /** Cuts these members off from the rest. */
  isolate(ids) {
    this.lose(({ from, to }) => ids.includes(from) !== ids.includes(to));
  }

  heal() {
    this.#losses = [];
  }

  crash(id) {
    this.hosts.get(id).crash();
  }

  restart(id) {
    this.crash(id);
    this.hosts.get(id).start();
  }

  /** It starts again without its last flush, and knows that it may have lost one. */
  restartDamaged(id) {
    this.hosts.get(id).damageDisk();
    this.hosts.get(id).start();
  }

  compact(id) {
    this.hosts.get(id).compact();
    this.settle();
  }

  campaign(id) {
    this.raft(id).campaign();
    this.settle();
  }

  /** Everyone forgets the leader, and `id` is the first to act on it. */
  failOverTo(id) {
    for (const { raft } of this.#running) raft.forgetLeader();
    this.campaign(id);
  }

  propose(id, ...commands) {
    for (const command of commands) this.raft(id).propose(command, 100);
    this.settle();
  }

  change(id, kind, member) {
    const outcome = this.raft(id).changeMembership({ kind, member });
    this.settle();
    return typeof outcome === "string" ? outcome : "appended";
  }

  tick(ticks = 1) {
    for (let i = 0; i < ticks; i++) {
      for (const { raft } of this.#running) if (!raft.asleep) raft.tick();
      this.settle();
    }
  }

  /** Returns how many ticks it took. */
  tickUntil(isDone) {
    for (let ticks = 0; ticks < 10 * ELECTION_TICKS; ticks++) {
      if (isDone()) return ticks;
      this.tick();
    }
    throw new Error(`never came true: ${isDone}`);
  }

  settle() {
    for (this.#runShells(); this.#wire.length > 0; this.#runShells()) {
      for (const message of this.#wire.splice(0)) {
        const host = this.hosts.get(message.to);
        if (host?.isUp && !this.#losses.some((isLost) => isLost(message))) host.receive(message);
      }
    }
  }

  #runShells() {
    for (const host of this.#running) {
      do {
        host.takeReady();
        if (!this.stalledDisks.has(host.id)) host.sync();
      } while (host.raft.hasReady);
    }
  }

  get #running() {
    return [...this.hosts.values()].filter((host) => host.isUp);
  }
}
