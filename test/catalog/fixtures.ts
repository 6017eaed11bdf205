import fc from "fast-check";
import { expect } from "vitest";
import { booleanField, textField } from "../../src/amqp/field-table.ts";
import { Catalog } from "../../src/catalog/catalog.ts";
import { route } from "../../src/catalog/routing/route.ts";

function fieldOf(value) {
  if (value === null) return { type: "void" };
  if (typeof value === "string") return textField(value);
  if (typeof value === "boolean") return booleanField(value);
  if (typeof value === "number") return { type: "signedint", value };
  if (typeof value === "bigint") return { type: "long", value };
  return value;
}

export const tableOf = (values) => new Map(Object.entries(values).map(([name, value]) => [name, fieldOf(value)]));

export const declareQueue = (name, values = {}, overrides = {}) => ({
  kind: "declare-queue",
  vhost: "/",
  name,
  serverNamed: false,
  durable: true,
  autoDelete: false,
  arguments: tableOf(values),
  defaultType: "classic",
  members: ["n1"],
  boot: 1,
  ...overrides,
});

export const declareExchange = (name, type, values = {}, overrides = {}) => ({
  kind: "declare-exchange",
  vhost: "/",
  name,
  type,
  durable: true,
  autoDelete: false,
  internal: false,
  arguments: tableOf(values),
  ...overrides,
});

export const deleteQueue = (id) => ({ kind: "delete-queue", id });

export const deleteExchange = (name, ifUnused = false) => ({ kind: "delete-exchange", vhost: "/", name, ifUnused });

export const bindQueue = (source, destination, routingKey = "", values = {}) => ({
  kind: "bind",
  vhost: "/",
  source,
  destinationKind: "queue",
  destination,
  routingKey,
  arguments: tableOf(values),
});

export const bindExchange = (...parts) => ({ ...bindQueue(...parts), destinationKind: "exchange" });

export const undo = (bind) => ({ ...bind, kind: "unbind" });

/** A catalog with the vhost `/`, to which these commands were applied without a refusal. */
export function catalogWith(...commands) {
  const catalog = new Catalog();
  for (const command of [{ kind: "add-vhost", name: "/" }, ...commands]) {
    expect(catalog.apply(command).refusal).toBeUndefined();
  }
  return catalog;
}

export const replyTo = (catalog, command) => catalog.apply(command).refusal?.replyText ?? "ok";

export const exchangeNames = (catalog) =>
  [...catalog.vhost("/").exchanges.keys()].filter((name) => name !== "" && !name.startsWith("amq."));

/** The sorted names of the queues that a message reaches. */
export function reached(catalog, exchange, keys, headers?) {
  const vhost = catalog.vhost("/");
  const { queues } = route(vhost, vhost.exchanges.get(exchange), keys, { headers: () => tableOf(headers ?? {}) });
  return queues.map(({ name }) => name).sort();
}

// So few names and words that commands keep running into one another. One name is both an exchange's and a queue's.
export const EXCHANGES = ["x", "y", "z", "__proto__"];
export const QUEUES = ["a", "b", "__proto__"];

const exchange = fc.constantFrom(...EXCHANGES);
const queue = fc.constantFrom(...QUEUES);
const rarely = fc.constantFrom(false, false, false, true);
const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });

export const anyKey = fc
  .array(fc.constantFrom("a", "b", "", "*", "#"), { maxLength: 3 })
  .map((words) => words.join("."));

export const anyHeaders = some({ p: fc.constantFrom(1, 2, null), "x-q": fc.constantFrom("v", "w") });

const bindingArguments = fc
  .tuple(anyHeaders, some({ "x-match": fc.constantFrom("all", "any", "all-with-x", "any-with-x") }))
  .map(([conditions, mode]) => ({ ...conditions, ...mode }));

export const anyBind = fc.oneof(
  { arbitrary: fc.tuple(exchange, queue, anyKey, bindingArguments).map((parts) => bindQueue(...parts)), weight: 2 },
  fc.tuple(exchange, exchange, anyKey, bindingArguments).map((parts) => bindExchange(...parts)),
);

const anyDeclareExchange = fc
  .tuple(
    exchange,
    fc.constantFrom("direct", "fanout", "topic", "headers"),
    some({ "alternate-exchange": exchange }),
    rarely,
    rarely,
  )
  .map(([name, type, values, autoDelete, transient]) =>
    declareExchange(name, type, values, { autoDelete, durable: !transient }),
  );

const anyDeclareQueue = fc
  .tuple(queue, rarely, rarely)
  .map(([name, transient, exclusive]) =>
    declareQueue(name, {}, { durable: !transient, ...(exclusive && { owner: "c1" }) }),
  );

const shovel = { vhost: fc.constant("/"), name: queue };
const anyRun = fc.integer({ min: 1, max: 20 });
const shovelCommand = (kind, fields, requiredKeys = []) =>
  fc.record(
    { kind: fc.constant(kind), ...shovel, ...fields },
    { requiredKeys: ["kind", "vhost", "name", ...requiredKeys], noNullPrototype: true },
  );

export const anyShovelCommand = fc.oneof(
  shovelCommand("put-shovel", { value: some({ "src-queue": queue }) }, ["value"]),
  shovelCommand("start-shovel", { member: fc.constantFrom("n1", "n2"), run: anyRun }),
  shovelCommand("delete-shovel", { run: anyRun }),
);

/** Commands in any order, with binds and unbinds drawn from one small pool so that they meet. */
export const anyHistory = fc.array(anyBind, { minLength: 1, maxLength: 12 }).chain((binds) =>
  fc.array(
    fc.oneof(
      { arbitrary: anyDeclareExchange, weight: 8 },
      { arbitrary: anyDeclareQueue, weight: 6 },
      { arbitrary: fc.constantFrom(...binds), weight: 16 },
      { arbitrary: fc.constantFrom(...binds).map(undo), weight: 4 },
      fc.tuple(exchange, fc.boolean()).map((parts) => deleteExchange(...parts)),
      fc.integer({ min: 1, max: 5 }).map(deleteQueue),
      rarely.map((alone) => ({ kind: "node-started", member: "n1", boot: 2, alone })),
    ),
    { maxLength: 60, size: "max" },
  ),
);

export const putPolicy = (name, pattern, definition, overrides = {}) => ({
  kind: "put-policy",
  vhost: "/",
  name,
  isOperator: false,
  pattern,
  applyTo: "all",
  priority: 0,
  definition,
  ...overrides,
});
