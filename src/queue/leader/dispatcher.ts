import { Coalescer } from "../../primitives/coalescer.ts";
import { Fifo } from "../../primitives/fifo.ts";
import { DeliveryRate } from "../fairness/delivery-rate.ts";
import { type MessageGroupParts, MessageGroups } from "../fairness/message-groups.ts";
import { forDelivery } from "../message/delivery-headers.ts";
import type { Getter } from "../requests.ts";
import type { Batch } from "../state/batch.ts";
import { firstIdOf } from "../state/priorities.ts";
import type { Consumer, ConsumerSelector } from "./consumers/consumer.ts";
import type { LeaderContext } from "./context.ts";
import { Cursor } from "./cursor.ts";
import type { DeadLetterBuffer } from "./dead-letter-buffer.ts";
import type { Backlog } from "./ready/backlog.ts";
import { Expirer } from "./ready/expirer.ts";
import type { ReadyList } from "./ready/ready-list.ts";

/** Groups that take turns may each be somewhere else in the queue, so after a jump of this many ids less is read ahead. */
const JUMP = { ids: 256, aheadBytes: 64 * 1024 } as const;

/** Keeps a leader that has been deposed without hearing of it, such as one that was frozen, from delivering. */
export interface Lease {
  /**
   * Undefined while a majority of the group has not lately answered this node. After any such gap, it is a new number.
   */
  readonly leaseNumber: number | undefined;
}

export interface DispatcherParts extends MessageGroupParts {
  readonly lease: Lease;
  readonly backlog: Backlog;
  readonly consumers: ConsumerSelector;
  readonly deadLetters: DeadLetterBuffer;
}

/** Hands a queue's ready messages to its consumers. It lives on the leader only, and nothing in it is logged. */
export class Dispatcher {
  deliveredCount = 0;
  redeliveredCount = 0;
  dispatchCount = 0;
  /** Whether the latest dispatch stopped to wait for the disk or a commit, or for proof that this node still leads. */
  isStalled = false;
  readonly #context: LeaderContext;
  readonly #parts: DispatcherParts;
  readonly #expirer: Expirer;
  readonly #getters = new Fifo<Getter>();
  readonly #run: Coalescer = Coalescer.untilTurnEnds(() => this.dispatch());
  readonly #cursor = new Cursor();
  /** An earlier leader may just have made a burst of deliveries, so the rate's bucket is empty when this one begins. */
  readonly #rateEmptyAtMs: number;
  #rate: DeliveryRate | undefined;
  #groups: MessageGroups | undefined;
  /** What alone keeps from consumers the messages that this dispatch has left, if anything does. */
  #restraint: "rate" | "groups" | undefined;
  #lastId = 0;
  #isLoading = false;
  #phase: "waiting" | "running" | "stopped" = "waiting";
  #provenLease: number | undefined;
  #isProving = false;

  constructor(context: LeaderContext, parts: DispatcherParts) {
    this.#context = context;
    this.#parts = parts;
    this.#rateEmptyAtMs = context.state.levels.size > 0 ? context.clock.nowMs() : Number.NEGATIVE_INFINITY;
    this.#expirer = new Expirer(context, parts.backlog, parts.deadLetters, () => this.groups, this.request);
    this.#provenLease = parts.lease.leaseNumber;
  }

  readonly request = (): void => this.#run.request();

  get rate(): DeliveryRate | undefined {
    return this.#rate;
  }

  get groups(): MessageGroups | undefined {
    return this.#groups?.isStopped ? undefined : this.#groups;
  }

