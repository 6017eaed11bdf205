import { AmqpError, refusal, rethrowUnlessRefusal } from "../../amqp/errors.ts";
import { requireQueue } from "../../catalog/lookups.ts";
import { DEFAULT_EXCHANGE } from "../../catalog/names.ts";
import type { QueueRecord } from "../../catalog/records.ts";
import { checkNotHolding } from "../../catalog/routing/delayed.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import type { Clock } from "../../platform/clock.ts";
import { Signal } from "../../primitives/signal.ts";
import { within } from "../../primitives/time-limit.ts";
import { behaviourOf } from "../../queue/types.ts";
import type { Caller } from "../access/caller.ts";
import { checkPermits } from "../access/principal.ts";
import type { JobOrder } from "./job-order.ts";
import type { JobStatus } from "./job-status.ts";
import { callLeader, type LeaderProcedure } from "./leader-calls.ts";
import { type FoundMessage, SEARCH } from "./search.ts";
import { TRANSFER } from "./transfer.ts";

/** The most that one round takes. It is also the most that a crash can leave in both the source and the target. */
const ROUND_COUNT = 1000;
const ROUND_BYTES = 1024 * 1024;
const SEARCH_STEP_MS = 250;
const FIRST_RETRY_MS = 20;
const LAST_RETRY_MS = 500;
/** A request that takes this long is shown as what the job waits for, and no longer delays a cancellation. */
const SLOW_MS = 1000;
const ID_BYTES = 8;
/** A job fails when it has made no progress for this long. */
export const STALL_LIMIT_MS = 60_000;

/** A message that the job has chosen and not yet dealt with. */
interface Chosen {
  readonly id: number;
  readonly target: QueueRecord | undefined;
  /** Its target has it already, so only its removal from the source is left to do. */
  hasArrived: boolean;
  /** The reply to a round with it was lost. If it is then absent, that round is taken to have removed it. */
  isInDoubt: boolean;
}

/**
 * Moves, copies or deletes messages of one queue, in rounds. It runs on the node that was asked, and has the queue's
 * leader do each round, so it goes on after an election.
 *
 * A round first chooses messages, which changes nothing, and then transfers exactly those. So a round whose reply is lost
 * can be repeated without taking more than was asked for. The first search fixes the ids that the job will ever look at,
 * so it ends even while messages keep coming.
 */
export class MessageJob {
  readonly id: string;
  /** Resolves when the job is over. It rejects only with a fault of the broker's own. */
  readonly ended: Promise<void>;
  readonly #caller: Caller;
  readonly #order: JobOrder;
  readonly #clock: Clock;
  readonly #source: QueueClient;
  readonly #target: QueueRecord | undefined;
  readonly #startedAtMs: number;
  readonly #interrupted = new Signal();
  readonly #countsByTarget = new Map<string, number>();
  readonly #skipped = { in_use: 0, no_origin: 0 };
  /** The ids that it has yet to search, as the bounds of `IdRanges`. Undefined for all, until the first search. */
  #ranges: number[] | undefined;
  #chosen: Chosen[] = [];
  /** Which start of a classic queue's node the ids belong to. */
  #sourceBoot: number | undefined;
  #totalCount: number | undefined;
  #scannedCount = 0;
  #processedCount = 0;
  #state: JobStatus["state"] = "running";
  #reason: string | undefined;
  #isCancelled = false;
  #progressAtMs: number;
  #endedAtMs: number | undefined;

