import { Referee } from "./referee.ts";
import { seededRandom } from "./seeded-random.ts";
import { Shell } from "./shell.ts";

export const ELECTION_TICKS = 20;

/** A group for scripted tests. Members are single letters, and nothing takes time unless the script says so. */
export class Group {
  shells = new Map();
  referee = new Referee(this.shells);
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
    return this.shells.get(id).raft;
  }

  applied(id) {
    return this.shells.get(id).commands;
  }

  sentOf(kind, to) {
    return this.sent.filter((message) => message.kind === kind && (to === undefined || message.to === to));
  }

  add(id, membership) {
    this.shells.set(id, new Shell(id, this, membership));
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
    this.shells.get(id).crash();
  }

  restart(id) {
    this.crash(id);
    this.shells.get(id).start();
  }

  /** It starts again without its last flush, and knows that it may have lost one. */
  restartDamaged(id) {
    this.shells.get(id).damageDisk();
    this.shells.get(id).start();
  }

  compact(id) {
    this.shells.get(id).compact();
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
        const shell = this.shells.get(message.to);
        if (shell?.isUp && !this.#losses.some((isLost) => isLost(message))) shell.receive(message);
      }
    }
  }

  #runShells() {
    for (const shell of this.#running) {
      do {
        shell.takeReady();
        if (!this.stalledDisks.has(shell.id)) shell.sync();
      } while (shell.raft.hasReady);
    }
  }

  get #running() {
    return [...this.shells.values()].filter((shell) => shell.isUp);
  }
}
