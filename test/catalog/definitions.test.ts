import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { Catalog } from "../../src/catalog/catalog.ts";
import { decodeCommand, encodeCommand } from "../../src/catalog/commands.ts";
import { passwordMatches } from "../../src/catalog/passwords.ts";
import { patternsOf } from "../../src/catalog/permissions.ts";
import { bindQueue, catalogWith, declareExchange, declareQueue, putPolicy, replyTo } from "./fixtures.ts";

const ANN = { vhost: "/", user: "ann", write: "^w", read: "" };
const commands = [
  { kind: "add-vhost", name: "/" },
  { kind: "update-vhost", name: "/", description: "two\nlines", limits: { "max-queues": 1 } },
  { kind: "put-user", name: "ann", tags: [], passwordHash: "", hashAlgorithm: "md5", limits: { "max-channels": 2 } },
  { kind: "put-permission", ...ANN, configure: ".*" },
  { kind: "put-topic-permission", ...ANN, exchange: "x" },
  { kind: "put-parameter", name: "cluster_tags", value: { arguments: [1] } },
  putPolicy("p", "^q", { "max-length": 1 }),
  putPolicy("p", "^q", { expires: 1 }, { isOperator: true }),
  declareExchange("x", "topic", {}, { autoDelete: true }),
  declareQueue("q", { "x-max-length": 2n }),
  bindQueue("x", "q"),
];
const contentOf = (catalog) => catalog.snapshot().toString().split("\n").slice(1);

test("a batch does what its commands do, through the log and a snapshot, and only once", () => {
  const catalog = new Catalog();
  const batch = decodeCommand(encodeCommand({ kind: "batch", commands }));
  expect(catalog.apply(batch)).toMatchObject({ createdQueues: [{ name: "q" }], havePoliciesChanged: true });
  const restored = Catalog.restore(catalog.snapshot());
  expect(contentOf(restored)).toEqual(contentOf(catalogWith(...commands)));
  expect(restored.preview(batch)).toEqual({ createdQueues: [], deletedQueues: [] });
});

test.each([
  [declareQueue("q"), "inequivalent arg 'x-max-length'"],
  [declareQueue("more"), "cannot declare queue 'more': queue limit in vhost '/' (1) is reached"],
  [{ kind: "put-permission", ...ANN, configure: "", user: "bob" }, "no user 'bob'"],
  [{ kind: "put-permission", ...ANN, configure: "*" }, "invalid pattern '*'"],
  [{ kind: "update-vhost", name: "/", limits: { "max-channels": 1 } }, "not 'max-channels'"],
  [{ kind: "update-vhost", name: "/", defaultQueueType: "stream" }, "not 'stream'"],
])("a batch with a refused command changes nothing: %#", (last, reason) => {
  const catalog = new Catalog();
  expect(replyTo(catalog, { kind: "batch", commands: [...commands, last] })).toMatch(reason);
  expect(catalog.snapshot()).toEqual(new Catalog().snapshot());
});

test("a vhost takes all that is in it along", () => {
  const catalog = catalogWith(...commands);
  expect(catalog.apply({ kind: "delete-vhost", name: "/" }).deletedQueues).toMatchObject([{ name: "q" }]);
  expect(contentOf(catalog).join()).not.toContain('"/"');
});

test("a user takes its permissions along", () => {
  const catalog = catalogWith(...commands, { kind: "delete-user", name: "ann" });
  expect(contentOf(catalog).join()).not.toContain('"ann"');
});

test("a name in a topic permission is not a pattern", () => {
  const { write } = patternsOf({ ...ANN, user: ".*", exchange: "x", write: "^{username}$" });
  expect([write.test(".*"), write.test("bob")]).toEqual([true, false]);
});

test.each(["sha512", "md5"])("a hash by %s is checked as one", (algorithm) => {
  const digest = createHash(algorithm).update("saltsecret").digest();
  const hash = Buffer.concat([Buffer.from("salt"), digest]).toString("base64");
  expect(["secret", "other"].map((password) => passwordMatches(password, hash, algorithm))).toEqual([true, false]);
});
