import { describe, expect, test } from "vitest";
import { rulesOf } from "../../src/catalog/arguments/rules.ts";
import { checkOwner, requireQueue } from "../../src/catalog/lookups.ts";
import {
  bindQueue,
  catalogWith,
  declareExchange,
  declareQueue,
  deleteQueue,
  exchangeNames,
  replyTo,
  undo,
} from "./fixtures.ts";

const QUORUM = { "x-queue-type": "quorum" };
const THE_QUEUE = "queue 'q' in vhost '/'";
const LOCKED = /^RESOURCE_LOCKED - cannot obtain exclusive access to locked queue 'q' in vhost '\/'/;

const declared = (values, overrides = {}) => catalogWith().apply(declareQueue("q", values, overrides)).queue;

describe("a declare", () => {
  test("creates a queue once, and a delete by id spares a later one of the same name", () => {
    const catalog = catalogWith();
    const { queue, createdQueues } = catalog.apply(declareQueue("q"));
    expect(createdQueues).toEqual([queue]);
    expect(catalog.apply(declareQueue("q"))).toEqual({ queue, createdQueues: [], deletedQueues: [] });
    expect(catalog.apply(deleteQueue(1)).deletedQueues).toEqual([queue]);
    expect(() => requireQueue(catalog.vhost("/"), "q")).toThrow(`NOT_FOUND - no ${THE_QUEUE}`);
    catalog.apply(declareQueue("q"));
    expect(catalog.apply(deleteQueue(1)).deletedQueues).toEqual([]);
    expect(requireQueue(catalog.vhost("/"), "q").id).toBe(2);
  });

  test("follows the rules for names", () => {
    const catalog = catalogWith();
    expect(catalog.apply(declareQueue("a\r\nb")).queue.name).toBe("ab");
    expect(replyTo(catalog, declareQueue("am\nq.x"))).toBe(
      "ACCESS_REFUSED - queue name 'amq.x' contains reserved prefix 'amq.*'",
    );
    expect(replyTo(catalog, declareQueue("amq.gen-1", {}, { serverNamed: true }))).toBe("ok");
    expect(replyTo(catalog, declareQueue("\n"))).toBe("PRECONDITION_FAILED - queue name is empty");
    expect(replyTo(catalog, declareQueue("é".repeat(128)))).toContain("longer than 255 bytes");
    expect(replyTo(catalog, declareQueue("q", {}, { vhost: "other" }))).toBe("NOT_FOUND - no vhost 'other'");
  });

  test("takes the default type only where that type is possible", () => {
    const typeOf = (values, overrides) => declared(values, { defaultType: "quorum", ...overrides }).type;
    expect(
      [{}, { "x-queue-type": "undefined" }, { "x-queue-type": "classic" }].map((values) => typeOf(values, {})),
    ).toEqual(["quorum", "quorum", "classic"]);
    for (const overrides of [{ durable: false }, { autoDelete: true }, { owner: "c1" }])
      expect(typeOf({}, overrides)).toBe("classic");
  });

  test.each([
    [{ durable: false }, `invalid property 'non-durable' for ${THE_QUEUE}`],
    [{ owner: "c1" }, `invalid property 'exclusive-owner' for ${THE_QUEUE}`],
    [{ autoDelete: true }, `invalid property 'auto-delete' for ${THE_QUEUE}`],
    [{ serverNamed: true }, "Cannot declare a server-named queue for type rabbit_quorum_queue"],
  ])("of a quorum queue with %o is refused", (overrides, reason) => {
    expect(replyTo(catalogWith(), declareQueue("q", QUORUM, overrides))).toBe(`PRECONDITION_FAILED - ${reason}`);
  });

  test.each([
    ["x-expires", 0, {}, ": {value_zero,0}"],
    ["x-message-ttl", -1, {}, ": {value_negative,-1}"],
    ["x-message-ttl", 315_360_000_001n, QUORUM, ": {value_too_large,315360000001}"],
    ["x-max-length", "ten", {}, ': "expected integer, got longstr"'],
    ["x-max-priority", 256, {}, ": {max_value_exceeded,256}"],
    ["x-max-priority", 5, QUORUM, " of queue type rabbit_quorum_queue"],
    ["x-delivery-limit", 5, {}, " of queue type rabbit_classic_queue"],
    ["x-max-age", "1D", {}, " of queue type rabbit_classic_queue"],
    ["x-overflow", "explode", {}, ": invalid_overflow"],
    ["x-dead-letter-routing-key", "k", {}, ": routing_key_but_no_dlx_defined"],
    ["x-dead-letter-strategy", "twice", QUORUM, ": invalid_dlx_strategy"],
    ["x-single-active-consumer", "yes", {}, ": {unacceptable_type,longstr}"],
    ["x-queue-mode", "eager", {}, `: "unsupported queue mode 'eager'"`],
    ["x-queue-version", 3, {}, `: "unsupported queue version '3'"`],
    ["x-queue-leader-locator", "far", {}, ": invalid_queue_locator_arg"],
    ["x-quorum-initial-group-size", 0, QUORUM, ": {value_zero,0}"],
    ["x-queue-type", "stream", { "x-max-length": -1 }, `: "unsupported queue type 'stream'"`],
  ])("with %s = %s is refused", (name, value, others, fault) => {
    expect(replyTo(catalogWith(), declareQueue("q", { ...others, [name]: value }))).toBe(
      `PRECONDITION_FAILED - invalid arg '${name}' for ${THE_QUEUE}${fault}`,
    );
  });

  test("needs a string for a dead-letter exchange", () => {
    expect(replyTo(catalogWith(), declareQueue("q", { "x-dead-letter-exchange": 7 }))).toBe(
      `PRECONDITION_FAILED - invalid type 'signedint' for arg 'x-dead-letter-exchange' in ${THE_QUEUE}`,
    );
  });
});

