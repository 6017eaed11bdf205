import type { Vhost } from "../../catalog/topology.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import { forEachInSlices } from "../../primitives/slices.ts";
import type { QueueLeader } from "../../queue/leader/leader.ts";
import type { NodeView } from "../node-view.ts";
import { LastCounts } from "./last-counts.ts";
import { MIB, Recorder } from "./recorder.ts";
import { addSamples, type HistorySample, type Readings, type SampleGrid } from "./stats.ts";

export const QUEUE_COUNTERS = ["publish", "deliver_get", "redeliver", "ack"] as const;
export type QueueCounter = (typeof QUEUE_COUNTERS)[number];

/** `stale` is how many of the messages are in queues without a leader, and so are only the last that are known. */
const LENGTH_GAUGES = ["ready", "unacknowledged", "stale"] as const;
type LengthGauge = (typeof LENGTH_GAUGES)[number];
type QueueFigure = QueueCounter | LengthGauge | "consumers";

export const LENGTH_NAMES = ["messages", "messages_ready", "messages_unacknowledged"] as const;
export type LengthName = (typeof LENGTH_NAMES)[number];
export type LengthSamples = Record<LengthName, HistorySample[]>;

const NO_MESSAGES: Readings<LengthGauge> = { ready: 0, unacknowledged: 0, stale: 0 };
const UNKNOWN_QUEUE: Readings<QueueFigure> = {
  ...NO_MESSAGES,
  consumers: 0,
  publish: 0,
  deliver_get: 0,
  redeliver: 0,
  ack: 0,
};

/** How a queue stood when it was last recorded. It needs no new look while its leader and their revision are the same. */
interface RecordedQueue {
  readonly queue: QueueClient;
  /** This node's way to the queue's leader, wherever that is. */
  readonly attachment: QueueClient["leader"];
  /** Only if it is on this node. */
  readonly leader: QueueLeader | undefined;
  readonly revision: number | undefined;
  readonly lengths: Readings<LengthGauge>;
}

/**
 * The history of every queue of the cluster, and of their sums. Each node keeps all of it, so that it outlasts a change
 * of leader and the loss of a queue's node.
 */
export class QueueHistory {
  readonly lastCounts: LastCounts;
  readonly queues: Recorder<QueueClient, QueueFigure>;
  readonly #node: NodeView;
  readonly #vhosts: Recorder<Vhost, LengthGauge>;
  readonly #cluster: Recorder<this, LengthGauge>;
  readonly #lastRecorded = new Map<QueueClient, RecordedQueue>();
  /** The sums of the `lengths` in there. A virtual host without messages has none. */
  readonly #vhostSums = new Map<string, Readings<LengthGauge>>();
  #clusterSum = NO_MESSAGES;

