import type { FieldTable } from "../../../amqp/field-table.ts";
import { type AmqpValue, mapValue, stringValue } from "../../../amqp10/types/value.ts";
import type { BindingRequest } from "../../../broker/access/caller.ts";
import { digestOfArguments } from "../../../catalog/bindings/digest.ts";
import { filterInSlices, mapInSlices } from "../../../primitives/slices.ts";
import { checkExchangeName } from "./exchanges.ts";
import type { ManagementHost } from "./host.ts";
import { argumentsValue, BodyFields, checkNoLineBreaks, percentDecode } from "./input.ts";
import { type ManagementResponse, NO_CONTENT } from "./messages.ts";
import { badRequest } from "./status.ts";

/** All that tells a binding from others, but for its arguments. */
type BindingEnds = Omit<BindingRequest, "kind" | "arguments">;

const LOCATION = /^src=([^;]*);dst([qe])=([^;]*);key=([^;]*);args=([^;]*)$/;

export async function postBinding(host: ManagementHost, body: AmqpValue): Promise<ManagementResponse> {
  const keys = ["source", "destination_queue", "destination_exchange", "binding_key", "arguments"] as const;
  const fields = new BodyFields(body, keys);
  const ends = endsOf(fields.text.bind(fields), "source", "destination_queue", "destination_exchange", "binding_key");
  await change(host, { ...ends, kind: "bind", arguments: fields.table("arguments") });
  return NO_CONTENT;
}

export async function getBindings(host: ManagementHost, query: URLSearchParams): Promise<ManagementResponse> {
  const ends = endsOf((key) => query.get(key) ?? undefined, "src", "dstq", "dste", "key");
  const value = await mapInSlices(await argumentsBetween(host, ends), (table) => describe(ends, table));
  return { status: 200, body: { type: "list", value } };
}

/** `location` is what follows `/bindings/`. It ends in `args=` for a binding without arguments. */
export async function deleteBinding(host: ManagementHost, location: string): Promise<ManagementResponse> {
  const [, source, kind, destination = "", key = "", digest] = LOCATION.exec(location)?.map(percentDecode) ?? [];
  if (source === undefined) throw badRequest(`'${location}' is not of the form src=X;dstq=Q;key=K;args=`);
  const ends: BindingEnds = {
    source,
    destination,
    destinationKind: kind === "q" ? "queue" : "exchange",
    routingKey: key,
  };
  const [table] =
    digest === ""
      ? [new Map()]
      : await filterInSlices(await argumentsBetween(host, ends), (other) => digestOfArguments(other) === digest);
  if (table) await change(host, { ...ends, kind: "unbind", arguments: table });
  return NO_CONTENT;
}

/** A body and a query have different keys for the same four things. */
function endsOf<Key extends string>(
  textAt: (key: Key) => string | undefined,
  ...keys: [source: Key, queue: Key, exchange: Key, routingKey: Key]
): BindingEnds {
  const [source, queue, exchange, routingKey = ""] = keys.map((key) => textAt(key));
  const destination = queue ?? exchange;
  if (source === undefined || destination === undefined || (queue !== undefined && exchange !== undefined)) {
    throw badRequest(`a binding needs '${keys[0]}', and either '${keys[1]}' or '${keys[2]}'`);
  }
  return { source, destination, destinationKind: queue === undefined ? "exchange" : "queue", routingKey };
}

function change({ caller }: ManagementHost, request: BindingRequest): Promise<void> {
  checkExchangeName(request.source);
  if (request.destinationKind === "exchange") checkExchangeName(request.destination);
  else checkNoLineBreaks(request.destination);
  return caller.changeBinding(request);
}

/** The arguments of each binding that has these ends. */
async function argumentsBetween({ caller: { vhost } }: ManagementHost, ends: BindingEnds): Promise<FieldTable[]> {
  const destination = (ends.destinationKind === "queue" ? vhost.queues : vhost.exchanges).get(ends.destination);
  const bindings = await filterInSlices(
    destination ? vhost.bindings.to(destination) : [],
    ({ source, routingKey }) => source.name === ends.source && routingKey === ends.routingKey,
  );
  return bindings.map((binding) => binding.arguments);
}

function describe({ source, destination, destinationKind, routingKey }: BindingEnds, table: FieldTable): AmqpValue {
  const [src, dst, key] = [source, destination, routingKey].map(encodeURIComponent);
  const digest = table.size === 0 ? "" : digestOfArguments(table);
  return mapValue("string", {
    source: stringValue(source),
    [`destination_${destinationKind}`]: stringValue(destination),
    binding_key: stringValue(routingKey),
    arguments: argumentsValue(table),
    location: stringValue(`/bindings/src=${src};dst${destinationKind[0]}=${dst};key=${key};args=${digest}`),
  });
}
