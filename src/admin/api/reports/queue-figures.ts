import type { QueueRecord } from "../../../catalog/records.ts";
import type { QueueClient } from "../../../groups/client/queue-client.ts";
import type { Groups } from "../../../groups/groups.ts";
import { holdsForMajority } from "../../../primitives/majority.ts";
import { forEachInSlices, slicesOf } from "../../../primitives/slices.ts";
import { SingleActive } from "../../../queue/leader/consumers/single-active.ts";
import type { DeduplicationCounts, QueueLeader } from "../../../queue/leader/leader.ts";
import type { QueueCounter, QueueHistory } from "../../history/queue-history.ts";
import { detailsOf, type Stats } from "../../history/stats.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";
import { countsOf, type QueueCounts } from "../../queue-counts.ts";
import { HeadTimestamps } from "./head-timestamps.ts";
import { type HeldBy, heldBy } from "./held-by.ts";

/** How long a report waits for the leader of a queue that is new or in an election, before it calls the queue stale. */
const LEADER_TIMEOUT_MS = 500;

const MAX_GROUPS_LISTED = 10;

export interface LeaderFigures {
  readonly counts: QueueCounts;
  /** By how many messages it grows in a second. */
  readonly growth?: Readonly<Record<"ready" | "unacknowledged", number>>;
  /** The member that gave them. Without one, they are the last that are known. */
  readonly leader?: string;
  readonly activity?: Activity;
  /** Given with the activity. As text, since a link would round it. */
  readonly headTimestamp?: string;
}

export interface Activity {
  /** When the single active consumer subscribed. */
  readonly active_consumer_since?: number;
  readonly message_stats: Stats<QueueCounter>;
  readonly held_by: HeldBy | null;
  /** Only for a queue that has it. */
  readonly deduplication?: DeduplicationCounts;
  readonly message_groups?: MessageGroupFigures;
}

interface MessageGroupFigures {
  readonly count: number;
  readonly largest: readonly { name: string | null; messages_ready: number; messages_in_progress: number }[];
}

interface FiguresRequest {
  readonly ids: readonly number[];
  readonly withActivity: boolean;
}

/** Gets what only the leaders of queues know. */
export class QueueFigures {
  readonly #groups: Groups;
  readonly #history: QueueHistory;
  readonly #heads: HeadTimestamps;
  readonly #query: NodeQuery<FiguresRequest, (LeaderFigures | null)[]>;

  constructor(node: NodeView, history: QueueHistory) {
    this.#groups = node.broker.groups;
    this.#history = history;
    this.#heads = new HeadTimestamps(node);
    this.#query = new NodeQuery(node, "queue-figures", async ({ ids, withActivity }) => {
      if (withActivity) await this.#heads.load(ids.flatMap((id) => this.#groups.queues.replicas.get(id) ?? []));
      return ids.map((id) => this.#own(id, withActivity));
    });
  }

  /** Visits each queue that still exists once, without figures if none are known. */
  async visit(
    records: Iterable<QueueRecord>,
    withActivity: boolean,
    visit: (record: QueueRecord, figures: LeaderFigures | undefined) => void,
  ): Promise<void> {
    const byLeader = await this.#groupByLeader(records);
    const askLeader = async ([leader, queues]: [string | undefined, QueueClient[]]): Promise<void> => {
      let asked = leader;
      for await (const slice of slicesOf(queues)) {
        const ids = slice.map(({ record }) => record.id);
        const answers = asked === undefined ? undefined : await this.#query.ask(asked, { ids, withActivity });
        // A silent node is waited for only once.
        if (!answers) asked = undefined;
        for (const [i, queue] of slice.entries()) {
          if (!queue.isGone) visit(queue.record, this.#latest(queue, answers?.[i]));
        }
      }
    };
    await Promise.all([...byLeader].map(askLeader));
  }

  async #groupByLeader(records: Iterable<QueueRecord>): Promise<Map<string | undefined, QueueClient[]>> {
    const { queues, peers } = this.#groups;
    const byLeader = new Map<string | undefined, QueueClient[]>();
    const add = (queue: QueueClient): void => {
      const led = byLeader.get(queue.leaderMember) ?? [];
      byLeader.set(queue.leaderMember, led);
      led.push(queue);
    };
    const electing: QueueClient[] = [];
    await forEachInSlices(records, ({ id, members }) => {
      const queue = queues.clients.get(id);
      if (!queue) return;
      const mayElect = !queue.leader && holdsForMajority(members, (member) => peers.isLinked(member));
      if (mayElect) electing.push(queue);
      else add(queue);
    });
    let settledCount = 0;
    await peers.within(LEADER_TIMEOUT_MS, () => {
      while (electing[settledCount]?.leader || electing[settledCount]?.isGone) settledCount++;
      return settledCount === electing.length;
    });
    await forEachInSlices(electing, add);
    return byLeader;
  }

  #latest(queue: QueueClient, given: LeaderFigures | null | undefined): LeaderFigures | undefined {
    const { lastCounts } = this.#history;
    if (given) lastCounts.note(queue, given.counts);
    const known = given ? undefined : lastCounts.of(queue);
    return given ?? (known && { counts: known.counts });
  }

  #own(id: number, withActivity: boolean): LeaderFigures | null {
    const { queues, identity } = this.#groups;
    const [queue, replica] = [queues.clients.get(id), queues.replicas.get(id)];
    if (!queue || !replica?.leader) return null;
    const { leader, state, holds } = replica;
    const { consumers, traffic } = leader;
    const rateOf = this.#history.queues.rates(queue);
    return {
      counts: countsOf(leader, state),
      growth: { ready: rateOf("ready"), unacknowledged: rateOf("unacknowledged") },
      leader: identity.member,
      headTimestamp: withActivity ? this.#heads.of(replica)?.toString() : undefined,
      activity: withActivity
        ? {
            active_consumer_since: consumers instanceof SingleActive ? consumers.active?.terms.sinceMs : undefined,
            message_stats: {
              publish: traffic.published,
              publish_details: detailsOf(rateOf("publish")),
              deliver_get: traffic.delivered,
              deliver_get_details: detailsOf(rateOf("deliver_get")),
              redeliver: traffic.redelivered,
              redeliver_details: detailsOf(rateOf("redeliver")),
              ack: traffic.acknowledged,
              ack_details: detailsOf(rateOf("ack")),
            },
            held_by: heldBy(holds),
            message_groups: messageGroupsOf(leader),
            deduplication: leader.deduplication,
          }
        : undefined,
    };
  }
}

function messageGroupsOf({ messageGroups: groups }: QueueLeader): MessageGroupFigures | undefined {
  if (!groups) return undefined;
  const largest = groups
    .largest(MAX_GROUPS_LISTED)
    .map(({ name, ready, out }) => ({ name, messages_ready: ready, messages_in_progress: out }));
  return { count: groups.count, largest };
}
