import type { QueueRecord } from "../../catalog/records.ts";
import type { BatchPart, Traits } from "../../groups/client/batch-builder.ts";
import type { LeaderLocation, QueueClient } from "../../groups/client/queue-client.ts";
import type { Groups } from "../../groups/groups.ts";
import type { Clock } from "../../platform/clock.ts";
import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import type { DeadLetter, DeadLetterSink, RefusalKeeper } from "../../queue/leader/dead-letter-buffer.ts";
import type { DeletionRule } from "../../queue/leader/lifetime.ts";
import { isTooLarge } from "../../queue/length-limit.ts";
import { isCycle } from "../../queue/message/annotations.ts";
import type { MessageView } from "../../queue/message/layout.ts";
import type { DeadLetterRoute, Death } from "../../queue/rules.ts";
import { ReleaseRouter } from "../delays/release-router.ts";
import type { EventRecorder } from "../events/event-recorder.ts";
import { recordQueueLoss } from "../events/queue-events.ts";
import type { Publication } from "../publish/publication.ts";
import type { SenderContext } from "../publish/queue-senders.ts";
import { QueueSenders } from "../publish/queue-senders.ts";
import type { Receipts } from "../publish/receipts.ts";
import { DeadLetterRouter } from "./dead-letter-router.ts";

export interface DeadLetterContext extends SenderContext {
  readonly groups: Groups;
  readonly clock: Clock;
  readonly events: EventRecorder;
}

/** A dead letter on its way to one of its target queues. */
interface Copy {
  readonly letter: DeadLetter;
  readonly bodyBytes: number;
  /** Whether a `RefusalKeeper` takes it over if it is refused. */
  readonly isKept: boolean;
  readonly leaderLocation: LeaderLocation | undefined;
}

/**
 * Republishes one queue's dead letters, within the budget as any publisher. No alarm holds them, since moving them may
 * be what ends it. It acts for no user: the permissions were checked when the rule was set.
 */
export class DeadLetterPublisher implements DeadLetterSink, Receipts {
  readonly #source: QueueRecord;
  readonly #context: DeadLetterContext;
  /** Made for the first dead letter, since most queues never have one. */
  #senders: QueueSenders | undefined;
  /** The copies sent in this round. Each has its index plus 1 as its tag, which is how an answer finds it. */
  #copies: Copy[] = [];
  #router: DeadLetterRouter | ReleaseRouter | undefined;
  readonly #onlyQueue: string | undefined;
  /** For each target that rejects when it is full, how many batches it had been sent before this round's. */
  #batchCounts: Map<QueueClient, number> | undefined;

  constructor(source: QueueRecord, context: DeadLetterContext, onlyQueue?: string) {
    this.#onlyQueue = onlyQueue;
    this.#source = source;
    this.#context = context;
  }

  get routesVersion(): number {
    return this.#context.groups.catalog.version;
  }

