import { expect, test } from "vitest";
import {
  bindExchange,
  bindQueue,
  catalogWith,
  declareExchange,
  declareQueue,
  deleteExchange,
  exchangeNames,
  reached,
  replyTo,
  undo,
} from "./fixtures.ts";

const ON_DEFAULT = "ACCESS_REFUSED - operation not permitted on the default exchange";
const inequivalent = (name, difference) =>
  `PRECONDITION_FAILED - inequivalent arg '${name}' for exchange 'x' in vhost '/': received ${difference}`;
const populated = () => catalogWith(declareExchange("x", "direct"), declareQueue("q"), bindQueue("x", "q"));

test.each([
  [ON_DEFAULT, declareExchange("\n", "direct")],
  [ON_DEFAULT, deleteExchange("")],
  [ON_DEFAULT, bindQueue("", "q")],
  [ON_DEFAULT, undo(bindQueue("", "q"))],
  [ON_DEFAULT, bindExchange("x", "")],
  ["ACCESS_REFUSED - exchange name 'amq.x' contains reserved prefix 'amq.*'", declareExchange("amq.x", "direct")],
  ["ACCESS_REFUSED - deletion of system exchange 'amq.match' in vhost '/' not allowed", deleteExchange("amq.match")],
  ["PRECONDITION_FAILED - unknown exchange type 'constructor'", declareExchange("y", "constructor")],
  [
    "PRECONDITION_FAILED - invalid type 'bool' for arg 'alternate-exchange' in exchange 'y' in vhost '/'",
    declareExchange("y", "direct", { "alternate-exchange": true }),
  ],
  ["PRECONDITION_FAILED - exchange 'x' in vhost '/' in use", deleteExchange("x", true)],
  [inequivalent("type", "'topic' but current is 'direct'"), declareExchange("x", "topic")],
  [inequivalent("durable", "'false' but current is 'true'"), declareExchange("x", "direct", {}, { durable: false })],
  [
    inequivalent("auto_delete", "'true' but current is 'false'"),
    declareExchange("x", "direct", {}, { autoDelete: true }),
  ],
  [inequivalent("internal", "'true' but current is 'false'"), declareExchange("x", "direct", {}, { internal: true })],
  [
    inequivalent("alternate-exchange", "the value 'y' of type 'longstr' but current is none"),
    declareExchange("x", "direct", { "alternate-exchange": "y" }),
  ],
  ["NOT_FOUND - no exchange 'nx' in vhost '/'", bindQueue("nx", "nq")],
  ["NOT_FOUND - no queue 'nq' in vhost '/'", bindQueue("x", "nq")],
  ["NOT_FOUND - no exchange 'q' in vhost '/'", bindExchange("x", "q")],
  [
    'PRECONDITION_FAILED - Invalid x-match field value <<"most">>; expected all, any, all-with-x, or any-with-x',
    bindQueue("amq.headers", "q", "", { "x-match": "most" }),
  ],
  [
    "PRECONDITION_FAILED - Invalid x-match field type bool (value true); expected longstr",
    bindQueue("amq.headers", "q", "", { "x-match": true }),
  ],
])("refusal %#: %s", (replyText, command) => {
  expect(replyTo(populated(), command)).toBe(replyText);
});

test.each([
  ["redeclaring a standard exchange", declareExchange("amq.topic", "topic")],
  ["redeclaring with an unknown argument", declareExchange("x", "direct", { note: "" })],
  ["deleting a missing exchange", deleteExchange("nx")],
  ["binding again, with line breaks in the names", bindQueue("x\n", "\rq")],
  ["unbinding another key", undo(bindQueue("x", "q", "\n"))],
  ["unbinding missing ends", undo(bindQueue("nx", "nq"))],
])("%s succeeds without a change", (_, command) => {
  expect(populated().preview(command)).toEqual({ createdQueues: [], deletedQueues: [] });
});

test("a binding is told by the types of its arguments, and not by their order", () => {
  const catalog = catalogWith(declareQueue("q"), bindQueue("amq.fanout", "q", "", { a: 1, b: 2 }));
  catalog.apply(undo(bindQueue("amq.fanout", "q", "", { a: 1n, b: 2 })));
  expect(reached(catalog, "amq.fanout", [""])).toEqual(["q"]);
  catalog.apply(undo(bindQueue("amq.fanout", "q", "", { b: 2, a: 1 })));
  expect(reached(catalog, "amq.fanout", [""])).toEqual([]);
});

test("an auto-delete exchange goes with its last binding, and takes those upstream along", () => {
  const autoDelete = (name) => declareExchange(name, "direct", {}, { autoDelete: true });
  const [first, last] = [bindQueue("inner", "q", "1"), bindQueue("inner", "q", "2")];
  const catalog = catalogWith(
    ...["outer", "inner", "never bound"].map(autoDelete),
    declareQueue("q"),
    bindExchange("outer", "inner"),
    first,
    last,
    undo(first),
  );
  expect(exchangeNames(catalog)).toEqual(["outer", "inner", "never bound"]);
  catalog.apply(undo(last));
  expect(exchangeNames(catalog)).toEqual(["never bound"]);
});