describe("a redeclare", () => {
  const LIMIT = { "x-max-length": 10 };
  const replyToRedeclare = (values, overrides = {}) =>
    replyTo(catalogWith(declareQueue("q", LIMIT)), declareQueue("q", values, overrides));

  test("may differ in widths, and in arguments that the queue's type does not know", () => {
    expect(replyToRedeclare({ "x-max-length": 10n, "x-queue-type": "classic", "x-delivery-limit": 1, note: "" })).toBe(
      "ok",
    );
  });

  test.each([
    ["durable", LIMIT, { durable: false }, "'false' but current is 'true'"],
    ["auto_delete", LIMIT, { autoDelete: true }, "'true' but current is 'false'"],
    ["x-max-length", { "x-max-length": 11n }, {}, "'11' but current is '10'"],
    ["x-max-length", { "x-max-length": "ten" }, {}, "'ten' but current is '10'"],
    ["x-max-length", {}, {}, "none but current is the value '10' of type 'signedint'"],
    ["x-message-ttl", { ...LIMIT, "x-message-ttl": 5n }, {}, "the value '5' of type 'long' but current is none"],
    ["x-queue-type", { ...LIMIT, ...QUORUM }, {}, "'quorum' but current is 'classic'"],
  ])("may not differ in %s", (name, values, overrides, difference) => {
    expect(replyToRedeclare(values, overrides)).toBe(
      `PRECONDITION_FAILED - inequivalent arg '${name}' for ${THE_QUEUE}: received ${difference}`,
    );
  });

  test("may not make a queue exclusive", () => {
    expect(replyToRedeclare(LIMIT, { owner: "c1" })).toMatch(LOCKED);
  });
});

test("an exclusive queue is never durable, and is locked against other connections", () => {
  const bind = { ...bindQueue("amq.direct", "q"), connectionId: "c1" };
  const catalog = catalogWith(
    declareQueue("q", {}, { owner: "c1" }),
    declareQueue("q", {}, { owner: "c1", durable: false }),
    bind,
  );
  expect(catalog.queueById(1).durable).toBe(false);
  expect(() => checkOwner(catalog.queueById(1), "c2")).toThrow(LOCKED);
  const foreign = { ...bind, connectionId: "c2" };
  for (const command of [declareQueue("q"), declareQueue("q", {}, { owner: "c2" }), foreign, undo(foreign)]) {
    expect(replyTo(catalog, command)).toMatch(LOCKED);
  }
});

test("a node's start clears what was transient in its earlier boots", () => {
  const catalog = catalogWith(
    declareQueue("durable"),
    declareQueue("transient", {}, { durable: false }),
    declareQueue("exclusive", {}, { owner: "c1" }),
    declareQueue("elsewhere", {}, { durable: false, members: ["n2"] }),
    declareQueue("this boot", {}, { durable: false, boot: 2 }),
    declareExchange("x", "direct", {}, { durable: false }),
  );
  const started = { kind: "node-started", member: "n1", boot: 2, alone: false };
  expect(catalog.apply(started).deletedQueues.map(({ name }) => name)).toEqual(["transient", "exclusive"]);
  expect([...catalog.queues()].map(({ name }) => name)).toEqual(["durable", "elsewhere", "this boot"]);
  expect(exchangeNames(catalog)).toEqual(["x"]);
  catalog.apply({ ...started, alone: true });
  expect(exchangeNames(catalog)).toEqual([]);
});

test("the length limit is read from the arguments", () => {
  const limitOf = (given) => rulesOf("classic", declared(given).arguments).limit;
  expect(limitOf({})).toEqual({ maxMessages: Infinity, maxBytes: Infinity, overflow: "drop-head" });
  expect(limitOf({ "x-max-length": 0, "x-max-length-bytes": 2n ** 40n, "x-overflow": "reject-publish" })).toEqual({
    maxMessages: 0,
    maxBytes: 2 ** 40,
    overflow: "reject-publish",
  });
});

test.each([
  ["quorum", {}, Infinity],
  ["quorum", { "x-dead-letter-exchange": "dead" }, 20],
  ["quorum", { "x-dead-letter-exchange": "dead", "x-delivery-limit": -1 }, Infinity],
  ["quorum", { "x-delivery-limit": 3 }, 3],
  ["classic", { "x-dead-letter-exchange": "dead" }, undefined],
])("a %s queue with %o has the delivery limit %d", (type, given, limit) => {
  expect(rulesOf(type, declared({ "x-queue-type": type, ...given }).arguments).deliveryLimit).toBe(limit);
});
