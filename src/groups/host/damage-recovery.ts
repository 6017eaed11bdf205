import { holdersOf } from "../../catalog/plans/nodes.ts";
import type { DamagedGroups } from "../../log/recovery/damaged-flushes.ts";
import type { Timer } from "../../platform/clock.ts";
import type { Logger } from "../../platform/logger.ts";
import type { MemberId } from "../../raft/membership.ts";
import type { QueueReplica } from "../queue-replica.ts";
import type { HostContext } from "./context.ts";
import type { Group } from "./group.ts";

const CHECK_PERIOD_MS = 100;
const MAX_QUEUES_NAMED = 100;

/**
 * Manages a node's recovery after a damaged flush was cut off its log. Any group may have had a vote or an entry in
 * that flush, so none counts towards a majority until it has caught up.
 */
export class DamageRecovery {
  /** Whether a group that starts now must assume that it lost records, even if the log has none of it. */
  affectsNewGroups: boolean;
  readonly #self: MemberId;
  readonly #context: HostContext;
  readonly #logger: Logger;
  #timer: Timer | undefined;
  #work: Promise<void> | undefined;

  constructor(self: MemberId, context: HostContext, logger: Logger) {
    this.affectsNewGroups = context.log.damagedFlushes.pendingCount > 0;
    this.#self = self;
    this.#context = context;
    this.#logger = logger;
  }

  /** To be called once every group that existed before this start is running. `replicas` is the registry's live map. */
  watch(catalogGroup: Group, replicas: ReadonlyMap<number, QueueReplica>): void {
    if (!this.affectsNewGroups) return;
    this.affectsNewGroups = false;
    const { log, clock, failed } = this.#context;
    const durable = [...replicas.values()].filter(({ group }) => group);
    const reported = log.damagedFlushes
      .readGroups()
      .then((damaged) => this.#reportLosses(damaged, catalogGroup, durable));
    this.#work = reported.catch(failed);
    const isRecovering = ({ group, record }: QueueReplica): boolean =>
      group?.raft.isRecovering === true && holdersOf(record).includes(this.#self);
    this.#timer = clock.every(CHECK_PERIOD_MS, () => {
      if (catalogGroup.raft.isRecovering || [...replicas.values()].some(isRecovering)) return;
      this.#timer?.cancel();
      this.#work = reported.then(() => this.#finish()).catch(failed);
    });
  }

  async close(): Promise<void> {
    this.#timer?.cancel();
    await this.#work;
  }

  async #finish(): Promise<void> {
    await this.#context.log.damagedFlushes.resolve();
    this.#logger.info({}, "recovered from the damaged flush: this node counts towards majorities again");
  }

  /** Logs the groups that have no other voter, since those cannot get their records back. */
  #reportLosses({ groups, isComplete }: DamagedGroups, catalogGroup: Group, replicas: readonly QueueReplica[]): void {
    const isHit = (group: Group | undefined): boolean =>
      group?.raft.membership.voters.length === 1 && (!isComplete || groups.has(group.id));
    const hit = replicas.filter(({ group }) => isHit(group));
    const definitions = isHit(catalogGroup);
    if (hit.length === 0 && !definitions) return;
    const queues = hit.slice(0, MAX_QUEUES_NAMED).map(({ record: { vhost, name } }) => ({ vhost, name }));
    this.#logger.error(
      { queues, queueCount: hit.length, definitions },
      "these have no other copy, and may have lost confirmed messages or changes with the damaged flush",
    );
  }
}