  /** How many messages of this size would go straight to consumers. */
  room(messageBytes: number): number {
    // Whether the limit of its group lets a message through is not known before it is in the queue.
    if (Number.isFinite(this.#context.rules().groups?.limit)) return 0;
    return Math.min(this.#parts.consumers.room(messageBytes), this.#refillRate());
  }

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
    this.#rate?.stop();
    this.groups?.stop();
  }

  dispatch(): void {
    this.dispatchCount++;
    const { backlog, consumers } = this.#parts;
    const { first } = backlog;
    this.isStalled = this.#phase !== "running" || (first !== undefined && !this.#isSurelyLeader(first));
    if (this.isStalled) return;
    this.#refillRate();
    this.#reviewGroups();
    this.#restraint = undefined;
    const isStalled = !this.#listsInTurn().every((list) => this.#drain(list));
    this.isStalled = isStalled;
    const isRestrained = this.#restraint !== undefined && !isStalled;
    const isReleasing = this.#parts.delays.made?.releaseInTurn();
    this.#cursor.rest();
    this.#groups?.cursor.rest();
    // While a consumer has room for what is ready, or a delivery waits for the disk, nothing is expired or dropped for a
    // length limit.
    const isWanted = isStalled || consumers.next() !== undefined;
    if (!isWanted || (isRestrained && this.#restraint === "rate")) this.#expirer.unwanted();
    if (isRestrained || !isWanted) this.#expirer.sweep();
    if (isWanted) this.#expirer.wanted();
    // The messages that have left may have made room in a table of groups that was full.
    if (this.groups?.hasRoomForMore) this.request();
    if (!isReleasing && (!backlog.first || (isRestrained && !this.#groups?.isSettling))) {
      for (let getter = this.#getters.shift(); getter; getter = this.#getters.shift()) getter.empty();
    }
  }

  /** With groups, the lists of other priorities have only messages from before, which a strict order puts first. */
  #listsInTurn(): readonly ReadyList[] {
    const { lists } = this.#parts.backlog;
    const groups = this.#groups;
    if (!groups?.isStrict || lists.length === 1) return lists;
    return [...lists.filter((list) => list !== groups.list), groups.list];
  }

  /** Returns how many deliveries the rate allows now. */
  #refillRate(): number {
    const { clock, rules } = this.#context;
    const { deliveryRate } = rules();
    if (deliveryRate === undefined) {
      this.#rate?.stop();
      this.#rate = undefined;
      return Number.POSITIVE_INFINITY;
    }
    this.#rate ??= new DeliveryRate(clock, this.#rateEmptyAtMs, this.request);
    return this.#rate.refill(deliveryRate);
  }

  /** Builds the message groups, anew after a purge or a change of their limit, and has them take in what has come. */
  #reviewGroups(): void {
    const limit = this.#context.rules().groups?.limit;
    if (limit === undefined && !this.#groups) return;
    if (this.groups?.limit !== limit || limit === undefined) {
      this.groups?.stop();
      const list = this.#parts.backlog.listOf(firstIdOf(0));
      this.#groups =
        limit === undefined ? undefined : new MessageGroups(this.#context, this.#parts, list, limit, this.request);
    }
    this.#groups?.catchUp();
  }

  /**
   * Delivers until the list is empty, nobody has room, or the queue's rules allow no more. Returns false if it stopped to
   * wait for the disk or a commit.
   */
  #drain(list: ReadyList): boolean {
    const groups = this.#groups?.list === list ? this.#groups : undefined;
    const { backlog } = this.#parts;
    const delays = this.#parts.delays.made;
    /** The last message that needed the horizon. */
    let freshId = 0;
    let canGoOn = true;
    while (list.hasHead && canGoOn) {
      const id = groups ? groups.nextId() : list.headId;
      if (id === undefined) {
        this.#restraint ??= "groups";
        canGoOn = !groups?.isLoading;
        break;
      }
      const head = groups ? list.level.find(id) : list.head();
      // Room is asked for before the body is read, so that nothing is read for a consumer that must wait.
      const bodyBytes = head?.sizeOf(id) ?? 0;
      const getter = this.#getters.first;
      const consumer = getter ? undefined : this.#parts.consumers.next(bodyBytes || 1);
      if ((!consumer && !getter) || !this.#isWithinRate()) break;
      if (head ? this.#expirer.isOverdue(list, id, head) : !groups) {
        canGoOn = groups && head ? this.#expirer.expireOne(list, id, head) : this.#expirer.expire(list);
        continue;
      }
      if (getter && bodyBytes > getter.maxBytes) {
        this.#getters.shift()?.tooLarge(bodyBytes);
        continue;
      }
      if (head && delays?.isUnreleased(id)) {
        backlog.takeOut(id, head);
        canGoOn = delays.takeInTurn(id);
        continue;
      }
      const batch = this.#cached(list, id);
      const needsHorizon = head?.isLogged && !list.isRedelivered(id);
      if (needsHorizon) freshId = id;
      canGoOn = batch !== undefined && (!needsHorizon || list.horizon.allows(id));
      if (groups?.awaitsDeaths()) canGoOn = false;
      if (batch && canGoOn) this.#deliver(list, id, batch, consumer, groups);
    }
    if (freshId > 0) list.horizon.keepAheadOf(Math.max(freshId, list.freshId), this.request);
    return canGoOn;
  }

  #isWithinRate(): boolean {
    if (!this.#rate || this.#rate.allows()) return true;
    this.#restraint = "rate";
    return false;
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

  #deliver(
    list: ReadyList,
    id: number,
    batch: Batch,
    consumer: Consumer | undefined,
    groups: MessageGroups | undefined,
  ): void {
    const { consumers, settlements, backlog } = this.#parts;
    const isRedelivered = list.isRedelivered(id);
    const stored = (groups?.cursor ?? this.#cursor).seek(batch, id);
    const message = isRedelivered
      ? forDelivery(settlements.modified(id, stored), settlements.returnsOf(id), settlements.failedCountOf(id))
      : forDelivery(stored, 0);
    groups?.delivers(id, batch);
    backlog.shift(list, id, batch);
    this.#rate?.spend();
    this.#lastId = id;
    this.deliveredCount++;
    if (isRedelivered) this.redeliveredCount++;
    if (consumer) {
      consumers.endTurn();
      consumer.deliver(id, message, isRedelivered);
    } else {
      this.#getters.shift()?.deliver(id, message, isRedelivered, backlog.count);
    }
  }

  /** The batch of a message, if its body is in the cache. Otherwise it begins to read that. */
  #cached({ level }: ReadyList, id: number): Batch | undefined {
    const batch = level.find(id);
    if (batch?.body.bytes) return batch;
    if (this.#isLoading) return undefined;
    this.#isLoading = true;
    const loaded = (): void => {
      this.#isLoading = false;
      this.dispatch();
    };
    level.loadBodies(id, loaded, this.#groups && Math.abs(id - this.#lastId) > JUMP.ids ? JUMP.aheadBytes : undefined);
    return undefined;
  }
}
