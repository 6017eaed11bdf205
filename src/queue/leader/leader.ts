import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { Lazy } from "../../primitives/lazy.ts";
import { Deduplicator } from "../deduplication/deduplicator.ts";
import { KEYS } from "../deduplication/key-section.ts";
import { DELAYS, hasDueTimes } from "../delays/delay-section.ts";
import { Delays } from "../delays/delays.ts";
import { TargetBuffers } from "../delays/target-buffers.ts";
import type { MessageGroups } from "../fairness/message-groups.ts";
import type { Counts } from "../questions.ts";
import type { Batch } from "../state/batch.ts";
import { isMark, type QueueCommand } from "../state/commands.ts";
import type { Level } from "../state/level.ts";
import type { Sender } from "../state/senders.ts";
import { countsOf } from "./answers.ts";
import { Attachment } from "./attachment.ts";
import { QueueBrowser } from "./browser.ts";
import type { ConsumerSelector } from "./consumers/consumer.ts";
import { RoundRobin } from "./consumers/round-robin.ts";
import { SingleActive } from "./consumers/single-active.ts";
import { Subscriptions } from "./consumers/subscriptions.ts";
import type { DeadLetterSink } from "./dead-letter-buffer.ts";
import { DeadLetterBuffer } from "./dead-letter-buffer.ts";
import { DeliveryOwners } from "./delivery-owners.ts";
import type { Lease } from "./dispatcher.ts";
import { Dispatcher } from "./dispatcher.ts";
import type { IntakeOptions } from "./intake.ts";
import { Intake } from "./intake.ts";
import { Lifetime } from "./lifetime.ts";
import type { LeaderParts } from "./parts.ts";
import { Backlog } from "./ready/backlog.ts";
import { SettlementBuffer } from "./settlement-buffer.ts";
import { Settler } from "./settler.ts";

export interface LeaderOptions extends IntakeOptions {
  readonly lease: Lease;
  readonly deadLetterSink: DeadLetterSink;
  readonly autoDelete: boolean;
  readonly isDiskLow: () => boolean;
  /** A node has said which deliveries it holds, and which consumers it has. */
  readonly resumed: () => void;
  /** The queue has logged its own deletion, the *seal*, so it can now leave the catalog. */
  readonly sealed: () => void;
}

export interface DeduplicationCounts {
  readonly keys: number;
  readonly duplicates: number;
}

/** Counts of messages since this leader began. */
export interface Traffic {
  readonly published: number;
  readonly delivered: number;
  readonly redelivered: number;
  readonly acknowledged: number;
}

/**
 * A queue's leader, for one epoch. It builds its parts from the replicated state, feeds them what that state applies,
 * and gives each node an `Attachment`, which handles that node's requests.
 */
export class QueueLeader {
  readonly owners = new DeliveryOwners();
  readonly consumers: ConsumerSelector;
  readonly #options: LeaderOptions;
  readonly #parts: LeaderParts;
  readonly #attachments = new Map<string, Attachment>();
  #browser: QueueBrowser | undefined;
  #publishedCount = 0;
  #appliedCount = 0;

  constructor(options: LeaderOptions) {
    const { isSingleActive } = options.rules();
    this.#options = options;
    this.consumers = isSingleActive ? new SingleActive(this.owners, options.clock) : new RoundRobin();
    this.#parts = buildParts(options, this.owners, this.consumers, () => this.#browser?.stop());
    if (options.rules().delayedExchange !== undefined) {
      const { deadLetters, settlements, delays } = this.#parts;
      const relieved = (): void => delays.made?.review();
      deadLetters.keeper = new TargetBuffers(options, {
        deadLetters,
        settlements,
        sink: options.deadLetterSink,
        relieved,
      });
    }
    for (const level of options.state.levels.values()) this.#takeOver(level);
    if (options.state.sections.get(KEYS)?.isEmpty === false) this.#parts.deduplicator.get();
    const delayed = options.state.sections.get(DELAYS);
    if (delayed && !delayed.isEmpty) this.#parts.delays.get().takeOver(delayed);
    if (this.owners.unclaimed.size === 0 && !isSingleActive) this.closeClaims();
    this.#parts.lifetime.used();
    if (options.state.isSealed) {
      this.stop();
      options.sealed();
    }
  }