  constructor(node: NodeView) {
    const { clock } = node.context;
    this.#node = node;
    this.lastCounts = new LastCounts(node, (queue) => {
      const readings = this.#read(queue);
      this.queues.record(queue, readings);
      this.#recorded(queue, readings);
    });
    this.queues = new Recorder<QueueClient, QueueFigure>(clock, {
      counters: QUEUE_COUNTERS,
      gauges: [...LENGTH_GAUGES, "consumers"],
      budgetBytes: 8 * MIB,
      read: (queue) => this.#read(queue),
    });
    this.#vhosts = new Recorder(clock, {
      gauges: LENGTH_GAUGES,
      budgetBytes: MIB,
      read: ({ name }) => this.#vhostSums.get(name) ?? NO_MESSAGES,
    });
    this.#cluster = new Recorder(clock, { gauges: LENGTH_GAUGES, read: () => this.#clusterSum });
  }

  async sample(): Promise<void> {
    const { groups, catalog } = this.#node.broker;
    await this.queues.sample(groups.queues.clients.values(), {
      changed: await this.#changedQueues(),
      visit: (queue, readings) => this.#recorded(queue, readings),
    });
    this.lastCounts.share();
    await this.#vhosts.sample(catalog.vhosts());
    await this.#cluster.sample([this]);
  }

  lengthsOf(queue: QueueClient, grid: SampleGrid): LengthSamples {
    return lengthSamples((gauge) => this.queues.samples(queue, gauge, grid));
  }

  /** Of the queues in these virtual hosts together, or with null of all. */
  totalLengths(vhosts: readonly Vhost[] | null, grid: SampleGrid): LengthSamples {
    return lengthSamples((gauge) =>
      vhosts
        ? addSamples(vhosts.map((vhost) => this.#vhosts.samples(vhost, gauge, grid)))
        : this.#cluster.samples(this, gauge, grid),
    );
  }

  /** Those that are new, or have changed here. Leaders on other nodes send their changes by themselves. */
  async #changedQueues(): Promise<QueueClient[]> {
    const { clients } = this.#node.broker.groups.queues;
    const changed: QueueClient[] = [];
    await forEachInSlices(this.#lastRecorded.values(), ({ queue, attachment, leader, revision, lengths }) => {
      if (queue.isGone) {
        this.#lastRecorded.delete(queue);
        this.#addToSums(queue, addLengths(NO_MESSAGES, lengths, -1));
      } else if (queue.leader !== attachment || leader?.revision !== revision) changed.push(queue);
    });
    if (clients.size === this.#lastRecorded.size) return changed;
    await forEachInSlices(clients.values(), (queue) => this.#lastRecorded.has(queue) || changed.push(queue));
    return changed;
  }

  #recorded(queue: QueueClient, lengths: Readings<LengthGauge>): void {
    const leader = this.#node.broker.groups.queues.replicas.get(queue.record.id)?.leader;
    this.#addToSums(queue, addLengths(lengths, this.#lastRecorded.get(queue)?.lengths ?? NO_MESSAGES, -1));
    this.#lastRecorded.set(queue, { queue, attachment: queue.leader, leader, revision: leader?.revision, lengths });
  }

  #addToSums({ record: { vhost } }: QueueClient, change: Readings<LengthGauge>): void {
    if (isZero(change)) return;
    const sum = addLengths(this.#vhostSums.get(vhost) ?? NO_MESSAGES, change);
    if (isZero(sum)) this.#vhostSums.delete(vhost);
    else this.#vhostSums.set(vhost, sum);
    this.#clusterSum = addLengths(this.#clusterSum, change);
  }

  #read(queue: QueueClient): Readings<QueueFigure> {
    const known = this.lastCounts.of(queue);
    if (!known) return UNKNOWN_QUEUE;
    const { traffic } = known;
    // Counts that a listing has fetched in between would add a row in which the traffic seems to stand still.
    const { ready, unacknowledged, consumers } = queue.leader ? known.updatedCounts : known.counts;
    return {
      ready,
      unacknowledged,
      stale: queue.leader ? 0 : ready + unacknowledged,
      consumers,
      publish: traffic.published,
      deliver_get: traffic.delivered,
      redeliver: traffic.redelivered,
      ack: traffic.acknowledged,
    };
  }
}

function addLengths(a: Readings<LengthGauge>, b: Readings<LengthGauge>, sign: 1 | -1 = 1): Readings<LengthGauge> {
  return {
    ready: a.ready + sign * b.ready,
    unacknowledged: a.unacknowledged + sign * b.unacknowledged,
    stale: a.stale + sign * b.stale,
  };
}

function isZero({ ready, unacknowledged, stale }: Readings<LengthGauge>): boolean {
  return ready === 0 && unacknowledged === 0 && stale === 0;
}

function lengthSamples(samplesOf: (gauge: LengthGauge) => HistorySample[]): LengthSamples {
  const stale = samplesOf("stale");
  const marked = (gauge: LengthGauge): HistorySample[] =>
    samplesOf(gauge).map((of, i) => (stale[i]?.sample ? { ...of, stale: true } : of));
  const [ready, unacknowledged] = [marked("ready"), marked("unacknowledged")];
  return {
    messages: addSamples([ready, unacknowledged]),
    messages_ready: ready,
    messages_unacknowledged: unacknowledged,
  };
}
