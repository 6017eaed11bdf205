import { Coalescer } from "../../primitives/coalescer.ts";
import { Fifo } from "../../primitives/fifo.ts";
import { forDelivery } from "../message/delivery-headers.ts";
import type { Getter } from "../requests.ts";
import type { Batch } from "../state/batch.ts";
import type { Consumer, ConsumerSelector } from "./consumers/consumer.ts";
import type { LeaderContext } from "./context.ts";
import { Cursor } from "./cursor.ts";
import type { DeadLetterBuffer } from "./dead-letter-buffer.ts";
import type { Backlog } from "./ready/backlog.ts";
import { Expirer } from "./ready/expirer.ts";
import type { ReadyList } from "./ready/ready-list.ts";
import type { SettlementBuffer } from "./settlement-buffer.ts";

/** Keeps a leader that has been deposed without hearing of it, such as one that was frozen, from delivering. */
export interface Lease {
  /**
   * Undefined while a majority of the group has not lately answered this node. After any such gap, it is a new number.
   */
  readonly leaseNumber: number | undefined;
}

export interface DispatcherParts {
  readonly lease: Lease;
  readonly backlog: Backlog;
  readonly consumers: ConsumerSelector;
  readonly settlements: SettlementBuffer;
  readonly deadLetters: DeadLetterBuffer;
}

/** Hands a queue's ready messages to its consumers. It lives on the leader only, and nothing in it is logged. */
export class Dispatcher {
  deliveredCount = 0;
  redeliveredCount = 0;
  dispatchCount = 0;
  readonly #parts: DispatcherParts;
  readonly #expirer: Expirer;
  readonly #getters = new Fifo<Getter>();
  readonly #run: Coalescer = Coalescer.untilTurnEnds(() => this.dispatch());
  readonly #cursor = new Cursor();
  #isLoading = false;
  #phase: "waiting" | "running" | "stopped" = "waiting";
  #provenLease: number | undefined;
  #isProving = false;

  constructor(context: LeaderContext, parts: DispatcherParts) {
    this.#parts = parts;
    this.#expirer = new Expirer(context, parts.backlog, parts.deadLetters, this.request);
    this.#provenLease = parts.lease.leaseNumber;
  }

  readonly request = (): void => this.#run.request();

  /** A consumer has room. A message that arrives before the next dispatch counts as in time, even with a TTL of 0. */
  roomGained(): void {
    this.#expirer.wanted();
    this.request();
  }

  get(getter: Getter): void {
    this.#getters.push(getter);
    this.request();
  }

  /** Moves each horizon back to the next fresh message, so that a restart flags only what was really delivered. */
  withdrawHorizons(): void {
    if (this.#getters.length > 0) return;
    for (const list of this.#parts.backlog.lists) list.horizon.retreatTo(list.freshId);
  }

  start(): void {
    if (this.#phase === "waiting") this.#phase = "running";
    this.request();
  }

  stop(): void {
    this.#phase = "stopped";
    this.#expirer.stop();
  }

  dispatch(): void {
    this.dispatchCount++;
    const { backlog, consumers } = this.#parts;
    const { first } = backlog;
    if (this.#phase !== "running" || (first && !this.#isSurelyLeader(first))) return;
    const isStalled = !backlog.lists.every((list) => this.#drain(list));
    this.#cursor.rest();
    if (!backlog.first) for (let getter = this.#getters.shift(); getter; getter = this.#getters.shift()) getter.empty();
    // While a consumer has room, or a delivery waits for the disk, nothing is expired or dropped for a length limit.
    if (isStalled || consumers.next()) this.#expirer.wanted();
    else this.#expirer.sweep();
  }

  /**
   * Delivers until the list is empty or nobody has room. Returns false if it stopped to wait for the disk or a commit.
   */
  #drain(list: ReadyList): boolean {
    let usesHorizon = false;
    let canGoOn = true;
    while (list.hasHead && canGoOn) {
      const head = list.head();
      // Room is asked for before the body is read, so that nothing is read for a consumer that must wait.
      const bodyBytes = head?.sizeOf(list.headId) ?? 0;
      const getter = this.#getters.first;
      const consumer = getter ? undefined : this.#parts.consumers.next(bodyBytes || 1);
      if (!consumer && !getter) break;
      if (!head || this.#expirer.isOverdue(list, head)) {
        canGoOn = this.#expirer.expire(list);
        continue;
      }
      if (getter && bodyBytes > getter.maxBytes) {
        this.#getters.shift()?.tooLarge(bodyBytes);
        continue;
      }
      const batch = this.#cachedHead(list);
      const needsHorizon = head.isLogged && !list.isHeadRedelivered;
      usesHorizon ||= needsHorizon;
      canGoOn = batch !== undefined && (!needsHorizon || list.horizon.allows(list.headId));
      if (batch && canGoOn) this.#deliverHead(list, batch, consumer);
    }
    if (usesHorizon) list.horizon.keepAheadOf(list.freshId, this.request);
    return canGoOn;
  }

  /**
   * Whether it is safe to deliver. After a gap in the lease another leader may have been elected, and only a commit in
   * this term shows that none was. So this writes one, and returns false until it is done.
   */
  #isSurelyLeader({ horizon }: ReadyList): boolean {
    const { leaseNumber } = this.#parts.lease;
    if (leaseNumber === undefined || this.#isProving) return false;
    if (leaseNumber === this.#provenLease) return true;
    this.#isProving = true;
    horizon.restate(() => {
      this.#isProving = false;
      this.#provenLease = leaseNumber;
      this.request();
    });
    return false;
  }

  #deliverHead(list: ReadyList, batch: Batch, consumer: Consumer | undefined): void {
    const { consumers, settlements, backlog } = this.#parts;
    const { headId, isHeadRedelivered } = list;
    const returns = isHeadRedelivered ? settlements.returnsOf(headId) : 0;
    const message = forDelivery(this.#cursor.seek(batch, headId), returns);
    backlog.shift(list, batch);
    this.deliveredCount++;
    if (isHeadRedelivered) this.redeliveredCount++;
    if (consumer) {
      consumers.endTurn();
      consumer.deliver(headId, message, isHeadRedelivered);
    } else {
      this.#getters.shift()?.deliver(headId, message, isHeadRedelivered, backlog.count);
    }
  }

  /** The head's batch, if its body is in the cache. Otherwise it begins to read that. */
  #cachedHead({ level, headId }: ReadyList): Batch | undefined {
    const batch = level.find(headId);
    if (batch?.body.bytes) return batch;
    if (this.#isLoading) return undefined;
    this.#isLoading = true;
    level.loadBodies(headId, () => {
      this.#isLoading = false;
      this.dispatch();
    });
    return undefined;
  }
}
