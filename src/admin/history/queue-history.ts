import type { Vhost } from "../../catalog/topology.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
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
  /** The sums of the last sample. */
  #sums = { all: NO_MESSAGES, byVhost: new Map<string, Readings<LengthGauge>>() };

  constructor(node: NodeView) {
    const { clock } = node.context;
    this.#node = node;
    this.lastCounts = new LastCounts(node, (queue) => this.queues.record(queue));
    this.queues = new Recorder<QueueClient, QueueFigure>(clock, {
      counters: QUEUE_COUNTERS,
      gauges: [...LENGTH_GAUGES, "consumers"],
      budgetBytes: 8 * MIB,
      read: (queue) => this.#read(queue),
    });
    this.#vhosts = new Recorder(clock, {
      gauges: LENGTH_GAUGES,
      budgetBytes: MIB,
      read: ({ name }) => this.#sums.byVhost.get(name) ?? NO_MESSAGES,
    });
    this.#cluster = new Recorder(clock, { gauges: LENGTH_GAUGES, read: () => this.#sums.all });
  }

  async sample(): Promise<void> {
    const { groups, catalog } = this.#node.broker;
    const sums = { all: NO_MESSAGES, byVhost: new Map<string, Readings<LengthGauge>>() };
    await this.queues.sample(groups.queues.clients.values(), ({ record: { vhost } }, readings) => {
      if (readings.ready + readings.unacknowledged === 0) return;
      sums.all = addLengths(sums.all, readings);
      sums.byVhost.set(vhost, addLengths(sums.byVhost.get(vhost) ?? NO_MESSAGES, readings));
    });
    this.#sums = sums;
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

function addLengths(a: Readings<LengthGauge>, b: Readings<LengthGauge>): Readings<LengthGauge> {
  return { ready: a.ready + b.ready, unacknowledged: a.unacknowledged + b.unacknowledged, stale: a.stale + b.stale };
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
