import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply } from "fastify";
import { prometheusContentType } from "prom-client";
import { addClusterMetrics } from "./cluster-metrics.ts";
import { type Labels, MetricSet } from "./metric-set.ts";
import type { NodeView } from "./node-view.ts";
import { addJoinedMetrics, KINDS } from "./object-metrics.ts";
import { addIdentity, addRabbitmqMetrics } from "./rabbitmq-metrics.ts";
import { addWeirMetrics } from "./weir-metrics.ts";

/** A millisecond or so of work, after which traffic has the event loop again. */
const CHUNK_SERIES = 500;

/** RabbitMQ's families that have no series here. A scrape that asks for one still gets the others. */
const EMPTY_FAMILIES = [
  ...["auth_attempt", "auth_attempt_detailed", "channel_process", "channel_queue", "connection_churn"],
  ...["connection_coarse", "exchange", "node", "node_coarse", "node_persister", "queue_exchange", "stream_consumer"],
]
  .map((family) => `${family}_metrics`)
  .concat("exchange_bindings", "exchange_names", "vhost_status");
const FAMILIES = [...new Set(KINDS.flatMap(({ metrics }) => metrics.flatMap(({ families }) => families)))];

interface Selection {
  readonly prefix: string;
  readonly families: readonly string[];
  /** Of queues. None means all. */
  readonly vhosts: readonly string[];
}

export function addMetricRoutes(app: FastifyInstance, node: NodeView): void {
  const setOf = (endpoint: string, ...parts: ((metrics: MetricSet, node: NodeView) => void)[]): MetricSet => {
    const metrics = new MetricSet();
    addIdentity(metrics, node, endpoint);
    for (const addPart of parts) addPart(metrics, node);
    return metrics;
  };
  const ofNode = [addRabbitmqMetrics, addWeirMetrics, addClusterMetrics];
  const aggregated = setOf("aggregated", ...ofNode, addJoinedMetrics);
  const perObject = setOf("per-object", ...ofNode);
  const detailed = setOf("detailed");
  const send = (reply: FastifyReply, metrics: MetricSet, selection?: Selection): FastifyReply =>
    reply.type(prometheusContentType).send(Readable.from(paced(node, metrics, selection), { objectMode: false }));

  app.get("/metrics", (_, reply) => send(reply, aggregated));
  app.get("/metrics/per-object", (_, reply) =>
    send(reply, perObject, { prefix: "rabbitmq_", families: FAMILIES, vhosts: [] }),
  );
  app.get<{ Querystring: Partial<Record<"family" | "vhost", string | string[]>> }>(
    "/metrics/detailed",
    ({ query }, reply) => {
      const [families, vhosts] = [[query.family ?? []].flat(), [query.vhost ?? []].flat()];
      const unknown = families.find((family) => !FAMILIES.includes(family) && !EMPTY_FAMILIES.includes(family));
      if (unknown === undefined) return send(reply, detailed, { prefix: "rabbitmq_detailed_", families, vhosts });
      return reply.code(400).send(`no family ${JSON.stringify(unknown)}; there are ${FAMILIES.join(", ")}\n`);
    },
  );
}

/** The node's own figures are few, and are of one moment. After each piece of the objects', the event loop turns. */
async function* paced(node: NodeView, { registry }: MetricSet, selection?: Selection): AsyncGenerator<string> {
  yield await registry.metrics();
  for (const piece of selection ? objectText(node, selection) : []) {
    if (piece !== "") yield piece;
    await new Promise<void>((resolve) => node.context.clock.soon(resolve));
  }
}

/** Not by prom-client, which keeps an object for each series and formats a whole metric in one go. */
function* objectText(node: NodeView, { prefix, families, vhosts }: Selection): Generator<string> {
  for (const kind of KINDS) {
    const metrics = kind.metrics.filter((metric) => metric.families.some((family) => families.includes(family)));
    const objects = metrics.length > 0 ? kind.objects(node) : [];
    const chunks: { object: object; labels: string }[][] = [];
    for (let at = 0; at < objects.length; at += CHUNK_SERIES) {
      chunks.push(
        objects.slice(at, at + CHUNK_SERIES).flatMap((object) => {
          const labels = kind.labelsOf(object);
          const isWanted = vhosts.length === 0 || labels.vhost === undefined || vhosts.includes(labels.vhost);
          return isWanted ? { object, labels: formatLabels(labels) } : [];
        }),
      );
      yield "";
    }
    for (const { name, help, type, read } of metrics) {
      yield `# HELP ${prefix}${name} ${help}\n# TYPE ${prefix}${name} ${type}\n`;
      for (const chunk of chunks) {
        yield chunk.reduce((text, { object, labels }) => {
          const value = read(object);
          return value === undefined ? text : `${text}${prefix}${name}{${labels}} ${value}\n`;
        }, "");
      }
    }
  }
}

function formatLabels(labels: Labels): string {
  return Object.entries(labels)
    .map(([name, value]) => `${name}="${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`)
    .join(",");
}
