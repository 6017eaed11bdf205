// One round of a move, a copy or a deletion, on the node that leads the source.

import { rethrowUnlessRefusal } from "../../amqp/errors.ts";
import type { BatchPart } from "../../groups/client/batch-builder.ts";
import { GONE, type QueueClient } from "../../groups/client/queue-client.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { within } from "../../primitives/time-limit.ts";
import type { QueueBrowser } from "../../queue/leader/browser.ts";
import { exceeds, type Length } from "../../queue/length-limit.ts";
import type { MessageView } from "../../queue/message/layout.ts";
import type { Batch } from "../../queue/state/batch.ts";
import type { Broker } from "../broker.ts";
import { QueueSenders } from "../publish/queue-senders.ts";
import type { Receipts } from "../publish/receipts.ts";
import type { LeaderProcedure } from "./leader-calls.ts";
import { republicationOf } from "./republication.ts";

/** A target that takes longer to say how long it is counts as away. */
const LENGTH_TIMEOUT_MS = 3000;

export interface TransferItem {
  readonly id: number;
  /** The id of the queue that is to get the message. Without one, it is only removed. */
  readonly targetId?: number;
}

export interface TransferRequest {
  readonly items: readonly TransferItem[];
  /** True for a copy. */
  readonly keepsSource: boolean;
  /** True if the items are delayed messages that are to wait no longer. They have no targets. */
  readonly endsWait?: boolean;
}

/**
 * - `done`: the target has the message, and the source has removed it if it was to.
 * - `unremoved`: the target has it, but the source's leader stopped before the removal was sure.
 * - `deferred`: it is in the source as before, and may be tried again.
 * - `in_use`: a consumer holds it, it is a dead letter on its way, or it is delayed and so cannot be moved or copied.
 * - `absent`: it is no longer in the source.
 */
export type TransferOutcome = "done" | "unremoved" | "deferred" | "in_use" | "absent";

export interface TransferResult {
  /** One for each item of the request. */
  readonly outcomes: readonly TransferOutcome[];
  /** Why some were deferred. */
  readonly obstacle: string | undefined;
}

export const TRANSFER: LeaderProcedure<TransferRequest, TransferResult> = { name: "transfer-messages" };

/** Reserves the messages in the source, publishes them to their targets, and removes each that its target confirms. */
export class Transfer implements Receipts {
  readonly #broker: Broker;
  readonly #browser: QueueBrowser;
  readonly #request: TransferRequest;
  readonly #outcomes = new Map<number, TransferOutcome>();
  /** The targets that take messages now, with their length so far if it is limited. */
  readonly #open = new Map<number, { readonly queue: QueueClient; length: Length | undefined }>();
  readonly #reserved: number[] = [];
  /** The ids of the messages that were sent. A message's confirm tag is its index plus 1. */
  readonly #sent: number[] = [];
  readonly #senders: QueueSenders;
  #obstacle: string | undefined;

  constructor(broker: Broker, browser: QueueBrowser, request: TransferRequest) {
    this.#broker = broker;
    this.#browser = browser;
    this.#request = request;
    this.#senders = new QueueSenders(broker, new Set(), () => {}, this);
  }

