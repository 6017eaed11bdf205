import type { FastifyInstance, FastifyReply } from "fastify";
import { prometheusContentType } from "prom-client";
import { forEachInSlices, slicesOf } from "../../primitives/slices.ts";
import { Requester } from "../api/requester.ts";
import { Symptoms } from "../diagnosis/symptoms.ts";
import type { NodeHistory } from "../history/node-history.ts";
import { authenticate, credentialsOf, refuseOtherSites } from "../http/login/login.ts";
import { sendPieces } from "../http/replies.ts";
import type { NodeView } from "../node-view.ts";
import { addClusterMetrics } from "./cluster-metrics.ts";
import { addFindingMetrics } from "./finding-metrics.ts";
import { type Labels, MetricSet } from "./metric-set.ts";
import { ObjectCounts } from "./object-counts.ts";
import { OBJECT_KINDS, type ObjectKind, type ObjectMetric } from "./object-metrics.ts";
import {
  addIdentity,
  addNodeMetrics,
  addRabbitmqMetrics,
  addSummedCounters,
  NODE_FAMILIES,
} from "./rabbitmq-metrics.ts";
import { addWeirMetrics } from "./weir-metrics.ts";

const DETAILED = "rabbitmq_detailed_";
/** RabbitMQ's families that have no series here. A scrape that asks for one still gets the others. */
const EMPTY_FAMILIES = [
  "auth_attempt_detailed",
  "channel_process",
  "exchange",
  "queue_exchange",
  "stream_consumer",
].map((family) => `${family}_metrics`);
const FAMILIES = [...familiesOf(OBJECT_KINDS), ...NODE_FAMILIES.keys()];
const PER_OBJECT_FAMILIES = familiesOf(OBJECT_KINDS.filter(({ clusterPrefix }) => !clusterPrefix));

interface MetricSelection {
  readonly prefix: string;
  readonly families: readonly string[];
  /** An empty list selects all. */
  readonly vhosts: readonly string[];
}

export function addMetricRoutes(app: FastifyInstance, node: NodeView, history: NodeHistory): void {
  const symptoms = new Symptoms(node, history);
  const send = (reply: FastifyReply, pieces: AsyncIterable<string>): Promise<void> =>
    sendPieces(reply, prometheusContentType, pieces);

  app.addHook("onRequest", async (request, reply) => {
    if (node.context.settings["prometheus.authentication.enabled"]) {
      refuseOtherSites(request);
      // As in RabbitMQ, `management.disable_basic_auth` does not lock Prometheus out.
      const takesPasswords = true;
      const user = await authenticate(node, request, credentialsOf(request), takesPasswords);
      new Requester(node.broker, user, request).require("monitoring");
    }
    app.requestLimiter.admit(reply);
  });
  app.get("/metrics", (_, reply) => send(reply, aggregatedText(node, symptoms)));
  app.get("/metrics/per-object", (_, reply) =>
    app.longLists.run(reply, () => send(reply, perObjectText(node, symptoms))),
  );
  app.get<{ Querystring: Partial<Record<"family" | "vhost", string | string[]>> }>(
    "/metrics/detailed",
    ({ query }, reply) => {
      const [families, vhosts] = [[query.family ?? []].flat(), [query.vhost ?? []].flat()];
      const unknown = families.find((family) => !FAMILIES.includes(family) && !EMPTY_FAMILIES.includes(family));
      if (unknown === undefined) {
        return app.longLists.run(reply, () => send(reply, detailedText(node, { prefix: DETAILED, families, vhosts })));
      }
      return reply.code(400).send(`no family ${JSON.stringify(unknown)}; there are ${FAMILIES.join(", ")}\n`);
    },
  );
}

function familiesOf(kinds: readonly ObjectKind<object>[]): string[] {
  return [...new Set(kinds.flatMap(({ metrics }) => metrics.flatMap(({ families }) => families)))];
}

async function nodeMetrics(node: NodeView, symptoms: Symptoms, endpoint: string): Promise<MetricSet> {
  const [metrics, objects] = [new MetricSet(), await ObjectCounts.of(node)];
  addIdentity(metrics, node, endpoint);
  for (const addPart of [addRabbitmqMetrics, addWeirMetrics, addClusterMetrics]) addPart(metrics, node, objects);
  await addFindingMetrics(metrics, node, symptoms);
  return metrics;
}

/** The node's sums, whose size does not depend on the number of objects. */
async function* aggregatedText(node: NodeView, symptoms: Symptoms): AsyncGenerator<string> {
  const metrics = await nodeMetrics(node, symptoms, "aggregated");
  addSummedCounters(metrics, node.broker.counters);
  yield await metrics.registry.metrics();
  for (const kind of OBJECT_KINDS) {
    const totals = kind.metrics.flatMap(({ join, ...metric }) => (join ? { metric, join, value: 0 } : []));
    if (totals.length === 0) continue;
    await forEachInSlices(kind.objects(node), (object) => {
      for (const total of totals) total.value = total.join(total.value, total.metric.read(object) ?? 0);
    });
    yield totals
      .map(({ metric, value }) => `${heading("rabbitmq_", metric)}rabbitmq_${metric.name} ${value}\n`)
      .join("");
  }
}

async function* perObjectText(node: NodeView, symptoms: Symptoms): AsyncGenerator<string> {
  yield await (await nodeMetrics(node, symptoms, "per-object")).registry.metrics();
  yield* objectText(node, { prefix: "rabbitmq_", families: PER_OBJECT_FAMILIES, vhosts: [] });
}

async function* detailedText(node: NodeView, selection: MetricSelection): AsyncGenerator<string> {
  const metrics = new MetricSet((name) => {
    if (name.endsWith("_info")) return name;
    const isWanted = selection.families.some((family) => NODE_FAMILIES.get(family)?.test(name));
    return isWanted ? name.replace("rabbitmq_", DETAILED) : undefined;
  });
  addIdentity(metrics, node, "detailed");
  addNodeMetrics(metrics, node);
  yield await metrics.registry.metrics();
  yield* objectText(node, selection);
}

/** Writes the text itself, in slices. prom-client would keep an object for each series, and format a metric in one go. */
async function* objectText(
  node: NodeView,
  { families, vhosts, ...selection }: MetricSelection,
): AsyncGenerator<string> {
  for (const kind of OBJECT_KINDS) {
    const prefix = kind.clusterPrefix ?? selection.prefix;
    const metrics = kind.metrics.filter((metric) => metric.families.some((family) => families.includes(family)));
    if (metrics.length === 0) continue;
    const labelled: { object: object; labels: string }[] = [];
    await forEachInSlices(kind.objects(node), (object) => {
      const labels = kind.labelsOf(object);
      const isWanted = vhosts.length === 0 || labels.vhost === undefined || vhosts.includes(labels.vhost);
      if (isWanted) labelled.push({ object, labels: formatLabels(labels) });
    });
    for (const metric of metrics) {
      const { name, read } = metric;
      yield heading(prefix, metric);
      for await (const slice of slicesOf(labelled)) {
        yield slice.reduce((text, { object, labels }) => {
          const value = read(object);
          return value === undefined ? text : `${text}${prefix}${name}{${labels}} ${value}\n`;
        }, "");
        await new Promise<void>((resolve) => node.context.clock.soon(resolve));
      }
    }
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
