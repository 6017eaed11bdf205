// The lists that definitions consist of, and the rows of each.
import { z } from "zod";
import { refusal } from "../../amqp/errors.ts";
import { DEFAULT_EXCHANGE, isReserved } from "../../catalog/names.ts";
import * as shapes from "./shapes.ts";

export const DEFINITIONS_MAX_BYTES = 64 * 1024 * 1024;
/** No name that is accepted is longer. */
const SHOWN_NAME_LENGTH = 255;

const named = { name: z.string() };
const inVhost = { vhost: z.string().optional() };
const granted = { ...inVhost, user: z.string() };
/** As in RabbitMQ, an import has the opposite default of a PUT. */
const durable = { durable: shapes.flag.default(true) };

/** In the order in which they are imported: what restricts a user or a queue comes before what lets it be used. */
export const ROW_SHAPES = {
  users: shapes.userShape.extend({ ...named, administrator: shapes.flag.optional() }),
  vhosts: shapes.vhostShape.extend(named),
  topic_permissions: shapes.topicPermissionShape.extend(granted),
  permissions: shapes.permissionShape.extend(granted),
  global_parameters: shapes.parameterShape.extend(named),
  parameters: shapes.parameterShape.extend({ ...inVhost, ...named, component: z.string() }),
  policies: shapes.policyShape.extend({ ...inVhost, ...named }),
  exchanges: shapes.exchangeShape.extend({ ...inVhost, ...named, ...durable }),
  queues: shapes.queueShape.extend({ ...inVhost, ...named, ...durable }),
  bindings: shapes.bindingShape.extend({
    ...inVhost,
    source: z.string(),
    destination: z.string(),
    destination_type: z.enum(["queue", "exchange"]),
  }),
};

export type Section = keyof typeof ROW_SHAPES;
export type SectionRow<Name extends Section> = z.output<(typeof ROW_SHAPES)[Name]>;
/** The rows are as they were given. An import checks each, so that it can name all that are wrong. */
export type Definitions = Readonly<Record<Section, readonly unknown[]>>;

export const SECTIONS = Object.keys(ROW_SHAPES) as Section[];
/** An import into one vhost leaves these out. */
export const CLUSTER_WIDE: readonly Section[] = [
  "users",
  "vhosts",
  "permissions",
  "topic_permissions",
  "global_parameters",
];

/** A list under a misspelt name is refused, or an import would leave it out without a word. */
export function readDefinitions(json: unknown = {}): Definitions {
  const refuse = (problem: string): Error => refusal(`${problem}: definitions have the lists ${SECTIONS.join(", ")}`);
  if (typeof json !== "object" || json === null || Array.isArray(json)) throw refuse("this is not an object");
  const given = new Map(Object.entries(json));
  for (const [name, value] of given) {
    const isSection = Object.hasOwn(ROW_SHAPES, name);
    if (isSection && !Array.isArray(value)) throw refuse(`'${name}' is not a list`);
    if (!isSection && Array.isArray(value) && name !== "limits") throw refuse(`'${name.slice(0, 60)}' is unknown`);
  }
  if (!SECTIONS.some((name) => given.has(name))) throw refuse("there is nothing to import");
  return definitionsOf((name) => given.get(name) ?? []);
}

export function mergeDefinitions(all: readonly Definitions[]): Definitions {
  return definitionsOf((name) => all.flatMap((one) => one[name]));
}

/** Every vhost has the standard exchanges, and a server-named queue is of use only to the client that declared it. */
export function isPortable(name: string): boolean {
  return name !== DEFAULT_EXCHANGE && !isReserved(name);
}

/** Names a row, however wrong it is. It repeats nothing but names, since the rest may hold a password. */
export function describeRow(section: Section, index: number, row: unknown): string {
  const part = (words: string, field: string): string => {
    const value = (row as Record<string, unknown> | null)?.[field];
    return typeof value === "string" ? ` ${words}'${value.slice(0, SHOWN_NAME_LENGTH)}'` : "";
  };
  const binding = part("from ", "source") + part("to ", "destination") + part("with key ", "routing_key");
  const identity = section === "bindings" ? binding : part("", "name") || part("of user ", "user");
  const noun = section.replace(/ies$/, "y").replace(/s$/, "").replace("_", " ");
  return identity ? noun + identity + part("in vhost ", "vhost") : `${section}[${index}]`;
}

function definitionsOf(rowsOf: (name: Section) => readonly unknown[]): Definitions {
  return Object.fromEntries(SECTIONS.map((name) => [name, rowsOf(name)])) as Record<Section, unknown[]>;
}
