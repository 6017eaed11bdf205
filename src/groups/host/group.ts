import type { Checkpointable } from "../../log/compactor.ts";
import { assert } from "../../platform/assert.ts";
import { Coalescer } from "../../primitives/coalescer.ts";
import type { IdSet } from "../../primitives/ids/id-set.ts";
import { idsOfEnqueue } from "../../queue/state/commands.ts";
import type { QueueState } from "../../queue/state/state.ts";
import type { SnapshotPoint } from "../../raft/entry.ts";
import type { MemberId, MembershipChange } from "../../raft/membership.ts";
import type { Message } from "../../raft/message.ts";
import type { RaftLimits } from "../../raft/options.ts";
import { Raft } from "../../raft/raft.ts";
import type { Ready } from "../../raft/ready.ts";
import type { HostContext } from "./context.ts";
import { commandBytes, detached, type GroupEntry, type NewCheckpoint, type Payload } from "./group-records.ts";
import { GroupStore, type Stored } from "./group-store.ts";
import type { LeaderEpoch, Machine } from "./machine.ts";
import { Proposals } from "./proposals.ts";
import { trimEntries } from "./retention.ts";
import type { Ticker } from "./ticker.ts";

/** Sends to a group's other members. Whatever cannot be sent now is dropped, since Raft repeats it. */
export interface RaftTransport {
  send(group: Group, message: Message<Payload>): void;
  sendSnapshot(group: Group, member: MemberId): void;
  isDown(member: MemberId): boolean;
}

export interface GroupContext extends HostContext {
  readonly self: MemberId;
  readonly ticker: Ticker;
  readonly transport: RaftTransport;
  readonly damage: { readonly affectsNewGroups: boolean };
}

export interface GroupOptions {
  readonly id: number;
  readonly machine: Machine;
  /**
   * What the log has of the group, or for a new group its first voters. With no voter, it is blank and waits for a
   * snapshot.
   */
  readonly origin: Stored | readonly MemberId[];
  /** For a classic queue, whose only member applies a command without waiting for the sync. */
  readonly appliesAtOnce: boolean;
}

export interface Snapshot {
  readonly point: SnapshotPoint;
  readonly state: Buffer;
}

/** The election timeout is only the last resort: the failure detector starts an election much sooner. */
const RAFT_LIMITS: RaftLimits = {
  electionTicks: 80,
  heartbeatTicks: 5,
  maxAppendBytes: 256 * 1024,
  maxInFlightBytes: 4 * 1024 * 1024,
};
const EMPTY_CHECKPOINT_BYTES = 128;
const AVERAGED_COMMANDS = 64;

/**
 * This node's member of one Raft group. The Raft core only says what to store, send and apply; this class does it, on
 * the log, the links and the state machine.
 */
export class Group implements Checkpointable {
  readonly id: number;
  /** Others may read it. Its inputs must go through this class, which acts on their results. */
  readonly raft: Raft<Payload>;
  appliedIndex: number;
  storedIndex: number;
  epoch: LeaderEpoch | undefined;
  readonly #context: GroupContext;
  readonly #store: GroupStore;
  readonly #machine: Machine;
  readonly #appliesAtOnce: boolean;
  readonly #drainSoon: Coalescer = Coalescer.untilTurnEnds(() => this.drain());
  readonly #proposals: Proposals;
  #epochCount = 0;
  /** Of the commands that were applied lately, without their bodies. */
  #averageCommandBytes = 0;
  #isClosed = false;

  constructor(context: GroupContext, { id, machine, origin, appliesAtOnce }: GroupOptions) {
    const { self, log, transport } = context;
    this.id = id;
    this.#context = context;
    this.#store = new GroupStore(id, log);
    this.#machine = machine;
    this.#appliesAtOnce = appliesAtOnce;
    this.#proposals = new Proposals(context.clock);
    const isRestart = "checkpoint" in origin;
    const { hardState, point, entries } = isRestart ? this.#store.replay(origin, machine) : this.#found(origin);
    const raft = new Raft({
      id: self,
      hardState,
      snapshot: point,
      entries,
      mayHaveLostWrites: context.damage.affectsNewGroups,
      random: context.random,
      ...RAFT_LIMITS,
    });
    this.raft = raft;
    this.appliedIndex = point.index;
    this.storedIndex = raft.lastIndex;
    const { voters } = raft.membership;
    const down = voters.filter((voter) => voter !== self && transport.isDown(voter));
    for (const member of down) raft.setReachable(member, false);
    if (voters.find((voter) => !down.includes(voter)) === self) raft.campaign();
    else if (isRestart) raft.forgetLeader();
    this.#afterInput();
  }

