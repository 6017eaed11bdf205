import { deepStrictEqual } from "node:assert";
import { isMember } from "../../src/raft/membership.ts";
import { Host } from "./host.ts";
import { Referee } from "./referee.ts";
import { seededRandom } from "./seeded-random.ts";

const IDS = ["a", "b", "c", "d", "e"];
const STORM_TICKS = 400;
/** Enough for a whole storm's backlog to pass through a window of one entry. */
const RECOVERY_TICKS = 1500;

/** One group in a storm of faults drawn from a seed, and then in a calm in which it must recover. */
export class Simulation {
  hosts = new Map();
  referee = new Referee(this.hosts);
  snapshotsSent = 0;
  sleepsSent = 0;
  recoveriesSent = 0;
  #random;
  #weather;
  #now = 0;
  #arrivalsByTick = new Map();
  #cutLinks = new Set();
  #suspicions = [];
  #proposals = 0;

  constructor(seed, RaftClass) {
    const random = seededRandom(seed);
    this.#random = random;
    this.RaftClass = RaftClass;
    this.options = {
      random,
      electionTicks: 10,
      heartbeatTicks: random.pick([1, 2]),
      maxAppendBytes: random.pick([1, 100, 1000]),
      maxInFlightBytes: random.pick([1, 300, 3000]),
    };
    this.#weather = {
      lossPercent: random.pick([0, 2, 15]),
      echoPercent: random.pick([0, 10]),
      stragglerPercent: random.pick([0, 5]),
      delayTicks: random.pick([1, 2, 4]),
      syncPercent: random.pick([30, 70, 100]),
      proposalPercent: random.pick([3, 20, 60]),
      changePercent: random.pick([0, 5, 30]),
      mishapPercent: random.pick([5, 20, 40]),
      damagePercent: random.pick([0, 30, 100]),
    };
    const voters = IDS.slice(0, random.pick([1, 2, 3, 3, 3, 4, 5]));
    for (const id of IDS) {
      this.hosts.set(id, new Host(id, this, voters.includes(id) ? { voters, learners: [] } : undefined));
    }
  }

  run() {
    while (this.#now < STORM_TICKS) {
      if (this.#random.percent(this.#weather.proposalPercent)) this.#onLeader((raft) => this.#propose(raft));
      if (this.#random.percent(this.#weather.changePercent)) this.#onLeader((raft) => this.#changeMembership(raft));
      if (this.#random.percent(this.#weather.mishapPercent)) this.#random.pick(this.#mishaps)();
      this.#tick();
    }
    this.#calm();
    this.#recover();
    return this;
  }

  send(message) {
    const { percent, below } = this.#random;
    const { lossPercent, echoPercent, stragglerPercent, delayTicks } = this.#weather;
    if (message.kind === "snapshot") this.snapshotsSent++;
    if (message.kind === "sleep") this.sleepsSent++;
    if (message.kind === "recovered") this.recoveriesSent++;
    for (let copies = percent(echoPercent) ? 2 : 1; copies > 0; copies--) {
      const tick = this.#now + 1 + below(percent(stragglerPercent) ? 50 : delayTicks);
      if (!this.#arrivalsByTick.has(tick)) this.#arrivalsByTick.set(tick, []);
      this.#arrivalsByTick.get(tick).push({ message, isLost: percent(lossPercent) });
    }
  }

  #mishaps = [
    () => this.#crash(this.#random.pick(this.#running)),
    () => this.#crash(this.#random.pick(this.#leaders)),
    () => this.#restartAll(),
    () => this.#restartAll(),
    () => this.#cutLinks.add(this.#anyId() + this.#anyId()),
    () => this.#isolate(this.#random.pick(this.#leaders)?.id),
    () => this.#cutLinks.clear(),
    () => this.#onLeader((raft) => raft.transferLeadership(this.#anyId())),
    () => this.#random.pick(this.#running)?.compact(),
    () => this.#random.pick(this.#leaders)?.compact(),
    () => this.#onAnyone((raft) => raft.forgetLeader()),
    () => this.#onAnyone((raft) => raft.campaign()),
    () => this.#onAnyone((raft) => raft.wake()),
    () => this.#onAnyone((raft) => raft.unreachable(this.#anyId())),
    () => this.#onAnyone((raft) => this.#judge(raft, this.#anyId())),
  ];

  #tick() {
    const { percent, below } = this.#random;
    this.#now++;
    for (const { message, isLost } of this.#arrivalsByTick.get(this.#now) ?? []) this.#deliver(message, isLost);
    this.#arrivalsByTick.delete(this.#now);
    for (const host of this.#running) {
      host.takeReady();
      if (!host.raft.asleep) host.raft.tick();
      if (percent(this.#weather.syncPercent)) host.sync(percent(20) ? below(host.unsyncedWrites + 1) : undefined);
      host.takeReady();
    }
  }

  #deliver(message, isLost) {
    const host = this.hosts.get(message.to);
    if (host.isUp && !isLost && !this.#cutLinks.has(message.from + message.to)) {
      host.receive(message);
      // The referee must see a commit while its term and membership still hold. Other inputs may share a Ready.
      if (message.kind === "appendAccepted" || this.#random.percent(50)) host.takeReady();
    } else if (message.kind === "snapshot") {
      this.hosts.get(message.from).raft?.snapshotFailed(message.to);
    }
  }

  #propose(raft) {
    if (!raft.acceptsProposals) return undefined;
    return raft.propose(++this.#proposals, this.#random.pick([0, 40, 40, 500]));
  }

  #changeMembership(raft) {
    const member = this.#anyId();
    const { voters, learners } = raft.membership;
    const isLeaving = voters.includes(member) || this.#random.percent(10);
    const wayIn = learners.includes(member) ? "promote" : "addLearner";
    raft.changeMembership({ kind: isLeaving ? "remove" : wayIn, member });
  }

  #crash(host) {
    if (host === undefined) return;
    // Any number of disks may look damaged, but one at a time really is.
    const mayLose = !host.mayHaveOnlyCopy && IDS.every((id) => id === host.id || !this.hosts.get(id).hasLostWrites);
    if (!this.#random.percent(this.#weather.damagePercent)) host.crash();
    else if (mayLose) host.damageDisk();
    else host.suspectDisk();
    if (this.#random.percent(70)) this.#announceLossOf(host.id);
  }

  #restartAll() {
    for (const host of this.hosts.values()) {
      if (host.isUp) continue;
      host.start();
      this.#announceLossOf(host.id);
    }
  }

  #announceLossOf(id) {
    for (const { raft } of this.#running) {
      raft.unreachable(id);
      if (raft.leader === id) raft.forgetLeader();
    }
  }

  #judge(raft, other) {
    const isReachable = this.#random.percent(50);
    raft.setReachable(other, isReachable);
    if (!isReachable) this.#suspicions.push([raft.id, other]);
  }

  #isolate(id) {
    for (const other of IDS) this.#cutLinks.add(id + other).add(other + id);
  }

  /** Tells the members no more than a real failure detector would, so that one that oversleeps is found out. */
  #calm() {
    Object.assign(this.#weather, { lossPercent: 0, stragglerPercent: 0, delayTicks: 2, syncPercent: 100 });
    this.#cutLinks.clear();
    this.#restartAll();
    for (const [id, other] of this.#suspicions) this.hosts.get(id).raft.setReachable(other, true);
  }

  #recover() {
    let entry = null;
    this.#tickUntil("a commit", () => {
      if (entry !== null && this.referee.committed[entry.index - 1]?.entry === entry) return true;
      const { raft } = this.#leaders.find(({ raft }) => raft.term > (entry?.term ?? 0)) ?? {};
      entry = (raft && this.#propose(raft)) ?? entry;
      return false;
    });
    const { membership } = this.hosts.get(this.referee.leaderByTerm.get(entry.term)).raft;
    for (const host of this.#running) if (!isMember(membership, host.id)) host.crash();
    const isAtRest = ({ raft, appliedIndex }) =>
      raft.asleep && !raft.isRecovering && raft.leader !== undefined && appliedIndex === this.referee.committed.length;
    this.#tickUntil("sleep", () => this.#arrivalsByTick.size === 0 && this.#running.every(isAtRest));
    for (const { commands } of this.#running) deepStrictEqual(commands, this.referee.commands);
  }

  #tickUntil(goal, isReached) {
    const deadline = this.#now + RECOVERY_TICKS;
    while (!isReached()) {
      if (this.#now === deadline) throw new Error(`progress is broken: the calm did not bring ${goal}`);
      this.#tick();
    }
  }

  #onLeader(act) {
    const host = this.#random.pick(this.#leaders);
    if (host !== undefined) act(host.raft);
  }

  #onAnyone(act) {
    const host = this.#random.pick(this.#running);
    if (host !== undefined) act(host.raft);
  }

  #anyId() {
    return this.#random.pick(IDS);
  }

  get #running() {
    return [...this.hosts.values()].filter((host) => host.isUp);
  }

  get #leaders() {
    return this.#running.filter(({ raft }) => raft.role === "leader");
  }
}
