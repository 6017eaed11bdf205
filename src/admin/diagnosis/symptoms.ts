import type { RequeuedMessage, RequeuingClient } from "../../broker/requeue-loops.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import { formatAddress } from "../../platform/network/network.ts";
import { flatMapLazily, forEachInSlices, mapLazily } from "../../primitives/slices.ts";
import type { ClientChannel, ClientConnection, ClientConsumer, HeldDeliveries } from "../../transport/client.ts";
import { hasSessions } from "../connection-state.ts";
import type { NodeHistory } from "../history/node-history.ts";
import type { NodeView } from "../node-view.ts";
import { type ConsumerSymptom, isOverdue, judgeConsumer } from "./consumer-symptoms.ts";
import { judgeQueue, judgeRestraints, type QueueSymptom, UNCONSUMED_SPAN_MS } from "./queue-symptoms.ts";

const MAX_LABEL_LENGTH = 100;

export interface TroubledConsumer {
  readonly cause: ConsumerSymptom;
  /** Undefined if the channel holds the deliveries without a consumer, as it does after `basic.get`. */
  readonly consumer: ClientConsumer | undefined;
  readonly held: HeldDeliveries;
  readonly channel: ClientChannel;
  readonly connection: ClientConnection;
}

/** Finds this node's queues and consumers that are in trouble, for the diagnosis and the metrics alike. */
export class Symptoms {
  readonly #node: NodeView;
  readonly #history: NodeHistory;

  constructor(node: NodeView, history: NodeHistory) {
    this.#node = node;
    this.#history = history;
  }

  /** Only its leader judges a queue. */
  ofQueue(queue: QueueClient): QueueSymptom | undefined {
    const leader = this.#node.broker.groups.queues.replicas.get(queue.record.id)?.leader;
    if (!leader) return undefined;
    const { counts, heldByRateMs } = leader;
    if (counts.ready === 0) return undefined;
    const { deliveryRate } = queue.rules;
    const restraint = judgeRestraints({
      deliveryRate,
      heldByRateMs,
      longestStuck: leader.messageGroups?.longestStuck(),
    });
    // The backlog of a queue that its rate holds says nothing about its consumers.
    if (restraint || heldByRateMs !== undefined) return restraint;
    const { queues } = this.#history.queues;
    if (counts.consumers === 0 && (isDelayQueue(queue) || queues.isSettled(queue, UNCONSUMED_SPAN_MS)))
      return undefined;
    return judgeQueue(counts, (spanMs) => queues.points(queue, spanMs));
  }

  async consumers(): Promise<TroubledConsumer[]> {
    // A channel's `undefined` stands for what it holds without a consumer.
    const all = flatMapLazily(this.#node.listener.connections, (connection) =>
      flatMapLazily(connection.channels, (channel) =>
        mapLazily([...channel.deliveries.consumers.values(), undefined], (consumer) => ({
          consumer,
          channel,
          connection,
        })),
      ),
    );
    const troubled: TroubledConsumer[] = [];
    await forEachInSlices(all, (one) => {
      const { consumer, channel } = one;
      const { deliveries } = channel;
      const { longestSettledMs } = deliveries;
      if (consumer) {
        // A receiver of AMQP 1.0 that lets its credit run out has a bound of its own, as if it had a prefetch.
        const hasPrefetch = hasSessions(one.connection)
          ? this.#history.clients.recentStallOf(consumer) === "prefetch"
          : consumer.prefetchCount > 0 || deliveries.sharedPrefetchCount > 0;
        const cause = judgeConsumer({ hasPrefetch, oldestMs: consumer.oldestUnackedMs, longestSettledMs }, (spanMs) =>
          this.#history.clients.consumers.points(consumer, spanMs),
        );
        if (cause) troubled.push({ cause, held: consumer, ...one });
      } else if (isOverdue(deliveries.oldestUnackedMs, longestSettledMs)) {
        for (const held of deliveries.heldWithoutConsumer) {
          if (isOverdue(held.oldestUnackedMs, longestSettledMs))
            troubled.push({ cause: "consumer_stuck", held, ...one });
        }
      }
    });
    return troubled;
  }

  loops(): { queue: QueueClient; message: RequeuedMessage }[] {
    const { requeueLoops, groups } = this.#node.broker;
    return requeueLoops.current.flatMap((message) => {
      const queue = groups.queues.clients.get(message.queueId);
      return queue ? { queue, message } : [];
    });
  }
}

/** Messages wait in such a queue until they expire into another. It is not meant to have consumers. */
function isDelayQueue({ rules }: QueueClient): boolean {
  return rules.deadLetter !== undefined && Number.isFinite(rules.messageTtlMs);
}

/** What the client calls itself, or else its address. */
export function labelOf({ connectionName, remote }: Pick<RequeuingClient, "connectionName" | "remote">): string {
  return shortened(connectionName || formatAddress(remote));
}

/** A name that a client has chosen may be very long. */
export function shortened(name: string): string {
  return name.slice(0, MAX_LABEL_LENGTH);
}