  get commitLatencyMs(): number {
    return this.#proposals.latencyMs;
  }

  get checkpointBytes(): number {
    return EMPTY_CHECKPOINT_BYTES + this.#machine.checkpointBytes;
  }

  /** Only a queue's group has messages. */
  get messages(): QueueState | undefined {
    return this.#machine.state;
  }

  /**
   * A leader may leave a released body out of what it sends only while this is true: only then does it know that a
   * committed entry removes those messages.
   */
  leadsIn(term: number): boolean {
    return !this.#isClosed && this.raft.term === term && this.raft.role === "leader";
  }

  /** Calls `done` when the command is committed and applied, unless the leader epoch ends first. */
  propose(head: Buffer, bytes: Buffer | undefined, decoded?: unknown, done?: () => void): void {
    assert(this.epoch, "only a leader proposes");
    const { voters, learners } = this.raft.membership;
    // Raft keeps the entry in memory while a follower may need it, and only then does its head need a copy.
    const hasFollowers = voters.length + learners.length > 1;
    const payload = { head: hasFollowers ? detached(head) : head, bytes, body: undefined, decoded };
    const entry = this.raft.propose(payload, commandBytes(payload));
    if (done) this.#proposals.whenDone(entry.index, done);
    this.#proposals.made(entry.index);
    if (this.#appliesAtOnce) {
      this.#persist(this.raft.takeReady());
      this.#apply(entry);
    } else {
      this.#drainSoon.request();
    }
  }

  /** Calls `done`, never at once, when all that has been proposed so far is committed and applied. */
  afterProposals(done: () => void): void {
    this.#proposals.whenDone(this.raft.lastIndex, done);
    this.#drainSoon.request();
  }

  step(message: Message<Payload>): void {
    this.raft.step(message);
    this.#afterInput();
  }

  tick(): void {
    this.raft.tick();
    this.#afterInput();
  }

  /** A link to a node has begun or ended. Any message that was on an earlier link is lost. */
  linkChanged(member: MemberId, isLinked: boolean): void {
    const { raft } = this;
    if (isLinked) raft.setReachable(member, true);
    if (raft.leader === undefined || (raft.leader === member && !isLinked)) raft.forgetLeader();
    raft.unreachable(member);
    this.#afterInput();
  }

  memberDown(member: MemberId): void {
    this.raft.setReachable(member, false);
    if ((this.raft.leader ?? member) === member) this.raft.forgetLeader();
    this.#afterInput();
  }

  /** Returns whether the change has begun. */
  changeMembership(change: MembershipChange): boolean {
    const hasBegun = typeof this.raft.changeMembership(change) !== "string";
    this.#afterInput();
    return hasBegun;
  }

  /** Ends the leader epoch and transfers leadership. If the successor does not take over, a new epoch begins here. */
  handOver(successor: MemberId): void {
    if (!this.epoch) return;
    this.#machine.retire();
    this.raft.transferLeadership(successor);
    this.#endEpoch();
    this.#afterInput();
  }