  get counts(): Counts {
    return countsOf(this.#parts);
  }

  /** How many dead letters wait, if they are so many that the queue's publishers are held. Otherwise 0. */
  get backedUpDeadLetters(): number {
    const { deadLetters } = this.#parts;
    return deadLetters.isBackedUp ? deadLetters.count : 0;
  }

  /** For how long its `x-delivery-rate` has kept messages from consumers that have room. Undefined if it does not now. */
  get heldByRateMs(): number | undefined {
    return this.#parts.dispatcher.rate?.holdingMs;
  }

  get messageGroups(): Pick<MessageGroups, "count" | "largest" | "longestStuck"> | undefined {
    return this.#parts.dispatcher.groups;
  }

  /** Undefined until every node has said what it holds, and again once this leader has stopped. */
  get browser(): QueueBrowser | undefined {
    if (this.owners.awaitsClaims || !this.#parts.lifetime.isServing) return undefined;
    if (this.#parts.delays.made?.keepIdsStable() === false) return undefined;
    this.#browser ??= new QueueBrowser(this.#parts);
    return this.#browser;
  }

  /** Rises soon after `counts` or `traffic` change, so that whoever watches thousands of queues can skip the idle ones. */
  get revision(): number {
    return this.#appliedCount + this.#parts.dispatcher.dispatchCount;
  }

  /** Undefined for a queue without deduplication. The duplicates are counted since this leader began. */
  get deduplication(): DeduplicationCounts | undefined {
    if (!this.#options.rules().deduplication) return undefined;
    const { keyCount = 0, duplicateCount = 0 } = this.#parts.deduplicator.made ?? {};
    return { keys: keyCount, duplicates: duplicateCount };
  }

  get traffic(): Traffic {
    const { dispatcher, settler } = this.#parts;
    return {
      published: this.#publishedCount,
      delivered: dispatcher.deliveredCount,
      redelivered: dispatcher.redeliveredCount,
      acknowledged: settler.acknowledgedCount,
    };
  }

  /** Begins to serve a node. `lost` are those of the deliveries that it claims which are no longer its own. */
  attach({ member, boot }: Sender, claimed: IdRanges): { attachment: Attachment; lost: IdRanges } {
    if (this.#attachments.get(member)?.boot !== boot) this.expel(member);
    const earlier = this.#attachments.get(member);
    const attachment = new Attachment(this.#parts, boot, this.#options.resumed);
    const lost = this.owners.claim(member, attachment, claimed);
    this.#attachments.set(member, attachment);
    earlier?.dissolve();
    return { attachment, lost };
  }

  /** The node's lease is over, or it has restarted: its consumers end, and what it held goes to others. */
  expel(member: string): void {
    const attachment = this.#attachments.get(member);
    if (!attachment) return;
    this.#attachments.delete(member);
    this.owners.byMember.delete(member);
    attachment.dissolve();
    this.#parts.subscriptions.checkUnused();
  }

  /** Every node has attached, or is no longer waited for. What is still unclaimed is requeued, and deliveries begin. */
  closeClaims(): void {
    this.#parts.settler.settle("release", this.owners.unclaimed.takeAll());
    this.#parts.dispatcher.start();
    this.owners.closeClaims();
  }

  /** The state has applied a command of this leader's, and `batch` is what that has added. */
  applied(command: QueueCommand, batch: Batch | undefined): void {
    const { settlements, intake, backlog, delays, deadLetters, dispatcher } = this.#parts;
    this.#appliedCount++;
    this.#parts.deduplicator.made?.applied(command);
    if (command.kind === "return") settlements.returnApplied(command.ids);
    if (command.kind === "remove" || isMark(command)) dispatcher.groups?.removed(command.ids);
    if (command.kind !== "enqueue") return;
    if (command.replaces) {
      if (batch) delays.get().addSorted(batch);
      return;
    }
    intake.applied(command);
    if (!batch) return;
    this.#publishedCount += batch.liveCount;
    backlog.addBatch(batch, hasDueTimes(command) ? delays.get().addBatch(batch, command) : command.rejected);
    if (!command.rejected.isEmpty) deadLetters.takeMarked(batch.firstId, batch.endId);
    dispatcher.request();
  }

  leaseRenewed(): void {
    this.#parts.dispatcher.request();
  }

  rulesChanged(): void {
    this.#parts.delays.made?.review();
    this.#parts.dispatcher.request();
    this.#parts.lifetime.used();
  }

  /** The node is about to send its clients away. */
  prepareToLeave(): void {
    this.#parts.subscriptions.deletesWhenUnused = false;
  }

  /** Logs the acks so far and how far deliveries really got, so that the next leader repeats and flags less. */
  leave(): void {
    const { lifetime, settlements, dispatcher } = this.#parts;
    if (!lifetime.isServing) return;
    settlements.flush();
    dispatcher.withdrawHorizons();
    lifetime.stop();
  }

  stop(): void {
    this.#parts.lifetime.stop();
  }

  /** An earlier leader may have delivered any message below the horizon, so those wait for the nodes' claims. */
  #takeOver({ ids, horizon }: Level): void {
    const { backlog, deadLetters } = this.#parts;
    const { awaitingDeadLetter, sections } = this.#options.state;
    const waiting = sections.get(DELAYS)?.waiting;
    const living = ids.without(awaitingDeadLetter);
    const released = waiting ? IdSet.of(living).without(waiting) : living;
    if (this.#options.rules().delayedExchange !== undefined) {
      deadLetters.take("expired", released);
      return;
    }
    released.forEachRange((from, to) => {
      this.owners.unclaimed.addRange(from, Math.min(to, horizon));
      if (to > horizon) backlog.listOf(from).add(Math.max(from, horizon), to);
    });
    ids.forEachRun(0, Number.POSITIVE_INFINITY, (from, to) => deadLetters.takeMarked(from, to));
  }
}

function buildParts(
  context: LeaderOptions,
  owners: DeliveryOwners,
  consumers: ConsumerSelector,
  stopped: () => void,
): LeaderParts {
  const { lease, deadLetterSink } = context;
  const settlements = new SettlementBuffer(context);
  const backlog = new Backlog(context, () => dispatcher.request());
  const deadLetters = new DeadLetterBuffer(context, settlements, deadLetterSink, () => {
    intake.relieved();
    delays.made?.review();
  });
  const delays: Lazy<Delays> = new Lazy(() => {
    intake.paceDelayed = (answer): void => delays.get().whenSorted(answer);
    return new Delays(context, {
      backlog,
      deadLetters,
      dispatchSoon: dispatcher.request,
      isDiskLow: context.isDiskLow,
      allocateIds: (level, count) => intake.allocateIds(level, count),
    });
  });
  const dispatcher: Dispatcher = new Dispatcher(context, {
    lease,
    backlog,
    consumers,
    settlements,
    deadLetters,
    owners,
    delays,
  });
  const deduplicator = new Lazy(
    () =>
      new Deduplicator(context, {
        isLeaving: (id) => settlements.isLeaving(id) || deadLetters.has(id),
        isSorting: () => delays.made?.isSorting ?? false,
        dropped: (count) => deadLetterSink.droppedDuplicates(count),
      }),
  );
  const intake: Intake = new Intake(context, backlog, dispatcher, deadLetters, deduplicator);
  const lifetime = new Lifetime(context, consumers, {
    sealed: context.sealed,
    deletedItself: (rule, messageCount) => deadLetterSink.queueDeletedItself(rule, messageCount),
    stopped: () => {
      for (const part of [dispatcher, settlements, deadLetters]) part.stop();
      delays.made?.stop();
      deduplicator.made?.stop();
      context.holds.set(undefined);
      stopped();
    },
  });
  return {
    context,
    lifetime,
    intake,
    deduplicator,
    backlog,
    delays,
    owners,
    deadLetters,
    settlements,
    dispatcher,
    consumers,
    subscriptions: new Subscriptions(context, { consumers, owners, dispatcher, lifetime }, context.autoDelete),
    settler: new Settler(context, { backlog, delays, settlements, deadLetters, dispatcher, lifetime }),
  };
}