  /** Starts the job, or throws the refusal of an order that the caller may not give. */
  constructor(caller: Caller, order: JobOrder) {
    const { clock, random } = caller.broker;
    this.id = random.bytes(ID_BYTES).toString("hex");
    this.#caller = caller;
    this.#order = order;
    this.#clock = clock;
    this.#checkPermissions();
    this.#source = caller.queue(order.queue);
    this.#target = order.to === undefined ? undefined : requireQueue(caller.vhost, order.to);
    if (this.#target) checkNotHolding(this.#target);
    if (order.to === order.queue) throw refusal(`${this.#source.label} cannot be its own target`);
    const ids = order.ids && [...new Set(order.ids)];
    this.#ranges = ids?.flatMap((id) => [id, id + 1]);
    this.#totalCount = ids?.length;
    this.#startedAtMs = clock.wallMs();
    this.#progressAtMs = clock.nowMs();
    this.ended = this.#run();
  }

  get isRunning(): boolean {
    return this.#state === "running";
  }

  get status(): JobStatus {
    const { queue, action, to, toOrigin, isDryRun } = this.#order;
    return {
      id: this.id,
      node: this.#caller.broker.settings.node_name,
      user: this.#caller.user.name,
      vhost: this.#caller.vhostName,
      queue,
      action,
      to: to ?? null,
      to_origin: toOrigin,
      dry_run: isDryRun,
      state: this.#state,
      reason: this.#reason ?? null,
      total: this.#totalCount ?? 0,
      scanned: this.#scannedCount,
      processed: this.#processedCount,
      targets: Array.from(this.#countsByTarget, ([name, messages]) => ({ queue: name, messages })),
      skipped: { ...this.#skipped },
      started_at: new Date(this.#startedAtMs).toISOString(),
      ended_at: this.#endedAtMs === undefined ? null : new Date(this.#endedAtMs).toISOString(),
    };
  }

  /** The round that is under way is still completed. */
  cancel(): void {
    this.#isCancelled = true;
    this.#interrupted.notify();
  }

  get #hasTarget(): boolean {
    return this.#order.action === "move" || this.#order.action === "copy";
  }

  get #roomCount(): number {
    return (this.#order.maxCount ?? Number.POSITIVE_INFINITY) - this.#processedCount;
  }

  get #isComplete(): boolean {
    return this.#chosen.length === 0 && (this.#ranges?.length === 0 || this.#roomCount <= 0);
  }

  async #run(): Promise<void> {
    try {
      for (let retryMs = FIRST_RETRY_MS; !this.#isComplete && !this.#isCancelled; ) {
        this.#checkMayGoOn();
        const hasAdvanced = await (this.#chosen.length > 0 ? this.#transfer() : this.#choose());
        if (hasAdvanced) {
          this.#progressAtMs = this.#clock.nowMs();
          this.#reason = undefined;
        } else if (!this.#isCancelled) {
          this.#checkNotStalled();
          await within(this.#clock, retryMs, this.#interrupted.next());
        }
        retryMs = hasAdvanced ? FIRST_RETRY_MS : Math.min(2 * retryMs, LAST_RETRY_MS);
      }
      this.#state = this.#isComplete ? "done" : "cancelled";
      this.#reason = undefined;
    } catch (error) {
      rethrowUnlessRefusal(error);
      this.#state = "failed";
      this.#reason = error.explanation;
    }
    this.#endedAtMs = this.#clock.wallMs();
  }

  /** Searches for the messages of the next round. Returns whether the job has advanced. */
  async #choose(): Promise<boolean> {
    const { filter, toOrigin } = this.#order;
    const result = await this.#ask(SEARCH, `${this.#source.label} is slow to answer`, {
      filter,
      ranges: this.#ranges,
      maxCount: Math.min(ROUND_COUNT, this.#roomCount),
      maxBytes: ROUND_BYTES,
      maxMs: SEARCH_STEP_MS,
      withOrigin: toOrigin,
    });
    if (!result) return false;
    this.#ranges = result.ranges;
    this.#totalCount ??= result.totalCount;
    this.#scannedCount += result.scannedCount;
    for (const match of result.matches) this.#consider(match);
    return result.scannedCount > 0 || result.ranges.length === 0;
  }

  #consider({ id, state, origin }: FoundMessage): void {
    const { action, toOrigin, isDryRun, queue } = this.#order;
    if (action === "release" && state !== "delayed") return;
    const hasOrigin = origin !== undefined && origin !== queue;
    const target = hasOrigin ? this.#caller.vhost.queues.get(origin) : this.#target;
    const isFree = state === "ready" || (state === "delayed" && !this.#hasTarget);
    if (!isFree) this.#skipped.in_use++;
    else if (toOrigin && !target) this.#skipped.no_origin++;
    else if (isDryRun) this.#countProcessed(target);
    else this.#chosen.push({ id, target, hasArrived: false, isInDoubt: false });
  }

  /** Has the leader transfer the chosen messages, and keeps those that must be tried again. */
  async #transfer(): Promise<boolean> {
    const chosen = this.#withoutDeletedOrigins(this.#chosen);
    const items = chosen.map(({ id, target, hasArrived }) => ({ id, targetId: hasArrived ? undefined : target?.id }));
    const request = { items, keepsSource: this.#order.action === "copy", endsWait: this.#order.action === "release" };
    this.#chosen = chosen;
    const result = await this.#ask(TRANSFER, "the messages on their way are not confirmed yet", request);
    if (result === undefined) for (const message of chosen) message.isInDoubt = true;
    if (!result) return false;
    this.#chosen = chosen.filter((message, i) => {
      const outcome = result.outcomes[i];
      message.hasArrived ||= outcome === "unremoved";
      if (outcome === "deferred" || outcome === "unremoved") return true;
      const isProcessed = outcome === "done" || message.hasArrived || (outcome === "absent" && message.isInDoubt);
      if (isProcessed) this.#countProcessed(message.target);
      else if (outcome === "in_use") this.#skipped.in_use++;
      return false;
    });
    this.#reason = result.obstacle;
    return chosen.length === 0 || this.#chosen.length < chosen.length;
  }

  /** A message whose origin has been deleted since it was chosen stays, like one whose origin was gone before. */
  #withoutDeletedOrigins(chosen: readonly Chosen[]): Chosen[] {
    const kept = chosen.filter(({ target, hasArrived }) => hasArrived || !target || this.#exists(target));
    this.#skipped.no_origin += chosen.length - kept.length;
    return kept;
  }

  /** Returns what `callLeader` does, and undefined too if the job is cancelled while the reply is overdue. */
  async #ask<Input, Output>(
    procedure: LeaderProcedure<Input, Output>,
    reasonIfSlow: string,
    input: Input,
  ): Promise<Output | null | undefined> {
    const asked = callLeader(this.#caller.broker.groups, this.#source, procedure, input).then((reply) => ({ reply }));
    for (;;) {
      const settled = await within(this.#clock, SLOW_MS, asked);
      if (settled && !settled.reply) this.#reason = `${this.#source.label} has no leader`;
      if (settled || this.#isCancelled) return settled?.reply;
      this.#reason = reasonIfSlow;
      this.#checkNotStalled();
    }
  }

  #countProcessed(target: QueueRecord | undefined): void {
    this.#processedCount++;
    if (target) this.#countsByTarget.set(target.name, (this.#countsByTarget.get(target.name) ?? 0) + 1);
  }

  #checkPermissions(): void {
    const { vhost, user } = this.#caller;
    this.#caller.checkMayEnter();
    checkPermits(user, vhost, "read", "queue", this.#order.queue);
    if (this.#hasTarget) this.#caller.exchangeFor(DEFAULT_EXCHANGE);
  }

  #checkMayGoOn(): void {
    const { label, isGone, leaderLocation, record } = this.#source;
    if (isGone) throw new AmqpError("NOT_FOUND", `${label} was deleted`);
    if (this.#target && !this.#exists(this.#target)) throw refusal(`the target '${this.#target.name}' was deleted`);
    this.#checkPermissions();
    if (behaviourOf(record).isReplicated || !this.#source.leader) return;
    // The ids of the messages that a restart has lost are given again, to messages that the job was not meant for.
    this.#sourceBoot ??= leaderLocation?.boot;
    if (leaderLocation?.boot !== this.#sourceBoot) throw refusal(`the node of ${label} has restarted`);
  }

  #checkNotStalled(): void {
    if (this.#clock.nowMs() - this.#progressAtMs < STALL_LIMIT_MS) return;
    throw refusal(`no progress for ${STALL_LIMIT_MS / 1000} s: ${this.#reason ?? "its leader keeps changing"}`);
  }

  #exists({ id }: QueueRecord): boolean {
    return this.#caller.broker.groups.queues.clients.has(id);
  }
}
