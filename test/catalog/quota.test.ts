import { expect, test } from "vitest";
import { Catalog } from "../../src/catalog/catalog.ts";
import { bindQueue, catalogWith, declareExchange, declareQueue, deleteQueue, replyTo } from "./fixtures.ts";

test("a count is limited, also after a restore", () => {
  const catalog = new Catalog();
  for (let i = 0; i < 10_000; i++) catalog.apply({ kind: "add-vhost", name: `v${i}` });
  expect(replyTo(Catalog.restore(catalog.snapshot()), { kind: "add-vhost", name: "one more" })).toBe(
    "PRECONDITION_FAILED - cannot add vhost: vhost limit (10000) is reached",
  );
});

test("names and arguments are limited together, and deleting makes room", () => {
  const large = { padding: { type: "binary", value: Buffer.alloc(2 ** 20) } };
  const catalog = catalogWith(declareQueue("bound"), bindQueue("amq.direct", "bound", "", large));
  for (let i = 0; i < 254; i++) catalog.apply(declareQueue(`q${i}`, large));
  expect(replyTo(catalog, declareExchange("x", "direct", large))).toBe(
    "PRECONDITION_FAILED - cannot add exchange: the limit on all names and arguments together (256 MiB) is reached",
  );
  catalog.apply(deleteQueue(1));
  expect(replyTo(catalog, declareExchange("x", "direct", large))).toBe("ok");
  const another = declareExchange("y", "direct", large);
  expect(replyTo(catalog.draft(), another)).toMatch("is reached");
  catalog.apply({ kind: "delete-vhost", name: "/" });
  catalog.apply({ kind: "add-vhost", name: "/" });
  expect(replyTo(catalog, another)).toBe("ok");
});
