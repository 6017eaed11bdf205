import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply } from "fastify";
import { prometheusContentType } from "prom-client";
import { addClusterMetrics } from "./cluster-metrics.ts";
import { type Labels, MetricSet } from "./metric-set.ts";
import type { NodeView } from "./node-view.ts";
import { KINDS, type ObjectMetric } from "./object-metrics.ts";
import { addIdentity, addRabbitmqMetrics } from "./rabbitmq-metrics.ts";
import { addWeirMetrics } from "./weir-metrics.ts";

/** A millisecond or so of work, after which traffic has the event loop again. */
const CHUNK_OBJECTS = 500;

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
  const aggregated = setOf("aggregated", ...ofNode);
  const perObject = setOf("per-object", ...ofNode);
  const detailed = setOf("detailed");
  const send = (reply: FastifyReply, metrics: MetricSet, pieces: Iterable<string>): FastifyReply =>
    reply.type(prometheusContentType).send(Readable.from(paced(node, metrics, pieces), { objectMode: false }));

  app.get("/metrics", (_, reply) => send(reply, aggregated, joinedText(node)));
  app.get("/metrics/per-object", (_, reply) =>
    send(reply, perObject, objectText(node, { prefix: "rabbitmq_", families: FAMILIES, vhosts: [] })),
  );
  app.get<{ Querystring: Partial<Record<"family" | "vhost", string | string[]>> }>(
    "/metrics/detailed",
    ({ query }, reply) => {
      const [families, vhosts] = [[query.family ?? []].flat(), [query.vhost ?? []].flat()];
      const unknown = families.find((family) => !FAMILIES.includes(family) && !EMPTY_FAMILIES.includes(family));
      if (unknown === undefined) {
        return send(reply, detailed, objectText(node, { prefix: "rabbitmq_detailed_", families, vhosts }));
      }
      return reply.code(400).send(`no family ${JSON.stringify(unknown)}; there are ${FAMILIES.join(", ")}\n`);
    },
  );
}

/** The node's own figures are few, and are of one moment. After each piece of the objects', the event loop turns. */
async function* paced(node: NodeView, { registry }: MetricSet, pieces: Iterable<string>): AsyncGenerator<string> {
  yield await registry.metrics();
  for (const piece of pieces) {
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
    for (let at = 0; at < objects.length; at += CHUNK_OBJECTS) {
      chunks.push(
        objects.slice(at, at + CHUNK_OBJECTS).flatMap((object) => {
          const labels = kind.labelsOf(object);
          const isWanted = vhosts.length === 0 || labels.vhost === undefined || vhosts.includes(labels.vhost);
          return isWanted ? { object, labels: formatLabels(labels) } : [];
        }),
      );
      yield "";
    }
    for (const metric of metrics) {
      const { name, read } = metric;
      yield heading(prefix, metric);
      for (const chunk of chunks) {
        yield chunk.reduce((text, { object, labels }) => {
          const value = read(object);
          return value === undefined ? text : `${text}${prefix}${name}{${labels}} ${value}\n`;
        }, "");
      }
    }
  }
}

/** For `/metrics`, which names no object. */
function* joinedText(node: NodeView): Generator<string> {
  for (const kind of KINDS) {
    const totals = kind.metrics.flatMap(({ join, ...metric }) => (join ? { metric, join, value: 0 } : []));
    const objects = totals.length > 0 ? kind.objects(node) : [];
    for (const [i, object] of objects.entries()) {
      for (const total of totals) total.value = total.join(total.value, total.metric.read(object) ?? 0);
      if ((i + 1) % CHUNK_OBJECTS === 0) yield "";
    }
    yield totals
      .map(({ metric, value }) => `${heading("rabbitmq_", metric)}rabbitmq_${metric.name} ${value}\n`)
      .join("");
  }
}

function heading(prefix: string, { name, help, type }: ObjectMetric<object>): string {
  return `# HELP ${prefix}${name} ${help}\n# TYPE ${prefix}${name} ${type}\n`;
}

function formatLabels(labels: Labels): string {
  return Object.entries(labels)
    .map(([name, value]) => `${name}="${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`)
    .join(",");
}
