import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { route } from "../../src/catalog/routing/route.ts";
import { cases } from "../support/effort.ts";
import {
  anyHeaders,
  anyHistory,
  anyKey,
  bindExchange,
  bindQueue,
  catalogWith,
  declareExchange,
  declareQueue,
  deleteQueue,
  exchangeNames,
  reached,
  tableOf,
  undo,
} from "./fixtures.ts";
import { NaiveBroker, topicMatches } from "./naive-broker.ts";

test("after any history, messages go where a naive broker sends them", () => {
  const messages = fc.array(fc.tuple(fc.array(anyKey, { minLength: 1, maxLength: 3 }), anyHeaders), { minLength: 4 });
  fc.assert(
    fc.property(anyHistory, messages, (history, probes) => {
      const [catalog, naive] = [catalogWith(), new NaiveBroker()];
      for (const command of history) {
        if (catalog.apply(command).refusal === undefined) naive.apply(command);
      }
      expect(exchangeNames(catalog)).toEqual(naive.exchanges.map(({ name }) => name));
      expect(catalog.vhost("/").bindings.size).toBe(naive.bindings.length);
      for (const exchange of exchangeNames(catalog)) {
        for (const [keys, headers] of probes) {
          expect(reached(catalog, exchange, keys, headers)).toEqual(naive.reached(exchange, keys, tableOf(headers)));
        }
      }
    }),
    { numRuns: cases(400) },
  );
});

test("topic patterns match as backtracking does, also after others were unbound", () => {
  const words = (...choices) => fc.array(fc.constantFrom(...choices), { maxLength: 6 }).map((drawn) => drawn.join("."));
  const patterns = fc.uniqueArray(words("a", "b", "", "*", "#", "#", "a*"), { maxLength: 20, size: "max" });
  fc.assert(
    fc.property(patterns, fc.array(words("a", "a", "b", "", "#", "*")), (all, keys) => {
      const binds = all.map((pattern) => bindQueue("amq.topic", `q${pattern}`, pattern));
      const unbinds = binds.slice(0, all.length / 3).map(undo);
      const catalog = catalogWith(...all.map((pattern) => declareQueue(`q${pattern}`)), ...binds, ...unbinds);
      for (const key of keys) {
        const matching = all.slice(unbinds.length).filter((pattern) => topicMatches(pattern, key));
        expect(reached(catalog, "amq.topic", [key])).toEqual(matching.map((pattern) => `q${pattern}`).sort());
      }
    }),
    { numRuns: cases(300) },
  );
});

test("a pattern that would take backtracking forever is matched", () => {
  const catalog = catalogWith(declareQueue("q"), bindQueue("amq.topic", "q", `${"#.a.".repeat(60)}z`));
  expect(reached(catalog, "amq.topic", [`${"a.".repeat(127)}y`])).toEqual([]);
  expect(reached(catalog, "amq.topic", [`${"a.".repeat(127)}z`])).toEqual(["q"]);
});

test("the default exchange routes by queue name, but not as an alternate exchange", () => {
  const catalog = catalogWith(
    declareQueue("a"),
    declareQueue("b"),
    declareExchange("x", "direct", { "alternate-exchange": "" }),
  );
  expect(reached(catalog, "", ["b", "constructor", "a", "b"])).toEqual(["a", "b"]);
  expect(reached(catalog, "x", ["a"])).toEqual([]);
});

test.each([
  ["integers of two widths", 7, 7n, true],
  ["an integer and its digits", 7, "7", false],
  ["an integer and a double", 7, { type: "double", value: 7 }, false],
  ["a string and its bytes", "v", { type: "binary", value: Buffer.from("v") }, true],
  ["a void and anything", null, "v", true],
])("a headers exchange compares %s", (_, wanted, sent, isMatch) => {
  const catalog = catalogWith(declareQueue("q"), bindQueue("amq.headers", "q", "", { h: wanted }));
  expect(reached(catalog, "amq.headers", [""], { h: sent })).toEqual(isMatch ? ["q"] : []);
});

test("headers are asked for once, and only when a headers exchange is reached", () => {
  const vhost = catalogWith(
    declareQueue("q"),
    bindExchange("amq.direct", "amq.headers", "k"),
    bindExchange("amq.headers", "amq.match"),
    bindQueue("amq.match", "q", "", { h: 1 }),
  ).vhost("/");
  const headers = vi.fn(() => new Map());
  const routeOf = (key) => route(vhost, vhost.exchanges.get("amq.direct"), [key], { headers });
  expect(routeOf("other")).toEqual({ queues: [], mayVary: false });
  expect(routeOf("k")).toEqual({ queues: [], mayVary: true });
  expect(headers).toHaveBeenCalledOnce();
});

test("a chain longer than the stack is deep is routed, and deleted from its far end", () => {
  const length = 20_000;
  const catalog = catalogWith(declareQueue("q"));
  for (let i = 0; i < length; i++) {
    catalog.apply(declareExchange(`x${i}`, "fanout", {}, { autoDelete: true }));
    catalog.apply(i === 0 ? bindQueue("x0", "q") : bindExchange(`x${i}`, `x${i - 1}`));
  }
  expect(reached(catalog, `x${length - 1}`, [""])).toEqual(["q"]);
  catalog.apply(deleteQueue(1));
  expect(exchangeNames(catalog)).toEqual([]);
});

// Work in proportion to all bindings, for each command, would take this far beyond the test's timeout.
test("100,000 bindings come and go one command at a time", () => {
  const queueCount = 50_000;
  const catalog = catalogWith();
  const topicBind = (id) => bindQueue("amq.topic", `q${id}`, `device.${id}.#`);
  for (let id = 1; id <= queueCount; id++) {
    for (const command of [declareQueue(`q${id}`), topicBind(id), bindQueue("amq.direct", `q${id}`, "all")])
      catalog.apply(command);
  }
  expect(reached(catalog, "amq.topic", ["device.7.up"])).toEqual(["q7"]);
  expect(reached(catalog, "amq.direct", ["all"])).toHaveLength(queueCount);
  for (let id = 1; id <= queueCount; id++) {
    for (const command of [undo(topicBind(id)), deleteQueue(id)]) catalog.apply(command);
  }
  expect(catalog.vhost("/").bindings.size).toBe(0);
});
