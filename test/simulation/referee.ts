import { isDeepStrictEqual } from "node:util";
import { Node } from "../../src/daemon/node.ts";
import { Group } from "../../src/groups/host/group.ts";
import { Ticker } from "../../src/groups/host/ticker.ts";
import { Log } from "../../src/log/log.ts";
import { Page } from "../../src/queue/state/page.ts";
import { QueueState } from "../../src/queue/state/state.ts";
import { Raft } from "../../src/raft/raft.ts";
import { tap, tapBefore } from "./tap.ts";

/** The referee of the run that is under way. */
let referee = null;

tap(Ticker.prototype, "set", (_ticker, _result, group) => referee.met(group));
tap(Raft.prototype, "takeReady", (raft, ready) => referee.watch(raft, ready));
tap(Group.prototype, "restore", (group, isTaken) => referee.restored(group, isTaken));
tapBefore(QueueState.prototype, "restore", (_state, _snapshot, missing) => referee.restoring(missing));
tap(Group.prototype, "discard", (group) => referee.discarded(group));
/** The run of a machine is its clock. */
const runsByLog = new WeakMap();

tapBefore(Node.prototype, "serve", ({ log, broker }) => runsByLog.set(log, broker.clock));
tap(Log.prototype, "remove", (log, removal) => runsByLog.has(log) && referee.removing(runsByLog.get(log), removal));
tapBefore(Page.prototype, "relocate", ({ owner }) => referee.moving(owner.cache.clock));
tap(Page.prototype, "evict", (_page, hasLeft) => hasLeft && referee.evicted());

function isSame(a, b) {
  if (a?.term !== b.term || a.kind !== b.kind) return false;
  return a.kind === "command" ? a.command.head.equals(b.command.head) : isDeepStrictEqual(a.membership, b.membership);
}

/** Sees what every Raft member and every log does: checks Raft's safety, and tells the nemesis of tender moments. */
export class Referee {
  #world;
  /** By Raft, for those that are not discarded. */
  #members = new Map();
  #discarded = new Set();
  #histories = new Map();
  #transfers = [];

  constructor(world) {
    this.#world = world;
    referee = this;
  }

  met(group) {
    if (this.#members.has(group.raft) || this.#discarded.has(group)) return;
    if (!this.#histories.has(group.id)) this.#histories.set(group.id, { leaders: new Map(), committed: [] });
    this.#members.set(group.raft, { group, run: this.#world.scheduler.current, ...this.#histories.get(group.id) });
  }

  discarded(group) {
    this.#members.delete(group.raft);
    this.#discarded.add(group);
  }

  /** The machine that leads a group in the latest term. */
  leaderOf(id) {
    const leading = [...this.#members.values()].filter(({ group }) => group.id === id && group.raft.role === "leader");
    return leading.sort((a, b) => b.group.raft.term - a.group.raft.term)[0]?.run.machine;
  }

  watch(raft, ready) {
    const member = this.#members.get(raft);
    if (!member) return;
    if (raft.role === "leader" && member.leaders.get(raft.term) !== raft) this.#elected(member);
    for (const entry of ready.committed) this.#committed(member, entry);
    for (const to of ready.snapshotsWanted) {
      const receiver = this.#world.machines.find((machine) => machine.member === to);
      if (!receiver) continue;
      this.#transfers.push({ id: member.group.id, raft, sender: member.run, receiver: receiver.run });
      this.#world.announce("snapshot", this.#world.random.pick([member.run.machine, receiver]), member.group.id);
    }
  }

  restoring(missing) {
    this.#world.count(missing.count > 0 ? "snapshotsWithBodies" : "bareSnapshots");
  }

  evicted() {
    this.#world.count("evictedPages");
  }

  restored({ id }, isTaken) {
    const { current } = this.#world.scheduler;
    this.#transfers = this.#transfers.filter((transfer) => transfer.id !== id || transfer.receiver !== current);
    if (isTaken) this.#world.note(`${current.host} takes a snapshot of group ${id}`);
  }

  moving(run) {
    this.#world.count("movedBodies");
    this.#compacting(run);
  }

  removing(run, removal) {
    this.#compacting(run);
    removal.then(() => {
      run.isCompacting = false;
      this.#world.count("compactions", run.host);
    });
  }

  died(run) {
    const world = this.#world;
    const live = this.#transfers.filter(({ raft }) => raft.role === "leader");
    if (run.isCompacting) world.count("crashesInCompaction");
    if (live.some(({ sender }) => sender === run)) world.count("crashesSendingSnapshot");
    if (live.some(({ receiver }) => receiver === run)) world.count("crashesReceivingSnapshot");
    this.#transfers = live.filter(({ sender, receiver }) => sender !== run && receiver !== run);
    for (const [raft, member] of this.#members) if (member.run === run) this.#members.delete(raft);
  }

  /** Why the groups are not yet at rest, if they are not: each asleep, with the same state on all its members. */
  unrest() {
    const members = [...this.#members.values()];
    const awake = members.find(({ group }) => !group.raft.asleep);
    if (awake) return `group ${awake.group.id} is awake on ${awake.run.host}, as ${awake.group.raft.role}`;
    for (const { group, run } of members.filter(({ group }) => group.raft.membership.voters.length > 0)) {
      const leader = members.find((other) => other.group.id === group.id && other.group.raft.role === "leader");
      if (!leader) return `group ${group.id} has no leader`;
      const [ours, theirs] = [group.snapshot(), leader.group.snapshot()];
      const agrees = isDeepStrictEqual(ours.point, theirs.point) && ours.state.equals(theirs.state);
      if (!agrees) return `group ${group.id} differs between ${run.host} and ${leader.run.host}`;
    }
    return undefined;
  }

  #compacting(run) {
    if (!run.isCompacting) this.#world.announce("compaction", run.machine);
    run.isCompacting = true;
  }

  #elected({ group: { id, raft }, run, leaders, committed }) {
    const world = this.#world;
    const who = `${run.host} leads group ${id} in term ${raft.term}`;
    world.demand(!leaders.has(raft.term), "one leader a term", `${who}, and so did another`);
    leaders.set(raft.term, raft);
    for (let index = raft.firstIndex; index < committed.length; index++) {
      const first = committed[index];
      const isKept = !first || first.inTerm >= raft.term || isSame(raft.entryAt(index), first.entry);
      if (!isKept) world.demand(false, "committed entries stay", `${who} without entry ${index}`);
    }
    world.count("elections", who);
    world.announce("election", run.machine, id);
  }

  #committed({ group: { id, raft }, run, committed }, entry) {
    const first = committed[entry.index];
    if (!first) {
      committed[entry.index] = { entry, inTerm: raft.term };
      if (entry.kind === "membership") this.#world.count("membershipChanges", `${id}: ${entry.membership.voters}`);
      this.#world.announce("commit", run.machine, id);
    } else if (!isSame(entry, first.entry)) {
      this.#world.demand(
        false,
        "committed entries stay",
        `${run.host} has another entry ${entry.index} in group ${id}`,
      );
    }
  }
}
