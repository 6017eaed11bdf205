import type { QueueRecord } from "../catalog/records.ts";
import type { CreditTerms } from "../flow/credit.ts";
import { Holds, type HoldTotals } from "../flow/holds.ts";
import type { Body } from "../log/body.ts";
import type { BodyHolder } from "../log/compactor.ts";
import type { Segment } from "../log/segment.ts";
import type { Peers } from "../peers/peers.ts";
import type { Lease } from "../queue/dispatcher.ts";
import type { Courier } from "../queue/disposal.ts";
import type { Journal } from "../queue/journal.ts";
import { QueueLeader } from "../queue/leader.ts";
import type { QueueRules } from "../queue/rules.ts";
import { decodeQueueCommand, encodeQueueCommand, type QueueCommand } from "../queue/state/commands.ts";
import type { PageCache } from "../queue/state/page-cache.ts";
import { QueueState } from "../queue/state/state.ts";
import { Group, type GroupContext, type GroupOptions } from "./group.ts";
import type { Machine, Office } from "./machine.ts";

export interface ReplicaContext extends GroupContext {
  readonly peers: Peers;
  readonly pages: PageCache;
  readonly logCredit: CreditTerms;
  readonly queueHolds: HoldTotals;
  courierFor(queue: QueueRecord): Courier;
  resumed(replica: QueueReplica): void;
  elected(replica: QueueReplica, leader: QueueLeader, office: Office): void;
  deposed(replica: QueueReplica): void;
  sealed(queue: QueueRecord): void;
}

/** A queue that is not durable has one leader in its life. */
const ONLY_OFFICE: Office = { term: 0, number: 0 };

/** Runs one queue's state machine on its Raft group, or on the cache alone if the queue is not durable. */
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
    const appliesAtOnce = record.type === "classic";
    if (record.durable) this.group = new Group(context, { id: record.id, machine: this, origin, appliesAtOnce });
    else this.lead(ONLY_OFFICE);
  }

  get office(): Office | undefined {
    return this.group ? this.group.office : ONLY_OFFICE;
  }

  get epoch(): number | undefined {
    const { peers } = this.#context;
    const voters = this.group?.raft.membership.voters;
    if (!voters || voters.length === 1) return 0;
    return peers.isBackedBy(voters) ? peers.epoch : undefined;
  }

  get checkpointBytes(): number {
    return this.state.checkpointBytes;
  }

  get isSpilling(): boolean {
    return this.#context.log.isSpilling;
  }

  apply(head: Buffer, body: Body | undefined): void {
    this.#apply(decodeQueueCommand(head), body, true);
  }

  checkpoint(): Buffer {
    return this.state.checkpoint();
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

  lead(office: Office): void {
    const { record, state, holds } = this;
    const { log, logCredit, courierFor, resumed, elected, sealed } = this.#context;
    // Only a classic queue has any, and it has one leader for each start of its node.
    state.remove(state.transient.toRanges());
    this.leader = new QueueLeader({
      state,
      holds,
      journal: this,
      lease: this,
      clock: log.options.clock,
      logCredit,
      isClassic: record.type === "classic",
      rules: () => this.rules,
      courier: courierFor(record),
      resumed: () => resumed(this),
      autoDelete: record.autoDelete,
      sealed: () => sealed(record),
    });
    elected(this, this.leader, office);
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
      this.group.propose(encodeQueueCommand(command), bytes, done);
    } else {
      this.applyUnlogged(command, bytes);
      void Promise.resolve().then(done);
    }
  }

  applyUnlogged(command: QueueCommand, bytes: Buffer | undefined): void {
    this.#apply(command, bytes && this.#context.log.hold(this.record.id, bytes), false);
  }

  afterWrites(done: () => void): void {
    if (this.isSpilling && this.record.type === "classic") this.#context.log.whenSynced(done);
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
