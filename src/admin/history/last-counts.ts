import type { QueueClient } from "../../groups/client/queue-client.ts";
import type { Link } from "../../peers/link.ts";
import { forEachInSlices, slicesOf } from "../../primitives/slices.ts";
import { DELAYS } from "../../queue/delays/delay-section.ts";
import type { QueueLeader, Traffic } from "../../queue/leader/leader.ts";
import type { QueueState } from "../../queue/state/state.ts";
import { NodeQuery } from "../node-query.ts";
import type { NodeView } from "../node-view.ts";
import { countsOf, type QueueCounts } from "../queue-counts.ts";

const NO_TRAFFIC: Traffic = { published: 0, delivered: 0, redelivered: 0, acknowledged: 0 };

/**
 * `gained` is the traffic since the sender's last update. It is null if the sender does not lead the queue, and only
 * remembers what a leader once said.
 */
type QueueUpdate = [id: number, counts: QueueCounts, gained: Traffic | null];

export interface KnownQueue {
  /** The latest, from whatever source. */
  counts: QueueCounts;
  /** Those of the leader's last update. Unlike `counts`, they change only together with `traffic`. */
  updatedCounts: QueueCounts;
  /** What this node has seen or heard of, under all the queue's leaders. It never falls. */
  traffic: Traffic;
}

/** What a peer has yet to be told. */
interface UnsentUpdates {
  gains: Map<QueueClient, Traffic>;
  /** True for a new link, since the peer may have restarted. */
  needsAll: boolean;
  isSending: boolean;
}

/**
 * What each queue held when its leader last said so, for the history and for the time when no leader replies. Nobody
 * may have asked before a node goes down, so leaders tell their peers of changes unasked. Idle queues cause no traffic.
 */
export class LastCounts {
  readonly #node: NodeView;
  readonly #updated: (queue: QueueClient) => void;
  readonly #known = new WeakMap<QueueClient, KnownQueue>();
  /** How much of each leader's traffic is in that of its queue. */
  readonly #counted = new WeakMap<QueueLeader, Traffic>();
  readonly #unsent = new WeakMap<Link, UnsentUpdates>();
  readonly #query: NodeQuery<QueueUpdate[], number[]>;

  /** `updated` is called when a leader on another node has sent a queue's figures. */
  constructor(node: NodeView, updated: (queue: QueueClient) => void) {
    this.#node = node;
    this.#updated = updated;
    this.#query = new NodeQuery(node, "update-queue-counts", (updates) => this.#receive(updates));
  }

  /** Of this moment, if this node leads the queue. */
  of(queue: QueueClient): KnownQueue | undefined {
    const replica = this.#node.broker.groups.queues.replicas.get(queue.record.id);
    if (replica?.leader) return this.#refresh(queue, replica.leader, replica.state);
    const known = this.#known.get(queue);
    if (known || !replica) return known;
    // A member that was never told has the messages themselves, though it does not know who holds them.
    const { count, bodyBytes: readyBytes, sections } = replica.state;
    const delayed = sections.get(DELAYS)?.waiting.size ?? 0;
    const counts = {
      ready: count - delayed,
      readyBytes,
      delayed,
      delayedBytes: 0,
      unacknowledged: 0,
      unacknowledgedBytes: 0,
      deadLetters: 0,
      consumers: 0,
    };
    return { counts, updatedCounts: counts, traffic: NO_TRAFFIC };
  }

  /** For counts that a leader has given when it was asked. */
  note(queue: QueueClient, counts: QueueCounts): KnownQueue {
    const known = this.#known.get(queue) ?? { counts, updatedCounts: counts, traffic: NO_TRAFFIC };
    this.#known.set(queue, known);
    known.counts = counts;
    return known;
  }

  /** Starts to send each peer the changes that `of` has found. */
  share(): void {
    for (const { member, link } of this.#node.broker.groups.peers.all.values()) {
      const unsent = link && this.#unsentOn(link);
      if (unsent && !unsent.isSending) this.#send(member, unsent).catch(this.#node.failed);
    }
  }

