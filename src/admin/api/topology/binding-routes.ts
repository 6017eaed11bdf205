import type { FastifyInstance } from "fastify";
import { bindingJson } from "../../../broker/definitions/export.ts";
import { bindingShape } from "../../../broker/definitions/shapes.ts";
import { digestOfArguments } from "../../../catalog/bindings/digest.ts";
import { requireExchange, requireQueue } from "../../../catalog/lookups.ts";
import { DEFAULT_EXCHANGE } from "../../../catalog/names.ts";
import { type Binding, isQueue, type QueueRecord } from "../../../catalog/records.ts";
import type { Vhost } from "../../../catalog/topology.ts";
import { filterInSlices, flatMapLazily } from "../../../primitives/slices.ts";
import type { NodeView } from "../../node-view.ts";
import { found, parse } from "../errors.ts";
import { sendList, sendRow } from "../listing.ts";
import { openTo, type Requester } from "../requester.ts";
import { withTimeout } from "../timeouts.ts";

const PAIRS = ["/bindings/:vhost/e/:source/q/:queue", "/bindings/:vhost/e/:source/e/:destination"];
const LISTS = [
  "/bindings",
  "/bindings/:vhost",
  "/queues/:vhost/:queue/bindings",
  "/exchanges/:vhost/:source/bindings/source",
  "/exchanges/:vhost/:destination/bindings/destination",
];
const NO_ARGUMENTS: Binding["arguments"] = new Map();

export function addBindingRoutes(api: FastifyInstance, node: NodeView): void {
  const open = openTo("management");
  const change = (requester: Requester, kind: "bind" | "unbind", binding: Binding): Promise<void> => {
    const { source, destination, ...rest } = binding;
    const destinationKind = isQueue(destination) ? "queue" : "exchange";
    return withTimeout(node, () =>
      requester
        .caller()
        .changeBinding({ ...rest, kind, source: source.name, destinationKind, destination: destination.name }),
    );
  };

  for (const url of [...LISTS, ...PAIRS]) {
    api.get(url, open, async ({ requester }, reply) => sendList(reply, await bindingsIn(requester), () => rowOf));
  }
  for (const url of PAIRS) {
    api.post(url, open, async ({ requester, body }, reply) => {
      const { routing_key: routingKey, arguments: table } = parse(bindingShape, body);
      const binding = { ...endsIn(requester), routingKey, arguments: table } as Binding;
      await change(requester, "bind", binding);
      const location = `${percentEncode(binding.destination.name)}/${encodeURIComponent(keyOf(binding))}`;
      return reply.code(201).header("location", location).send();
    });
    api.get(`${url}/:key`, open, async ({ requester }, reply) => sendRow(reply, rowOf(await bindingIn(requester))));
    api.delete(`${url}/:key`, open, async ({ requester }, reply) => {
      await change(requester, "unbind", await bindingIn(requester));
      return reply.code(204).send();
    });
  }
}

/** The source and the destination, as far as the path names them. */
function endsIn(requester: Requester): Partial<Pick<Binding, "source" | "destination">> {
  const exchange = (end: string): Binding["source"] | undefined =>
    requester.has(end) ? requireExchange(requester.vhost(), requester.exchangeName(end)) : undefined;
  const source = exchange("source");
  const queue = requester.has("queue") ? requireQueue(requester.vhost(), requester.param("queue")) : undefined;
  return { source, destination: queue ?? exchange("destination") };
}

async function bindingsIn(requester: Requester): Promise<Iterable<Binding>> {
  const { source, destination } = endsIn(requester);
  if (destination) {
    const vhost = requester.vhost();
    const implicit = isQueue(destination) ? [implicitBinding(vhost, destination)] : [];
    const all = flatMapLazily([implicit, vhost.bindings.to(destination)], (part) => part);
    return source ? filterInSlices(all, (binding) => binding.source === source) : all;
  }
  if (source && source.name !== DEFAULT_EXCHANGE) return requester.vhost().bindings.from(source) ?? [];
  return flatMapLazily(requester.vhosts(), function* (vhost) {
    for (const queue of vhost.queues.values()) yield implicitBinding(vhost, queue);
    if (!source) yield* vhost.bindings;
  });
}

async function bindingIn(requester: Requester): Promise<Binding> {
  const key = requester.param("key");
  const [binding] = await filterInSlices(await bindingsIn(requester), (other) => keyOf(other) === key);
  return found(binding, `binding with the properties_key '${key}'`);
}

function implicitBinding(vhost: Vhost, queue: QueueRecord): Binding {
  const source = requireExchange(vhost, DEFAULT_EXCHANGE);
  return { source, destination: queue, routingKey: queue.name, arguments: NO_ARGUMENTS };
}

function rowOf(binding: Binding): object {
  return { properties_key: keyOf(binding), ...bindingJson(binding) };
}

/** A binding's `properties_key`, which tells it from the others between the same source and destination. */
function keyOf({ routingKey, arguments: table }: Binding): string {
  if (table.size === 0) return percentEncode(routingKey) || "~";
  return `${percentEncode(routingKey)}~${digestOfArguments(table)}`;
}

function percentEncode(text: string): string {
  return text.replace(/[^\w.-]+/g, (run) => Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "%$&"));
}
