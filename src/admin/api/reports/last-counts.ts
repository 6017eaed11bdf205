import { isDeepStrictEqual } from "node:util";
import type { QueueClient } from "../../../groups/client/queue-client.ts";
import type { Link } from "../../../peers/link.ts";
import { filterInSlices, forEachInSlices, slicesOf } from "../../../primitives/slices.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";
import { countsOf, type QueueCounts } from "../../queue-counts.ts";

/** `isLeader` says whether the sender leads the queue, or only remembers what its leader once said. */
type News = [id: number, counts: QueueCounts, isLeader: boolean];

interface KnownCounts {
  readonly counts: QueueCounts;
  /** The round in which this node, as the leader, saw them change. 0 for counts that it was told. */
  readonly changedRound: number;
}

/**
 * What each queue held when its leader last said so, for the time when none answers. Nobody may have asked before a node
 * goes down, so leaders tell their peers of every change unasked. Idle queues cause no traffic.
 */
export class LastCounts {
  readonly #node: NodeView;
  readonly #entries = new WeakMap<QueueClient, KnownCounts>();
  /** By link, so that a peer which has restarted is told everything again. */
  readonly #toldRounds = new WeakMap<Link, number>();
  readonly #linksInUse = new WeakSet<Link>();
  readonly #query: NodeQuery<News[], boolean>;
  #round = 0;

  constructor(node: NodeView) {
    this.#node = node;
    this.#query = new NodeQuery(node, "note-queue-counts", (news) => this.#hear(news));
  }

  /** A member that was never told has the messages themselves, though it does not know who holds them. */
  of(queue: QueueClient): QueueCounts | undefined {
    const known = this.#entries.get(queue)?.counts;
    const state = this.#node.broker.groups.queues.replicas.get(queue.record.id)?.state;
    if (known || !state) return known;
    const none = { unacknowledged: 0, unacknowledgedBytes: 0, deadLetters: 0, consumers: 0 };
    return { ready: state.count, readyBytes: state.bodyBytes, ...none };
  }

  note(queue: QueueClient, counts: QueueCounts): void {
    if (!isDeepStrictEqual(counts, this.#entries.get(queue)?.counts))
      this.#entries.set(queue, { counts, changedRound: 0 });
  }

  /** Looks at the queues that this node leads, and starts to tell its peers what has changed. */
  async share(): Promise<void> {
    const { queues, peers } = this.#node.broker.groups;
    // A node that is alone leads all its queues for as long as it runs.
    if (peers.all.size === 0) return;
    const round = ++this.#round;
    await forEachInSlices(queues.replicas.values(), ({ record, leader, state }) => {
      const queue = queues.clients.get(record.id);
      if (!leader || !queue) return;
      const [counts, known] = [countsOf(leader, state), this.#entries.get(queue)];
      const isTold = known?.changedRound && isDeepStrictEqual(counts, known.counts);
      if (!isTold) this.#entries.set(queue, { counts, changedRound: round });
    });
    for (const { member, link } of peers.all.values()) {
      if (!link || this.#linksInUse.has(link)) continue;
      this.#linksInUse.add(link);
      this.#tell(member, link, round).then(() => this.#linksInUse.delete(link), this.#node.failed);
    }
  }

  async #tell(member: string, link: Link, round: number): Promise<void> {
    const { clients, replicas } = this.#node.broker.groups.queues;
    const toldRound = this.#toldRounds.get(link) ?? 0;
    const isLed = ({ record }: QueueClient): boolean => replicas.get(record.id)?.leader !== undefined;
    const untold = await filterInSlices(clients.values(), (queue) => {
      const entry = this.#entries.get(queue);
      return entry !== undefined && (isLed(queue) ? entry.changedRound > toldRound : toldRound === 0 && !queue.leader);
    });
    for await (const slice of slicesOf(untold)) {
      const news = slice.map((queue): News => [queue.record.id, this.of(queue) as QueueCounts, isLed(queue)]);
      if (!(await this.#query.ask(member, news))) return;
    }
    this.#toldRounds.set(link, round);
  }

  /** Returns whether it knew all these queues. If its catalog is behind, it is told again. */
  #hear(news: readonly News[]): boolean {
    const { clients } = this.#node.broker.groups.queues;
    for (const [id, counts, isLeader] of news) {
      const queue = clients.get(id);
      if (queue && (isLeader || !this.#entries.has(queue))) this.note(queue, counts);
    }
    return news.every(([id]) => clients.has(id));
  }
}
