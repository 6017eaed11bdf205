import { lengthLimitOf } from "../catalog/queue-arguments.ts";
import type { QueueRecord } from "../catalog/records.ts";
import type { CreditTerms } from "../flow/credit.ts";
import { Holds, type HoldTotals } from "../flow/holds.ts";
import type { Body } from "../log/body.ts";
import { decodeQueueCommand, encodeQueueCommand, type QueueCommand } from "../queue/commands.ts";
import type { Journal } from "../queue/journal.ts";
import { QueueLeader } from "../queue/leader.ts";
import { type Image, QueueState } from "../queue/state.ts";
import { Group, type GroupContext, type Machine, type Stored } from "./group.ts";

export interface ReplicaContext extends GroupContext {
  readonly logCredit: CreditTerms;
  readonly queueHolds: HoldTotals;
  elected(queue: QueueRecord, leader: QueueLeader): void;
  sealed(queue: QueueRecord): void;
}

/** Runs one queue's state machine on its Raft group, or on the cache alone if the queue is not durable. */
export class QueueReplica implements Machine<void>, Journal {
  readonly record: QueueRecord;
  readonly state: QueueState;
  readonly holds: Holds;
  readonly group: Group<void> | undefined;
  leader: QueueLeader | undefined;
  readonly #context: ReplicaContext;

  constructor(context: ReplicaContext, record: QueueRecord, stored: Stored | undefined) {
    this.record = record;
    this.#context = context;
    this.state = new QueueState((body) => context.log.release(body));
    this.holds = new Holds(context.queueHolds);
    if (record.durable) {
      const appliesAtOnce = record.type === "classic";
      this.group = new Group(context, {
        id: record.id,
        machine: this,
        origin: stored ?? record.members,
        appliesAtOnce,
      });
    } else {
      this.lead();
    }
  }

  get snapshotBytes(): number {
    return this.state.snapshotBytes;
  }

  get isSpilling(): boolean {
    return this.#context.log.isSpilling;
  }

  apply(head: Buffer, body: Body | undefined): void {
    this.#apply(decodeQueueCommand(head), body, true);
  }

  snapshot(): Image {
    return this.state.snapshot();
  }

  restore(image: Image): void {
    this.state.restore(image);
  }

  lead(): void {
    const { record, state, holds } = this;
    const { log, logCredit, elected, sealed } = this.#context;
    this.leader = new QueueLeader({
      state,
      holds,
      journal: this,
      clock: log.options.clock,
      limit: lengthLimitOf(record),
      logCredit: record.type === "classic" ? logCredit : undefined,
      autoDelete: record.autoDelete,
      sealed: () => sealed(record),
    });
    elected(record, this.leader);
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
    this.#apply(command, bytes && this.#context.log.hold(bytes), false);
  }

  afterWrites(done: () => void): void {
    if (this.isSpilling && this.record.type === "classic") this.#context.log.whenSynced(done);
    else if (this.group) this.group.afterProposals(done);
    else void Promise.resolve().then(done);
  }

  load(bodies: readonly Body[], loaded: () => void): void {
    this.#context.log.load(bodies, loaded);
  }

  close(): void {
    this.leader?.leave();
    this.group?.close();
  }

  discard(): void {
    this.leader?.stop();
    this.group?.discard();
    this.state.messages.clear();
  }

  #apply(command: QueueCommand, body: Body | undefined, isLogged: boolean): void {
    const batch = this.state.apply(command, body, isLogged);
    if (batch) this.leader?.added(batch);
  }
}
