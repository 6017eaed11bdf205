import { z } from "zod";
import { refusal } from "../../amqp/errors.ts";
import type { Declaration, DeclareQueue } from "../../catalog/commands.ts";
import { limitOf } from "../../catalog/limits.ts";
import { DEFAULT_EXCHANGE, isReserved } from "../../catalog/names.ts";
import { placementOf } from "../../catalog/queue-arguments.ts";
import type { Broker } from "../broker.ts";
import { declareParameter, declarePolicy, declareUser, declareVhost } from "./declarations.ts";
import { conform } from "./json.ts";
import { withOriginalArguments } from "./original-arguments.ts";
import * as shapes from "./shapes.ts";

export const DEFINITIONS_MAX_BYTES = 64 * 1024 * 1024;
/** The hash of what was last imported at a start. */
export const IMPORTED_HASH = "imported_definition_hash_value";
/** These say something of the cluster that they came from. */
const UNPORTABLE_PARAMETERS = ["internal_cluster_id", IMPORTED_HASH];

const named = { name: z.string() };
const inVhost = { vhost: z.string().optional() };
const granted = { ...inVhost, user: z.string() };

const SECTIONS = {
  users: shapes.userShape.extend(named),
  vhosts: shapes.vhostShape.extend(named),
  permissions: shapes.permissionShape.extend(granted),
  topic_permissions: shapes.topicPermissionShape.extend(granted),
  global_parameters: shapes.parameterShape.extend(named),
  parameters: shapes.parameterShape.extend({ ...inVhost, ...named, component: z.string() }),
  policies: shapes.policyShape.extend({ ...inVhost, ...named }),
  exchanges: shapes.exchangeShape.extend({ ...inVhost, ...named }),
  queues: shapes.queueShape.extend({ ...inVhost, ...named }),
  bindings: shapes.bindingShape.extend({
    ...inVhost,
    source: z.string(),
    destination: z.string(),
    destination_type: z.enum(["queue", "exchange"]),
  }),
};

type Section = keyof typeof SECTIONS;
export type Definitions = { readonly [Name in Section]: z.output<(typeof SECTIONS)[Name]>[] };

const SECTION_NAMES = Object.keys(SECTIONS) as Section[];
const CLUSTER_WIDE = { users: [], vhosts: [], permissions: [], topic_permissions: [], global_parameters: [] };
const definitionsShape = z.object(
  Object.fromEntries(SECTION_NAMES.map((name) => [name, z.array(SECTIONS[name]).default([])])),
) as unknown as z.ZodType<Definitions>;

/** A list under a misspelt name is refused, or an import would leave it out without a word. */
export function readDefinitions(json: unknown = {}): Definitions {
  const definitions = conform(definitionsShape, json, "the definitions");
  const lists = Object.entries(json as object).flatMap(([name, value]) => (Array.isArray(value) ? name : []));
  const unknown = lists.find((name) => !Object.hasOwn(SECTIONS, name) && name !== "limits");
  if (unknown === undefined && lists.length > 0) return definitions;
  const problem = unknown === undefined ? "there is nothing to import" : `'${unknown.slice(0, 60)}' is unknown`;
  throw refusal(`${problem}: definitions have the lists ${SECTION_NAMES.join(", ")}`);
}

export function mergeDefinitions(all: readonly Definitions[]): Definitions {
  const merged = SECTION_NAMES.map((name) => [name, all.flatMap((one): unknown[] => one[name])]);
  return Object.fromEntries(merged);
}

/** The commands of one batch. With `into`, all that belongs in a vhost goes to that one, and the rest is left out. */
export function declarationsOf(broker: Broker, given: Definitions, into?: string): Declaration[] {
  const all = into === undefined ? given : { ...given, ...CLUSTER_WIDE };
  const homeOf = ({ vhost }: { vhost?: string }): string => {
    const home = into ?? vhost;
    if (home === undefined) throw refusal("something here names no vhost: import one vhost's definitions into a vhost");
    return home;
  };
  const vhosts = all.vhosts.flatMap((fields) => declareVhost(fields.name, fields));
  const declareQueue = queueDeclarer(broker, vhosts);
  const commands = [
    ...all.users.map((fields) => declareUser(broker, fields.name, fields)),
    ...vhosts,
    ...all.permissions.map((of): Declaration => ({ kind: "put-permission", ...of, vhost: homeOf(of) })),
    ...all.topic_permissions.map((of): Declaration => ({ kind: "put-topic-permission", ...of, vhost: homeOf(of) })),
    ...all.global_parameters
      .filter(({ name }) => !UNPORTABLE_PARAMETERS.includes(name))
      .map(({ name, value }): Declaration => ({ kind: "put-parameter", name, value })),
    ...all.parameters.map((of) => declareParameter(homeOf(of), of.component, of.name, of.value)),
    ...all.policies.map((of) => declarePolicy({ vhost: homeOf(of), name: of.name, isOperator: false }, of)),
    ...all.exchanges
      .filter(({ name }) => isPortable(name))
      .map(
        (of): Declaration => ({
          kind: "declare-exchange",
          vhost: homeOf(of),
          name: of.name,
          ...shapes.exchangeTraits(of),
        }),
      ),
    ...all.queues.filter(({ name }) => !isReserved(name)).map((of) => declareQueue(homeOf(of), of)),
    ...all.bindings
      .filter(
        (of) => of.source !== DEFAULT_EXCHANGE && !(of.destination_type === "queue" && isReserved(of.destination)),
      )
      .map(
        (of): Declaration => ({
          kind: "bind",
          vhost: homeOf(of),
          source: of.source,
          destinationKind: of.destination_type,
          destination: of.destination,
          routingKey: of.routing_key,
          arguments: of.arguments,
        }),
      ),
  ];
  return withOriginalArguments(broker.catalog, withExceededLimitsLast(commands));
}

/** A vhost keeps its queues when `max-queues` is lowered, so its export may have more than that allows. */
function withExceededLimitsLast(commands: readonly Declaration[]): Declaration[] {
  const queueCounts = new Map<string, number>();
  for (const of of commands) {
    if (of.kind === "declare-queue") queueCounts.set(of.vhost, (queueCounts.get(of.vhost) ?? 0) + 1);
  }
  const isExceeded = (of: Declaration): boolean =>
    of.kind === "update-vhost" && limitOf(of, "max-queues") < (queueCounts.get(of.name) ?? 0);
  return [...commands.filter((of) => !isExceeded(of)), ...commands.filter(isExceeded)];
}

/** Every vhost has the standard exchanges, and a queue that the broker named belongs to a client of its day. */
export function isPortable(name: string): boolean {
  return name !== DEFAULT_EXCHANGE && !isReserved(name);
}

function queueDeclarer(
  { catalog, placer, groups, options: { settings } }: Broker,
  vhosts: readonly Declaration[],
): (vhost: string, fields: Definitions["queues"][number]) => DeclareQueue {
  const newTypes = new Map(
    vhosts.flatMap((of) => (of.kind === "update-vhost" ? [[of.name, of.defaultQueueType]] : [])),
  );
  return (vhost, fields) => {
    const defaultType =
      newTypes.get(vhost) ?? catalog.vhost(vhost)?.record.defaultQueueType ?? settings.default_queue_type;
    const traits = { ...shapes.queueTraits(fields), defaultType };
    const members = placer.place(placementOf(traits, settings));
    const { boot } = groups.identity;
    return { kind: "declare-queue", vhost, name: fields.name, serverNamed: false, ...traits, members, boot };
  };
}
