// From the catalog's records to RabbitMQ's JSON.
import { type JsonTable, tableToJson } from "../../amqp/field-json.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import {
  type Binding,
  type BindingDestination,
  type ExchangeRecord,
  type GlobalParameter,
  IMPORTED_HASH,
  isQueue,
  type Policy,
  type QueueType,
  type UserRecord,
  type VhostRecord,
} from "../../catalog/records.ts";
import type { Vhost } from "../../catalog/topology.ts";
import { flatMapLazily, mapLazily } from "../../primitives/slices.ts";
import type { Broker } from "../broker.ts";
import { withoutPasswords } from "../shovels/parameters.ts";
import { OPERATOR_POLICY, SHOVEL_COMPONENT, VHOST_LIMITS_COMPONENT } from "./declarations.ts";
import { isPortable } from "./sections.ts";
import { HASH_PREFIX } from "./shapes.ts";

interface UserJson {
  readonly name: string;
  readonly password_hash: string;
  readonly hashing_algorithm: string;
  readonly tags: readonly string[];
  readonly limits: UserRecord["limits"];
}

interface VhostMetadata {
  readonly description: string;
  readonly tags: readonly string[];
  readonly default_queue_type: QueueType;
}

interface VhostJson extends VhostMetadata {
  readonly name: string;
  readonly protected_from_deletion: boolean;
  readonly metadata: VhostMetadata & { readonly protected_from_deletion?: boolean };
}

interface PolicyJson extends Omit<Policy, "isOperator" | "applyTo"> {
  readonly "apply-to": Policy["applyTo"];
}

interface ParameterJson {
  readonly vhost: string;
  readonly component: string;
  readonly name: string;
  readonly value: object;
}

interface DestinationJson {
  readonly vhost: string;
  readonly name: string;
  readonly durable: boolean;
  readonly auto_delete: boolean;
  readonly arguments: JsonTable;
}

interface BindingJson {
  readonly vhost: string;
  readonly source: string;
  readonly destination: string;
  readonly destination_type: "queue" | "exchange";
  readonly routing_key: string;
  readonly arguments: JsonTable;
}

/**
 * The rows of each list, which are made as they are asked for. They are of the objects that existed at the call, and
 * of the bindings between those, so that they can be imported whatever changes meanwhile.
 */
export type Export = Record<string, Iterable<object>>;

export function exportCluster({ catalog, settings }: Broker): Export {
  const vhosts = [...catalog.vhosts()];
  return {
    users: mapLazily([...catalog.users()], userJson),
    vhosts: vhosts.map(({ record }) => vhostJson(record, settings.default_queue_type)),
    permissions: vhosts.flatMap(({ permissions }) => [...permissions.values()]),
    topic_permissions: vhosts.flatMap(({ topicPermissions }) => [...topicPermissions.values()]),
    global_parameters: globalParametersOf(catalog),
    ...contentsOf(vhosts),
  };
}

/** Without the vhost's name, so that it can be imported into any. */
export function exportVhost(vhost: Vhost): Export {
  const sections = Object.entries(contentsOf([vhost]));
  return Object.fromEntries(sections.map(([name, rows]) => [name, mapLazily(rows, ({ vhost: _, ...rest }) => rest)]));
}

export function userJson({ name, passwordHash, hashAlgorithm = "sha256", tags, limits = {} }: UserRecord): UserJson {
  return { name, password_hash: passwordHash, hashing_algorithm: HASH_PREFIX + hashAlgorithm, tags, limits };
}

export function vhostJson(
  { name, description = "", tags = [], defaultQueueType, isProtected }: VhostRecord,
  nodeType: QueueType,
): VhostJson {
  const metadata = { description, tags, default_queue_type: defaultQueueType ?? nodeType };
  const protection = { protected_from_deletion: isProtected ?? false };
  return { name, ...metadata, ...protection, metadata: { ...metadata, ...(isProtected && protection) } };
}

export function policyJson({ vhost, name, pattern, applyTo, priority, definition }: Policy): PolicyJson {
  return { vhost, name, pattern, "apply-to": applyTo, priority, definition };
}

export function parametersOf({
  name: vhost,
  record: { limits = {} },
  operatorPolicies,
  shovels,
}: Vhost): ParameterJson[] {
  const row = (component: string, name: string, value: object): ParameterJson => ({ vhost, component, name, value });
  return [
    ...[...operatorPolicies.values()]
      .map(policyJson)
      .map(({ vhost: _, name, ...value }) => row(OPERATOR_POLICY, name, value)),
    ...(Object.keys(limits).length > 0 ? [row(VHOST_LIMITS_COMPONENT, "limits", limits)] : []),
    ...[...shovels.values()].map(({ name, value }) => row(SHOVEL_COMPONENT, name, withoutPasswords(value))),
  ];
}

export function globalParametersOf({ parameters }: Catalog): GlobalParameter[] {
  return [...parameters.values()].filter(({ name }) => name !== IMPORTED_HASH);
}

export function exchangeJson(exchange: ExchangeRecord): DestinationJson & Pick<ExchangeRecord, "type" | "internal"> {
  return { ...destinationJson(exchange), type: exchange.type, internal: exchange.internal };
}

export function bindingJson({ source, destination, routingKey, arguments: table }: Binding): BindingJson {
  return {
    vhost: source.vhost,
    source: source.name,
    destination: destination.name,
    destination_type: isQueue(destination) ? "queue" : "exchange",
    routing_key: routingKey,
    arguments: tableToJson(table),
  };
}

export function destinationJson({
  vhost,
  name,
  durable,
  autoDelete,
  arguments: table,
}: BindingDestination): DestinationJson {
  return { vhost, name, durable, auto_delete: autoDelete, arguments: tableToJson(table) };
}

function contentsOf(vhosts: readonly Vhost[]): Record<string, Iterable<{ vhost: string }>> {
  const queues = vhosts.flatMap((vhost) => [...vhost.queues.values()]);
  const exchanges = vhosts.flatMap((vhost) => [...vhost.exchanges.values()]);
  const ends = new Set<BindingDestination>([...queues, ...exchanges]);
  const isKept = (end: BindingDestination): boolean =>
    ends.has(end) && (!isQueue(end) || (end.owner === undefined && isPortable(end.name)));
  return {
    parameters: vhosts.flatMap(parametersOf),
    policies: vhosts.flatMap(({ policies }) => [...policies.values()].map(policyJson)),
    queues: flatMapLazily(queues, (queue) => (isKept(queue) ? [destinationJson(queue)] : [])),
    exchanges: flatMapLazily(exchanges, (exchange) => (isPortable(exchange.name) ? [exchangeJson(exchange)] : [])),
    bindings: flatMapLazily(
      flatMapLazily(vhosts, ({ bindings }) => bindings),
      (binding) => (isKept(binding.source) && isKept(binding.destination) ? [bindingJson(binding)] : []),
    ),
  };
}
