import { createHash } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { encodeBareTable } from "../../amqp/field-table-codec.ts";
import { bindingJson } from "../../broker/definitions/export.ts";
import { bindingShape } from "../../broker/definitions/shapes.ts";
import { requireExchange, requireQueue } from "../../catalog/lookups.ts";
import { DEFAULT_EXCHANGE } from "../../catalog/names.ts";
import { type Binding, isQueue, type QueueRecord } from "../../catalog/records.ts";
import type { Vhost } from "../../catalog/topology.ts";
import { filterInSlices, flatMapLazily } from "../../primitives/slices.ts";
import type { NodeView } from "../node-view.ts";
import { found, parse } from "./errors.ts";
import { sendList, sendRow } from "./listing.ts";
import { patiently } from "./patience.ts";
import { openTo, type Visitor } from "./visitor.ts";

const PAIRS = ["/bindings/:vhost/e/:source/q/:queue", "/bindings/:vhost/e/:source/e/:destination"];
const LISTS = [
  "/bindings",
  "/bindings/:vhost",
  "/queues/:vhost/:queue/bindings",
  "/exchanges/:vhost/:source/bindings/source",
  "/exchanges/:vhost/:destination/bindings/destination",
];
const HASH_LENGTH = 11;
const NO_ARGUMENTS: Binding["arguments"] = new Map();

export function addBindingRoutes(api: FastifyInstance, node: NodeView): void {
  const open = openTo("management");
  const change = (visitor: Visitor, kind: "bind" | "unbind", binding: Binding): Promise<void> => {
    const { source, destination, ...rest } = binding;
    const destinationKind = isQueue(destination) ? "queue" : "exchange";
    return patiently(node, () =>
      visitor
        .caller()
        .changeBinding({ ...rest, kind, source: source.name, destinationKind, destination: destination.name }),
    );
  };

  for (const url of [...LISTS, ...PAIRS]) {
    api.get(url, open, async ({ visitor }, reply) => sendList(reply, await bindingsIn(visitor), () => rowOf));
  }
  for (const url of PAIRS) {
    api.post(url, open, async ({ visitor, body }, reply) => {
      const { routing_key: routingKey, arguments: table } = parse(bindingShape, body);
      const binding = { ...endsIn(visitor), routingKey, arguments: table } as Binding;
      await change(visitor, "bind", binding);
      const location = `${percentEncode(binding.destination.name)}/${encodeURIComponent(keyOf(binding))}`;
      return reply.code(201).header("location", location).send();
    });
    api.get(`${url}/:key`, open, async ({ visitor }, reply) => sendRow(reply, rowOf(await bindingIn(visitor))));
    api.delete(`${url}/:key`, open, async ({ visitor }, reply) => {
      await change(visitor, "unbind", await bindingIn(visitor));
      return reply.code(204).send();
    });
  }
}

/** Those that the path names. */
function endsIn(visitor: Visitor): Partial<Pick<Binding, "source" | "destination">> {
  const exchange = (end: string): Binding["source"] | undefined =>
    visitor.has(end) ? requireExchange(visitor.vhost(), visitor.exchangeName(end)) : undefined;
  const source = exchange("source");
  const queue = visitor.has("queue") ? requireQueue(visitor.vhost(), visitor.param("queue")) : undefined;
  return { source, destination: queue ?? exchange("destination") };
}

async function bindingsIn(visitor: Visitor): Promise<Iterable<Binding>> {
  const { source, destination } = endsIn(visitor);
  if (destination) {
    const vhost = visitor.vhost();
    const implicit = isQueue(destination) ? [implicitBinding(vhost, destination)] : [];
    const all = flatMapLazily([implicit, vhost.bindings.to(destination)], (part) => part);
    return source ? filterInSlices(all, (binding) => binding.source === source) : all;
  }
  if (source && source.name !== DEFAULT_EXCHANGE) return visitor.vhost().bindings.from(source) ?? [];
  return flatMapLazily(visitor.vhosts(), function* (vhost) {
    for (const queue of vhost.queues.values()) yield implicitBinding(vhost, queue);
    if (!source) yield* vhost.bindings;
  });
}

async function bindingIn(visitor: Visitor): Promise<Binding> {
  const key = visitor.param("key");
  const [binding] = await filterInSlices(await bindingsIn(visitor), (other) => keyOf(other) === key);
  return found(binding, `binding with the properties_key '${key}'`);
}

function implicitBinding(vhost: Vhost, queue: QueueRecord): Binding {
  const source = requireExchange(vhost, DEFAULT_EXCHANGE);
  return { source, destination: queue, routingKey: queue.name, arguments: NO_ARGUMENTS };
}

function rowOf(binding: Binding): object {
  return { properties_key: keyOf(binding), ...bindingJson(binding) };
}

/** Tells apart the bindings between two ends. */
function keyOf({ routingKey, arguments: table }: Binding): string {
  if (table.size === 0) return percentEncode(routingKey) || "~";
  const sorted = new Map([...table].sort(([a], [b]) => (a < b ? -1 : 1)));
  const hash = createHash("sha256").update(encodeBareTable(sorted)).digest("base64url");
  return `${percentEncode(routingKey)}~${hash.slice(0, HASH_LENGTH)}`;
}

function percentEncode(text: string): string {
  return text.replace(/[^\w.-]+/g, (run) => Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "%$&"));
}
