import fc from "fast-check";
import { expect, test } from "vitest";
import { Catalog } from "../../src/catalog/catalog.ts";
import { range } from "../support/clients.ts";
import {
  anyHistory,
  bindExchange,
  bindQueue,
  catalogWith,
  declareExchange,
  declareQueue,
  deleteExchange,
  deleteQueue,
  putPolicy,
  reached,
  replyTo,
  undo,
} from "./fixtures.ts";

/** More than a page holds, and than one change sweeps. */
const KEYS = range(1, 2500).map((number) => `k.${number}`);
const keysOf = (catalog) => [...catalog.vhost("/").bindings].map(({ routingKey }) => routingKey);

test.each(["direct", "fanout", "topic", "headers"])("a %s exchange forgets a destination at once", (type) => {
  const catalog = catalogWith(declareExchange("x", type), declareQueue("gone"), declareQueue("stays"));
  catalog.apply(bindQueue("x", "stays", "k.1"));
  for (const key of KEYS) catalog.apply(bindQueue("x", "gone", key));
  catalog.apply(deleteQueue(1));
  expect(keysOf(catalog)).toEqual(["k.1"]);
  for (let i = 0; i < 3; i++) expect(reached(catalog, "x", ["k.1"])).toEqual(["stays"]);
});

test("a binding that is made again survives the sweeping of the one before it", () => {
  const inner = [declareExchange("inner", "fanout"), bindQueue("inner", "q")];
  const catalog = catalogWith(declareQueue("q"), bindQueue("amq.topic", "q", "other"), ...inner);
  for (const key of KEYS) catalog.apply(bindExchange("amq.topic", "inner", key));
  catalog.apply(deleteExchange("inner"));
  const again = bindExchange("amq.topic", "inner", "k.1");
  catalog.apply({ kind: "batch", commands: [...inner, again] });
  expect(["k.1", "k.2"].map((key) => reached(catalog, "amq.topic", [key]))).toEqual([["q"], []]);
  catalog.apply(undo(again));
  expect(reached(catalog, "amq.topic", ["k.1"])).toEqual([]);
});

test("a snapshot shows each change since the last, and a restored catalog writes the same", () => {
  const nodes = ["n1", "n2"].map((member) => ({ kind: "put-node", node: { member, name: member } }));
  const catalog = catalogWith(...nodes, declareQueue("q", { "x-queue-type": "quorum" }));
  for (const key of KEYS) catalog.apply(bindQueue("amq.topic", "q", key));
  const replica = Catalog.restore(catalog.snapshot());
  for (const command of [
    undo(bindQueue("amq.topic", "q", "k.7")),
    bindQueue("amq.topic", "q", "last", { b: 1, a: 2 }),
    { kind: "move-queue", id: 1, change: "grow", member: "n2" },
    { kind: "queue-moved", id: 1, moves: 1 },
  ]) {
    for (const each of [catalog, replica]) expect(replyTo(each, command)).toBe("ok");
    const restored = Catalog.restore(catalog.snapshot());
    expect(restored.queueById(1)).toEqual(catalog.queueById(1));
    expect(keysOf(restored)).toEqual(keysOf(catalog));
    expect([replica, restored].map((each) => each.snapshot().equals(catalog.snapshot()))).toEqual([true, true]);
  }
});

test("a draft judges declarations as its catalog would, and leaves it as it is", () => {
  const others = fc.oneof(
    fc.nat(3).map((limit) => ({ kind: "update-vhost", name: "/", limits: { "max-queues": limit } })),
    fc.constantFrom("p", "q").chain((name) => fc.nat(1).map((limit) => putPolicy(name, "", { "max-length": limit }))),
  );
  const isDeclaration = ({ kind }) => /^(declare|bind|put|update)/.test(kind);
  fc.assert(
    fc.property(anyHistory, fc.array(others), fc.nat(), (history, extra, cut) => {
      const split = cut % (history.length + 1);
      const catalog = catalogWith(...extra.slice(0, 2));
      for (const command of history.slice(0, split)) catalog.apply(command);
      const before = catalog.snapshot();
      const [draft, copy] = [catalog.draft(), Catalog.restore(before)];
      for (const command of [...extra.slice(2), ...history.slice(split)].filter(isDeclaration)) {
        expect(draft.apply(command)).toEqual(copy.apply(command));
      }
      expect(catalog.snapshot().toString()).toBe(before.toString());
    }),
    { numRuns: 50 },
  );
});