  async run(): Promise<TransferResult> {
    const { items } = this.#request;
    const targetIds = new Map(items.map(({ id, targetId }) => [id, targetId]));
    await Promise.all([...new Set(targetIds.values())].map((id) => id !== undefined && this.#openTarget(id)));
    const remaining = new IdSet();
    for (const { id } of items) remaining.add(id);
    if (this.#open.size > 0) await this.#gatesOpen();
    await this.#browser.scan(remaining, {
      isDone: () => this.#open.size === 0 && this.#obstacle !== undefined,
      mayMatch: () => true,
      visit: (id, message, batch) => {
        this.#take(id, message, batch, targetIds.get(id));
        const isHeld = this.#senders.isBlocked || (this.#sent.length > 0 && this.#senders.obstacle() !== undefined);
        return isHeld ? this.#gatesOpen() : undefined;
      },
    });
    await this.#senders.allArrived();
    await this.#settle();
    const outcomes = items.map(({ id }) => this.#outcomes.get(id) ?? (remaining.has(id) ? "deferred" : "absent"));
    return { outcomes, obstacle: this.#obstacle };
  }

  expect(): number {
    return this.#sent.length;
  }

  opened(): void {}

  answered({ tags }: BatchPart, rejectedOffsets: IdRanges, queue: QueueClient): void {
    const rejected = IdSet.of(rejectedOffsets);
    let offset = 0;
    tags.forEachId((tag) => {
      // A deleted queue confirms what was on its way there, which it never stored.
      if (rejected.has(offset++) || queue.isGone) this.#obstacle = `${queue.label} does not take the messages`;
      else this.#outcomes.set(this.#sent[tag - 1] as number, "done");
    });
  }

  /** Messages wait in the source, and not in this node's memory, for a target that cannot take them now. */
  async #openTarget(id: number): Promise<void> {
    const { groups, clock } = this.#broker;
    const { alarms, peers } = groups;
    const queue = groups.queues.clients.get(id);
    if (alarms.cause) this.#obstacle = `publishing is blocked: ${alarms.cause.account} is ${alarms.reason}`;
    else if (!peers.hasLease) this.#obstacle = "the node that leads the queue cannot reach a majority of its cluster";
    else if (!queue?.leader) this.#obstacle = `${queue?.label ?? "the target"} is not available`;
    else if (!hasLengthLimit(queue)) this.#open.set(id, { queue, length: undefined });
    else {
      const counts = await within(clock, LENGTH_TIMEOUT_MS, queue.ask({ kind: "count" })).catch(rethrowUnlessRefusal);
      if (!counts || counts === GONE) this.#obstacle = `${queue.label} is not available`;
      else
        this.#open.set(id, {
          queue,
          length: { count: counts.ready + counts.delayed, bodyBytes: counts.readyBytes + counts.delayedBytes },
        });
    }
  }

  #take(id: number, message: MessageView, batch: Batch, targetId: number | undefined): void {
    const browser = this.#browser;
    const state = browser.stateOf(id);
    if (this.#request.endsWait) {
      const isTaken = state === "delayed" && browser.takeForEndOfWait(id, batch);
      if (isTaken) this.#reserved.push(id);
      this.#outcomes.set(id, isTaken ? "done" : state === "delayed" ? "deferred" : "absent");
      return;
    }
    if (state !== "ready" && (state !== "delayed" || targetId !== undefined)) {
      this.#outcomes.set(id, state ? "in_use" : "absent");
      return;
    }
    this.#outcomes.set(id, targetId === undefined ? "done" : "deferred");
    if (targetId !== undefined) {
      const target = this.#makeRoom(targetId, batch.sizeOf(id));
      if (!target) return;
      const { publication, traits } = republicationOf(
        message,
        target.record.name,
        browser.isTransient(id),
        this.#broker,
      );
      this.#sent.push(id);
      this.#senders.send([target], publication, traits);
    }
    if (this.#request.keepsSource) return;
    browser.reserve(id, batch);
    this.#reserved.push(id);
  }

  /**
   * Returns the target, if it has room for one more message. The target has the last word, since other publishers may
   * take the room meanwhile. Looking first spares it a round that it would reject, and keeps the order.
   */
  #makeRoom(targetId: number, bodyBytes: number): QueueClient | undefined {
    const target = this.#open.get(targetId);
    if (!target?.length) return target?.queue;
    target.length = { count: target.length.count + 1, bodyBytes: target.length.bodyBytes + bodyBytes };
    if (!exceeds(target.length, target.queue.rules.limit)) return target.queue;
    // A smaller message that still fits must not overtake this one.
    this.#open.delete(targetId);
    this.#obstacle = `${target.queue.label} is full`;
    return undefined;
  }

  /** Waits as any publisher does: for credit or the soft limit, for a stuck target, and for the node's budget. */
  async #gatesOpen(): Promise<void> {
    const senders = this.#senders;
    if (senders.isBlocked) await senders.allArrived();
    for (let obstacle = senders.obstacle(); obstacle; obstacle = senders.obstacle()) await obstacle;
  }

  async #settle(): Promise<void> {
    const [arrived, refused] = [new IdRanges(), new IdRanges()];
    for (const id of this.#reserved) (this.#outcomes.get(id) === "done" ? arrived : refused).add(id);
    const released = this.#browser.release(refused);
    const settling =
      arrived.isEmpty || (this.#request.endsWait ? this.#browser.endWait(arrived) : this.#browser.remove(arrived));
    if (!(await settling)) {
      arrived.forEachId((id) => this.#outcomes.set(id, "unremoved"));
    }
    await released;
  }
}

function hasLengthLimit({ rules: { limit } }: QueueClient): boolean {
  return Number.isFinite(limit.maxMessages) || Number.isFinite(limit.maxBytes);
}
