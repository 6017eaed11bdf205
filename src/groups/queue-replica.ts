import type { QueueRecord } from "../catalog/records.ts";
import type { Alarms } from "../flow/alarms.ts";
import type { CreditTerms } from "../flow/credit.ts";
import { Holds, type HoldTotals } from "../flow/holds.ts";
import type { Body } from "../log/body.ts";
import type { BodyHolder } from "../log/compactor.ts";
import type { Segment } from "../log/segment.ts";
import type { Peers } from "../peers/peers.ts";
import type { DeadLetterSink } from "../queue/leader/dead-letter-buffer.ts";
import type { Lease } from "../queue/leader/dispatcher.ts";
import type { Journal } from "../queue/leader/journal.ts";
import { QueueLeader } from "../queue/leader/leader.ts";
import type { QueueRules } from "../queue/rules.ts";
import { decodeQueueCommand, encodeQueueCommand, type QueueCommand } from "../queue/state/commands.ts";
import type { PageCache } from "../queue/state/page-cache.ts";
import { QueueState } from "../queue/state/state.ts";
import { behaviourOf } from "../queue/types.ts";
import { Group, type GroupContext, type GroupOptions } from "./host/group.ts";
import type { LeaderEpoch, Machine } from "./host/machine.ts";

export interface ReplicaContext extends GroupContext {
  readonly peers: Peers;
  readonly alarms: Alarms;
  readonly pages: PageCache;
  readonly logCredit: CreditTerms;
  readonly queueHolds: HoldTotals;
  deadLetterSinkFor(queue: QueueRecord): DeadLetterSink;
  resumed(replica: QueueReplica): void;
  elected(replica: QueueReplica, leader: QueueLeader, epoch: LeaderEpoch): void;
  deposed(replica: QueueReplica): void;
  sealed(queue: QueueRecord): void;
}

/** A queue that is not durable has one leader in its life. */
const ONLY_EPOCH: LeaderEpoch = { term: 0, number: 0 };

/**
 * This node's copy of one queue: its state, its Raft group, and its leader while this node leads. A queue that is not
 * durable has no group, and its commands are applied without being logged.
 */
export class QueueReplica implements Machine, Journal, Lease, BodyHolder {
  record: QueueRecord;
  rules: QueueRules;
  readonly state: QueueState;
  readonly holds: Holds;
  readonly group: Group | undefined;
  leader: QueueLeader | undefined;
  readonly #context: ReplicaContext;

  constructor(
    context: ReplicaContext,
    { record, rules }: Pick<QueueReplica, "record" | "rules">,
    origin: GroupOptions["origin"],
  ) {
    this.record = record;
    this.rules = rules;
    this.#context = context;
    this.state = new QueueState(context.pages, record.id);
    this.holds = new Holds(context.queueHolds);
    const appliesAtOnce = !behaviourOf(record).isReplicated;
    if (record.durable) this.group = new Group(context, { id: record.id, machine: this, origin, appliesAtOnce });
    else this.lead(ONLY_EPOCH);
  }

  get epoch(): LeaderEpoch | undefined {
    return this.group ? this.group.epoch : ONLY_EPOCH;
  }

  get leaseNumber(): number | undefined {
    const { peers } = this.#context;
    const voters = this.group?.raft.membership.voters;
    if (!voters || voters.length === 1) return 0;
    return peers.hasLeaseFrom(voters) ? peers.leaseNumber : undefined;
  }

  get checkpointBytes(): number {
    return this.state.checkpointBytes;
  }

  get isSpilling(): boolean {
    return this.#context.log.isSpilling;
  }

  apply(head: Buffer, body: Body | undefined, decoded?: unknown): void {
    this.#apply((decoded as QueueCommand | undefined) ?? decodeQueueCommand(head), body, true);
  }

  checkpoint(): Buffer[] {
    return this.state.checkpointInPieces();
  }

  recover(checkpoint: Buffer): void {
    this.state.recover(checkpoint);
  }

  snapshot(): Buffer {
    return this.state.snapshot();
  }

  restore(snapshot: Buffer, missing: QueueState | undefined): void {
    this.state.restore(snapshot, missing ?? this.state.blank());
  }

  async relocate(segments: ReadonlySet<Segment>): Promise<void> {
    if (await this.state.relocate(segments)) this.group?.checkpoint();
  }

  lead(epoch: LeaderEpoch): void {
    const { record, state, holds } = this;
    const { clock, logCredit, deadLetterSinkFor, resumed, elected, sealed } = this.#context;
    // A checkpoint can have a classic queue's transient messages, which must not outlive a restart. Such a queue gets a
    // leader once for each start of its node, so they are removed here.
    state.remove(state.transient.toRanges());
    this.leader = new QueueLeader({
      state,
      holds,
      journal: this,
      lease: this,
      clock,
      logCredit,
      behaviour: behaviourOf(record),
      rules: () => this.rules,
      deadLetterSink: deadLetterSinkFor(record),
      resumed: () => resumed(this),
      autoDelete: record.autoDelete,
      isDiskLow: () => this.#context.alarms.isRaised("disk"),
      sealed: () => sealed(record),
    });
    elected(this, this.leader, epoch);
  }

  retire(): void {
    this.leader?.leave();
  }

  follow(): void {
    this.leader?.stop();
    this.leader = undefined;
    this.#context.deposed(this);
  }

  write(command: QueueCommand, bytes: Buffer | undefined, done: () => void): void {
    if (this.group) {
      this.group.propose(encodeQueueCommand(command), bytes, command, done);
    } else {
      this.applyUnlogged(command, bytes);
      void Promise.resolve().then(done);
    }
  }

  applyUnlogged(command: QueueCommand, bytes: Buffer | undefined): void {
    this.#apply(command, bytes && this.#context.log.hold(this.record.id, bytes), false);
  }

  afterWrites(done: () => void): void {
    if (this.isSpilling && behaviourOf(this.record).keepsTransientInMemory) this.#context.log.whenSynced(done);
    else if (this.group) this.group.afterProposals(done);
    else void Promise.resolve().then(done);
  }

  close(): void {
    this.retire();
    this.group?.close();
  }

  discard(): void {
    if (this.group) this.group.discard();
    else this.follow();
    this.state.clear();
  }

  #apply(command: QueueCommand, body: Body | undefined, isLogged: boolean): void {
    const batch = this.state.apply(command, body, isLogged);
    this.leader?.applied(command, batch);
  }
}