  /**
   * Stores, sends and applies what Raft has ready, and begins a leader epoch once a new leader has applied its whole
   * log. It runs by itself at the end of each turn in which Raft had an input.
   */
  drain(): void {
    const { raft } = this;
    const { transport, ticker } = this.#context;
    while (!this.#isClosed && raft.hasReady) {
      const ready = raft.takeReady();
      this.#persist(ready);
      for (const message of ready.messages) transport.send(this, message);
      for (const member of ready.snapshotsWanted) transport.sendSnapshot(this, member);
      for (const entry of ready.committed) if (entry.index > this.appliedIndex) this.#apply(entry);
      this.#completeProposals();
    }
    if (this.#isClosed) return;
    this.#completeProposals();
    ticker.set(this, !raft.asleep);
    if (!raft.hasReady) trimEntries(raft, this.#machine, ticker.awakeCount, this.#averageCommandBytes);
    if (this.epoch || !raft.acceptsProposals || this.appliedIndex < raft.lastIndex) return;
    this.epoch = { term: raft.term, number: ++this.#epochCount };
    this.#machine.lead(this.epoch);
  }

  snapshot(): Snapshot {
    this.drain();
    return { point: this.#appliedPoint(), state: this.#machine.snapshot() };
  }

  /**
   * Before a snapshot comes in, removes the messages that committed entries up to `index` will remove anyway: all but
   * `liveIds`. That frees the disk space that the snapshot may need.
   */
  removeAhead(index: number, liveIds: IdSet): void {
    this.drain();
    if (this.#isClosed || index <= this.appliedIndex) return;
    this.messages?.keepOnly(liveIds);
    for (const entry of this.#unappliedUpTo(index)) {
      if (entry.kind !== "command" || !entry.command.body || liveIds.countIn(...idsOfEnqueue(entry.command.head)) > 0)
        continue;
      this.#store.dropBody(entry.index, entry.command);
    }
  }

  snapshotFailed(member: MemberId): void {
    this.raft.snapshotFailed(member);
    this.#afterInput();
  }

  /**
   * Installs a leader's snapshot, and returns false if this member is already as far. `missing` has the batches that
   * came with it.
   */
  restore(from: MemberId, term: number, { point, state }: Snapshot, missing: QueueState | undefined): boolean {
    this.drain();
    const isTaken = !this.#isClosed && this.raft.restore(from, term, point);
    this.#afterInput();
    if (!isTaken) return false;
    this.#store.releaseFrom(0);
    this.appliedIndex = point.index;
    this.storedIndex = point.index;
    this.#machine.restore(state, missing);
    this.#store.write({ hardState: this.raft.hardState, point, state: this.#machine.checkpoint(), entries: [] });
    return true;
  }

  checkpoint(): void {
    this.drain();
    if (this.#isClosed) return;
    const { hardState, lastIndex } = this.raft;
    const entries = this.#unappliedUpTo(lastIndex);
    this.#store.write({ hardState, point: this.#appliedPoint(), state: this.#machine.checkpoint(), entries });
  }

  /** For a clean stop: appends what is not yet in the log, and takes no further input. */
  close(): void {
    this.drain();
    this.#end();
  }

  /** Ends the member for good, as when its queue is deleted. Compaction later removes its records. */
  discard(): void {
    this.#end();
    this.#store.releaseFrom(0);
  }

  #found(voters: readonly MemberId[]): NewCheckpoint {
    return this.#store.write({
      hardState: { term: 0, votedFor: undefined },
      point: { index: 0, term: 0, membership: { voters, learners: [] } },
      state: this.#machine.checkpoint(),
      entries: [],
    });
  }

  #end(): void {
    this.#isClosed = true;
    this.#context.ticker.set(this, false);
    this.#endEpoch();
  }

  /**
   * To be called after every input to the Raft core. If that ended the leader epoch, the machine hears at once, or it
   * might propose before the next drain.
   */
  #afterInput(): void {
    if (this.epoch?.term !== this.raft.term || !this.raft.acceptsProposals) this.#endEpoch();
    this.#drainSoon.request();
  }

  #endEpoch(): void {
    if (!this.epoch) return;
    this.epoch = undefined;
    this.#proposals.abandon();
    this.#machine.follow();
  }

  #persist(ready: Ready<Payload>): void {
    if (!ready.hardState && ready.entries.length === 0 && ready.messagesAfterStore.length === 0) return;
    this.#store.append(ready, this.raft);
    this.#context.log.whenSynced(() => {
      if (this.#isClosed) return;
      this.storedIndex = ready.entries.at(-1)?.index ?? this.storedIndex;
      this.raft.stored(ready);
      for (const message of ready.messagesAfterStore) this.#context.transport.send(this, message);
      this.#afterInput();
    });
  }

  #apply(entry: GroupEntry): void {
    assert(entry.index === this.appliedIndex + 1, "entries are applied one by one");
    this.appliedIndex = entry.index;
    this.#store.applied(entry.index);
    if (entry.kind !== "command") return;
    const { head, body, decoded } = entry.command;
    entry.command.decoded = undefined;
    this.#averageCommandBytes += (head.length - this.#averageCommandBytes) / AVERAGED_COMMANDS;
    this.#machine.apply(head, body, decoded);
  }

  #completeProposals(): void {
    let doneIndex = Math.min(this.raft.commitIndex, this.appliedIndex);
    // The followers alone are a majority, so commits would go on while this node's slow disk fell ever further behind,
    // in ever more memory. It then waits for its own sync too.
    if (this.#context.log.isFarBehind) doneIndex = Math.min(doneIndex, this.storedIndex);
    this.#proposals.doneUpTo(doneIndex);
  }

  #unappliedUpTo(lastIndex: number): GroupEntry[] {
    const length = Math.min(lastIndex, this.raft.lastIndex) - this.appliedIndex;
    return Array.from({ length }, (_, i) => this.raft.entryAt(this.appliedIndex + 1 + i) as GroupEntry);
  }

  #appliedPoint(): SnapshotPoint {
    const { raft } = this;
    if (this.appliedIndex <= raft.commitIndex) return raft.snapshotPointAt(this.appliedIndex);
    // A classic queue has applied entries that are not yet synced. They come before this checkpoint in the log, so they
    // are durable whenever the checkpoint is.
    return { index: this.appliedIndex, term: raft.term, membership: raft.membership };
  }
}
