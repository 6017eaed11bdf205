import fc from "fast-check";
import { expect, test } from "vitest";
import { asInteger, asText } from "../../src/amqp/field-table.ts";
import { Catalog } from "../../src/catalog/catalog.ts";
import { bindQueue, catalogWith, declareExchange, declareQueue, putPolicy, reached, replyTo } from "./fixtures.ts";

const QUORUM = { "x-queue-type": "quorum" };
const OPERATOR = { isOperator: true };

test.each([
  ["x-max-length", 3, { "x-max-length": 3 }, { "max-length": 5 }, { "max-length": 4 }],
  ["x-max-length", 4, { "x-max-length": 9 }, { "max-length": 5 }, { "max-length": 4 }],
  ["x-message-ttl", 2 ** 37, {}, { "message-ttl": 2 ** 37 }, { expires: 1 }],
  ["x-dead-letter-exchange", "", { "x-dead-letter-exchange": "" }, { "dead-letter-exchange": "b" }],
  ["x-overflow", "drop-head", { "x-overflow": "drop-head" }, { overflow: "reject-publish" }],
  ["x-overflow", "reject-publish", { ...QUORUM, "x-overflow": "drop-head" }, { overflow: "reject-publish" }],
  ["x-overflow", "drop-head", {}, { overflow: "reject-publish" }, { overflow: "drop-head" }],
  ["x-delivery-limit", 5, { ...QUORUM, "x-delivery-limit": -1 }, { "delivery-limit": 5 }],
  ["x-max-length", undefined, {}, { "max-length": 1, "delivery-limit": 5 }],
])("%s comes to %j from %j and %j", (name, expected, own, policy, operatorPolicy?) => {
  const catalog = catalogWith(declareQueue("q", own), putPolicy("p", "", policy));
  if (operatorPolicy) catalog.apply(putPolicy("p", "", operatorPolicy, OPERATOR));
  const field = catalog.argumentsOf(catalog.queueById(1)).get(name);
  expect(asInteger(field) ?? asText(field)).toBe(expected);
});

test.each([
  [{ "ha-mode": "all" }, {}, "'ha-mode' is for mirrored queues"],
  [{ "max-lenght": 1 }, {}, "'max-lenght' is not a recognised setting"],
  [{ "dead-letter-exchange": "x" }, OPERATOR, "'dead-letter-exchange' is not a recognised setting"],
  [{ "max-length": "5" }, {}, "'max-length' must be a whole number"],
  [{}, {}, "its definition is empty"],
  [{ expires: 1 }, { applyTo: "streams" }, "apply-to must be one of"],
  [{ expires: 1 }, { pattern: "(a)\\1" }, "a back reference"],
])("%j with %j is refused", (definition, overrides, reason) => {
  expect(replyTo(catalogWith(), putPolicy("p", "", definition, overrides))).toMatch(reason);
});

test("after any changes, the matching policy of the highest priority wins, in a restored catalog too", () => {
  const anyChange = fc.record({
    kind: fc.constantFrom("put-policy", "put-policy", "delete-policy"),
    name: fc.constantFrom("p", "q", "r"),
    pattern: fc.constantFrom("^a", "b$", "."),
    priority: fc.integer({ min: -1, max: 1 }),
    applyTo: fc.constantFrom("all", "classic_queues", "quorum_queues"),
  });
  fc.assert(
    fc.property(fc.array(fc.tuple(anyChange, fc.constantFrom(1, 2)), { size: "medium" }), (steps) => {
      const catalog = catalogWith(declareQueue("ab"), declareQueue("b"));
      for (const [change, id] of steps) {
        catalog.apply(putPolicy("", "", { expires: 1 }, change));
        const [winner] = [...catalog.vhost("/").policies.values()]
          .filter(({ pattern, applyTo }) => applyTo !== "quorum_queues" && catalog.queueById(id).name.match(pattern))
          .sort((a, b) => b.priority - a.priority || a.name.localeCompare(b.name));
        for (const replica of [catalog, Catalog.restore(catalog.snapshot())]) {
          expect(replica.policiesOf(replica.queueById(id)).policy).toBe(winner?.name);
        }
      }
    }),
    { numRuns: 30 },
  );
});

// As RabbitMQ 4.2.5 applies them.
test.each([
  ["queue-version", 2, "classic quorum"],
  ["queue-leader-locator", "balanced", "classic quorum"],
  ["alternate-exchange", "x", "classic quorum"],
  ["consumer-timeout", 1, "classic quorum"],
  ["overflow", "reject-publish-dlx", "classic quorum"],
  ["queue-mode", "lazy", "classic"],
  ["queue-master-locator", "min-masters", "classic"],
  ["delivery-limit", -2, "quorum"],
  ["dead-letter-strategy", "at-least-once", "quorum"],
  ["max-in-memory-length", 1, "quorum"],
  ["max-in-memory-bytes", 1, "quorum"],
  ["target-group-size", 3, "quorum"],
])("a policy with %s = %j applies to: %s", (key, value, types) => {
  const policy = putPolicy("p", "", { [key]: value, "dead-letter-exchange": "x" });
  const catalog = catalogWith(declareQueue("classic"), declareQueue("quorum", QUORUM), policy);
  const served = [...catalog.queues()].filter((queue) => catalog.argumentsOf(queue).has("x-dead-letter-exchange"));
  expect(served.map(({ name }) => name).join(" ")).toBe(types);
});

test("a policy gives an exchange its alternate, unless it has its own", () => {
  const catalog = catalogWith(
    declareQueue("q"),
    bindQueue("amq.fanout", "q"),
    declareExchange("plain", "direct"),
    declareExchange("own", "direct", { "alternate-exchange": "absent" }),
  );
  const outcome = catalog.apply(putPolicy("p", "", { "alternate-exchange": "amq.fanout" }, { applyTo: "exchanges" }));
  expect(outcome.havePoliciesChanged).toBe(true);
  expect(["plain", "own"].map((name) => reached(catalog, name, ["k"]))).toEqual([["q"], []]);
});

test("a pattern that would backtrack for ever is applied to 10,000 long names", () => {
  const catalog = catalogWith();
  for (let i = 0; i < 10_000; i++) catalog.apply(declareQueue(`${"a".repeat(250)}${i}`));
  catalog.apply(putPolicy("p", "^(?!amq\\.)(a+)+\\d$", { "max-length": 1 }));
  expect([...catalog.queues()].filter((queue) => catalog.argumentsOf(queue).has("x-max-length"))).toHaveLength(10);
});