  #refresh(queue: QueueClient, leader: QueueLeader, state: QueueState): KnownQueue {
    const [counts, { traffic }, counted] = [countsOf(leader, state), leader, this.#counted.get(leader)];
    const before = this.#known.get(queue);
    if (before && counted && isSameTraffic(traffic, counted) && areSameCounts(counts, before.updatedCounts)) {
      before.counts = before.updatedCounts;
      return before;
    }
    const gained = addTraffic(traffic, counted ?? NO_TRAFFIC, -1);
    this.#counted.set(leader, traffic);
    for (const { link } of this.#node.broker.groups.peers.all.values()) {
      if (link) addGain(this.#unsentOn(link), queue, gained);
    }
    return this.#update(queue, counts, gained);
  }

  #update(queue: QueueClient, counts: QueueCounts, gained: Traffic): KnownQueue {
    const known = this.note(queue, counts);
    known.updatedCounts = counts;
    known.traffic = addTraffic(known.traffic, gained);
    return known;
  }

  #unsentOn(link: Link): UnsentUpdates {
    let unsent = this.#unsent.get(link);
    if (!unsent) {
      unsent = { gains: new Map(), needsAll: true, isSending: false };
      this.#unsent.set(link, unsent);
    }
    return unsent;
  }

  async #send(member: string, unsent: UnsentUpdates): Promise<void> {
    const { clients, replicas } = this.#node.broker.groups.queues;
    const isLedHere = ({ record }: QueueClient): boolean => replicas.get(record.id)?.leader !== undefined;
    unsent.isSending = true;
    if (unsent.needsAll) {
      unsent.needsAll = false;
      await forEachInSlices(clients.values(), (queue) => {
        if (this.#known.has(queue) && (isLedHere(queue) || !queue.leader)) addGain(unsent, queue, NO_TRAFFIC);
      });
    }
    const { gains } = unsent;
    unsent.gains = new Map();
    for await (const slice of slicesOf(gains)) {
      const updates = slice.map(([queue, gained]): QueueUpdate => {
        const { counts } = this.#known.get(queue) as KnownQueue;
        return [queue.record.id, counts, isLedHere(queue) ? gained : null];
      });
      const unknownIds = await this.#query.ask(member, updates);
      // A silent peer may still get to this update, so its traffic is not sent twice.
      unsent.needsAll ||= !unknownIds;
      if (!unknownIds) break;
      for (const [queue, gained] of slice) {
        if (!queue.isGone && unknownIds.includes(queue.record.id)) addGain(unsent, queue, gained);
      }
    }
    unsent.isSending = false;
  }

  /** Returns the ids that this node's catalog does not have yet, which are then sent again. */
  #receive(updates: readonly QueueUpdate[]): number[] {
    const { clients } = this.#node.broker.groups.queues;
    const unknownIds: number[] = [];
    for (const [id, counts, gained] of updates) {
      const queue = clients.get(id);
      if (!queue) unknownIds.push(id);
      else if (gained || !this.#known.has(queue)) {
        this.#update(queue, counts, gained ?? NO_TRAFFIC);
        this.#updated(queue);
      }
    }
    return unknownIds;
  }
}

function addGain({ gains }: UnsentUpdates, queue: QueueClient, gained: Traffic): void {
  gains.set(queue, addTraffic(gains.get(queue) ?? NO_TRAFFIC, gained));
}

function addTraffic(a: Traffic, b: Traffic, sign: 1 | -1 = 1): Traffic {
  return {
    published: a.published + sign * b.published,
    delivered: a.delivered + sign * b.delivered,
    redelivered: a.redelivered + sign * b.redelivered,
    acknowledged: a.acknowledged + sign * b.acknowledged,
  };
}

// These two run for every queue in a listing, where `isDeepStrictEqual` would take most of the time.

function isSameTraffic(a: Traffic, b: Traffic): boolean {
  return a.published === b.published && a.delivered === b.delivered && a.acknowledged === b.acknowledged;
}

function areSameCounts(a: QueueCounts, b: QueueCounts): boolean {
  return (
    a.ready === b.ready &&
    a.unacknowledged === b.unacknowledged &&
    a.deadLetters === b.deadLetters &&
    a.delayed === b.delayed &&
    a.delayedBytes === b.delayedBytes &&
    a.readyBytes === b.readyBytes &&
    a.unacknowledgedBytes === b.unacknowledgedBytes &&
    a.consumers === b.consumers
  );
}