  onlyFor(queue: string): DeadLetterSink {
    return new DeadLetterPublisher(this.#source, this.#context, queue);
  }

  tally(death: Death, count: number, rule: DeadLetterRoute | undefined): void {
    if (this.#source.holdsFor !== undefined) return;
    const { counters } = this.#context;
    counters.deaths[this.#source.type][rule ? "deadLettered" : "discarded"][death] += count;
    if (!rule) counters.dropped[death] += count;
  }

  settled(forwardedCount: number, droppedCount: number): void {
    const { counters } = this.#context;
    if (this.#source.holdsFor !== undefined) {
      counters.messages.amqp091.unroutableDropped += droppedCount;
      return;
    }
    counters.deaths[this.#source.type].deadLettersConfirmed += forwardedCount;
    counters.dropped.dead_letter_unroutable += droppedCount;
  }

  droppedDuplicates(count: number): void {
    this.#context.counters.dropped.duplicate += count;
  }

  queueDeletedItself(rule: DeletionRule, messages: number): void {
    if (rule === "x-expires") this.#context.counters.dropped.queue_expired += messages;
    recordQueueLoss(this.#context.events, "queue.deleted", { queue: this.#source, messages, reason: rule });
  }

  obstacle(isWanted: () => boolean): Promise<unknown> | undefined {
    const { groups, budget } = this.#context;
    const { peers } = groups;
    // Without a lease the routes may be out of date, and a letter would be dropped for want of one that is there.
    if (!peers.hasLease) return peers.within(Number.POSITIVE_INFINITY, () => peers.hasLease || !isWanted());
    return budget.isSpent ? budget.room() : undefined;
  }

  offer(rule: DeadLetterRoute, letter: DeadLetter, original: MessageView, keeper: RefusalKeeper | undefined): boolean {
    const { groups, budget, counters, clock } = this.#context;
    const wallSeconds = letter.fanout?.wallSeconds ?? Math.floor(clock.wallMs() / 1000);
    const vhost = groups.catalog.vhost(this.#source.vhost);
    this.#router ??=
      this.#source.holdsFor === undefined
        ? new DeadLetterRouter(this.#source, vhost, rule, groups.routingNode, { catalog: groups.catalog, clock })
        : new ReleaseRouter(vhost, this.#source.holdsFor, groups.routingNode, { catalog: groups.catalog, clock });
    const { deaths, targets: routed } = this.#router.route(original, letter.death, wallSeconds);
    const { message, traits } = this.#router;
    const targets = this.#onlyQueue === undefined ? routed : [vhost?.queues.get(this.#onlyQueue) ?? []].flat();
    if (targets.length === 0 && !letter.fanout?.reached.size) letter.outcome = "unrouted";
    if (targets.length > 1) letter.fanout ??= { wallSeconds, reached: new Set() };
    for (const record of targets) {
      if (letter.fanout?.reached.has(record.id)) continue;
      const queue = groups.clientOf(record);
      const copy = {
        letter,
        bodyBytes: message.body.length,
        isKept: keeper !== undefined,
        leaderLocation: queue.leaderLocation,
      };
      if (deaths && isCycle(deaths, record.name)) {
        counters.dropped.dead_letter_cycle++;
        letter.fanout?.reached.add(record.id);
      } else if (!queue.leader || keeper?.hasAnyFor(record.name)) {
        // The letter then waits in its own queue, on disk, and not in this node's memory.
        refuse(copy, queue);
      } else if (budget.isSpent || !this.#staysInOneBatch(queue, message, traits)) {
        if (letter.outcome === "forwarded") letter.outcome = "unfinished";
        return false;
      } else {
        this.#copies.push(copy);
        this.#openSenders().send([queue], message, traits);
      }
    }
    return !budget.isSpent;
  }

  async finishRound(): Promise<void> {
    this.#router = undefined;
    this.#batchCounts = undefined;
    await this.#senders?.allArrived();
    this.#copies = [];
  }

  expect(): number {
    return this.#copies.length;
  }

  opened(): void {}

  answered({ tags }: BatchPart, rejectedOffsets: IdRanges, queue: QueueClient): void {
    const rejected = IdSet.of(rejectedOffsets);
    let offset = 0;
    tags.forEachId((tag) => {
      const copy = this.#copies[tag - 1] as Copy;
      const { letter, leaderLocation } = copy;
      const isRefused = rejected.has(offset++) && !passesRefusedOn(queue, leaderLocation);
      if (isRefused) refuse(copy, queue);
      else if (!queue.isGone) letter.fanout?.reached.add(queue.record.id);
      // The target was deleted before it took the letter, so the next round routes it again.
      else if (letter.outcome === "forwarded") letter.outcome = "unfinished";
    });
  }

  /** A full queue may gain room between two batches, and the second would then overtake what it has refused. */
  #staysInOneBatch(queue: QueueClient, { sizeBytes }: Publication, traits: Traits): boolean {
    if (queue.rules.limit.overflow === "drop-head") return true;
    queue.makeRoomFor(sizeBytes, traits);
    this.#batchCounts ??= new Map();
    if (!this.#batchCounts.has(queue)) this.#batchCounts.set(queue, queue.sentBatchCount);
    return this.#batchCounts.get(queue) === queue.sentBatchCount;
  }

  #openSenders(): QueueSenders {
    this.#senders ??= new QueueSenders(this.#context, new Set(), () => {}, this);
    return this.#senders;
  }
}

function refuse({ letter, bodyBytes, isKept }: Copy, { record, rules }: QueueClient): void {
  if (!isKept) {
    letter.outcome = "refused";
    return;
  }
  letter.refusals ??= [];
  letter.refusals.push({ queue: record.name, isTooLarge: isTooLarge(bodyBytes, rules.limit) });
  letter.fanout?.reached.add(record.id);
}

/**
 * Whether a target that rejected a letter dead-letters it in turn, so that it need not be sent again. That is sure only
 * under the same leader: a queue whose node is down rejects everything, and keeps nothing.
 */
function passesRefusedOn(queue: QueueClient, locationAtOffer: LeaderLocation | undefined): boolean {
  const { limit, deadLetter } = queue.rules;
  const isSameLeader = queue.leader !== undefined && queue.leaderLocation === locationAtOffer;
  return isSameLeader && deadLetter !== undefined && limit.overflow === "reject-publish-dlx";
}
