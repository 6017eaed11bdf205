// The findings about queues and their consumers, for alerts. Each node reports its own leaders and clients.

import type { QueueClient } from "../../groups/client/queue-client.ts";
import { forEachInSlices } from "../../primitives/slices.ts";
import type { FindingCause } from "../diagnosis/body.ts";
import { labelOf, type Symptoms } from "../diagnosis/symptoms.ts";
import type { NodeView } from "../node-view.ts";
import type { Labels, MetricSet } from "./metric-set.ts";

const CAUSES = [
  "no_consumers",
  "consumer_hoards",
  "consumer_stuck",
  "consumer_leaks",
  "requeue_loop",
] as const satisfies FindingCause[];
/** Each series names a queue and a client, so a fault in thousands of them must not bring as many series. */
const MAX_NAMED_PER_CAUSE = 20;

export async function addFindingMetrics(metrics: MetricSet, { broker }: NodeView, symptoms: Symptoms): Promise<void> {
  const counts = new Map(CAUSES.map((cause) => [cause, 0]));
  const named: [Labels, number][] = [];
  const add = (cause: (typeof CAUSES)[number], { record }: QueueClient, client: string): void => {
    const count = (counts.get(cause) ?? 0) + 1;
    counts.set(cause, count);
    if (count <= MAX_NAMED_PER_CAUSE) named.push([{ cause, vhost: record.vhost, queue: record.name, client }, 1]);
  };
  await forEachInSlices(broker.groups.queues.clients.values(), (queue) => {
    if (symptoms.ofQueue(queue)?.kind === "unconsumed") add("no_consumers", queue, "");
  });
  await forEachInSlices(await symptoms.consumers(), ({ cause, held, connection }) =>
    add(cause, held.queue, labelOf(connection)),
  );
  await forEachInSlices(symptoms.loops(), ({ queue, message }) => add("requeue_loop", queue, labelOf(message.client)));

  metrics.gauge("weir_findings", "Queues or consumers in trouble, by cause", ["cause"], () =>
    [...counts].map(([cause, count]) => [{ cause }, count]),
  );
  metrics.gauge(
    "weir_finding_info",
    "1 for each queue and client in trouble",
    ["cause", "vhost", "queue", "client"],
    () => named,
  );
}
