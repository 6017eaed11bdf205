import { filterInSlices, flatMapLazily } from "../../primitives/slices.ts";
import { sum } from "../../primitives/sum.ts";
import type { ClientChannel, ClientConnection, ClientConsumer } from "../../transport/client.ts";
import { channelsOf, consumersOf } from "../channels.ts";
import { channelTotals, MESSAGE_TOTALS, type MessageTotal } from "../message-totals.ts";
import type { NodeView } from "../node-view.ts";
import { MIB, Recorder } from "./recorder.ts";
import type { Readings } from "./stats.ts";

export const CONSUMER_COUNTERS = ["deliver_get", "redeliver", "ack"] as const;
export type ConsumerCounter = (typeof CONSUMER_COUNTERS)[number];

/** A slow consumer has room for a moment after each ack, and a look in that moment must not clear it. */
const STALL_MEMORY_MS = 10_000;

/** The history of this node's connections, channels and consumers. That of each ends with it. */
export class ClientHistory {
  readonly connections: Recorder<ClientConnection, "recv_oct" | "send_oct">;
  readonly channels: Recorder<ClientChannel, MessageTotal>;
  readonly consumers: Recorder<ClientConsumer, ConsumerCounter | "unacknowledged">;
  /** Each is called with every channel that a sample reads, which includes all whose totals have changed. */
  readonly channelSampled = new Set<(channel: ClientChannel, totals: Readings<MessageTotal>) => void>();
  readonly #node: NodeView;
  readonly #lastBytes = new WeakMap<ClientConnection, number>();
  readonly #stalls = new WeakMap<ClientConsumer, { stall: ClientConsumer["stall"]; atMs: number }>();

  constructor(node: NodeView) {
    const { clock } = node.context;
    this.#node = node;
    this.connections = new Recorder(clock, {
      counters: ["recv_oct", "send_oct"],
      budgetBytes: MIB,
      read: ({ receivedBytes, sentBytes }) => ({ recv_oct: receivedBytes, send_oct: sentBytes }),
    });
    this.channels = new Recorder(clock, { counters: MESSAGE_TOTALS, budgetBytes: 2 * MIB, read: channelTotals });
    this.consumers = new Recorder<ClientConsumer, ConsumerCounter | "unacknowledged">(clock, {
      counters: CONSUMER_COUNTERS,
      gauges: ["unacknowledged"],
      budgetBytes: 2 * MIB,
      read: ({ deliveredCount, redeliveredCount, settled, unackedCount }) => ({
        deliver_get: deliveredCount,
        redeliver: redeliveredCount,
        ack: settled.acked,
        unacknowledged: unackedCount,
      }),
    });
  }

  async sample(): Promise<void> {
    const { listener, context, broker } = this.#node;
    broker.requeueLoops.prune();
    const active = await filterInSlices(listener.connections, (connection) => this.#hasHadTraffic(connection));
    const activeChannels = (): Iterable<ClientChannel> => flatMapLazily(active, ({ channels }) => channels);
    await this.connections.sample(listener.connections, { changed: active });
    await this.channels.sample(channelsOf(listener), {
      changed: activeChannels(),
      visit: (channel, totals) => {
        for (const sampled of this.channelSampled) sampled(channel, totals);
      },
    });
    await this.consumers.sample(consumersOf(listener), {
      changed: flatMapLazily(activeChannels(), ({ deliveries }) => deliveries.consumers.values()),
      visit: (consumer) => {
        const { stall } = consumer;
        if (stall) this.#stalls.set(consumer, { stall, atMs: context.clock.nowMs() });
      },
    });
  }

  publishRateOf({ channels }: ClientConnection): number {
    return sum(channels, (channel) => this.channels.rates(channel)("publish"));
  }

  /** What keeps it from taking another message, or lately did. */
  recentStallOf(consumer: ClientConsumer): ClientConsumer["stall"] {
    const last = this.#stalls.get(consumer);
    const isRecent = last && this.#node.context.clock.nowMs() - last.atMs < STALL_MEMORY_MS;
    return consumer.stall ?? (isRecent ? last.stall : undefined);
  }

  /** Since the last call. The figures of a connection's channels and consumers stand still while its bytes do. */
  #hasHadTraffic(connection: ClientConnection): boolean {
    const bytes = connection.receivedBytes + connection.sentBytes + connection.pendingBytes;
    if (this.#lastBytes.get(connection) === bytes) return false;
    this.#lastBytes.set(connection, bytes);
    return true;
  }
}
