import fc from "fast-check";
import { expect, test } from "vitest";
import { Catalog } from "../../src/catalog/catalog.ts";
import { hashPassword, passwordMatches, SALT_BYTES } from "../../src/catalog/passwords.ts";

test("a hash is RabbitMQ's", () => {
  expect(hashPassword("test12", Buffer.from("908DC60A", "hex"))).toBe(
    "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR",
  );
});

test("only the password that was hashed matches", () => {
  const salts = fc.uint8Array({ minLength: SALT_BYTES, maxLength: SALT_BYTES });
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), salts, (password, salt) => {
      const hash = hashPassword(password, salt);
      expect(passwordMatches(Buffer.from(password), hash)).toBe(true);
      expect(passwordMatches(`${password}x`, hash)).toBe(false);
    }),
  );
});

test.each(["", "AAAA", "not base64!"])("nothing matches the hash %j", (hash) => {
  expect(passwordMatches("", hash)).toBe(false);
});

test("putting a user adds or replaces it", () => {
  const catalog = new Catalog();
  const put = { kind: "put-user", name: "ann", tags: [], passwordHash: "" };
  expect(catalog.user("ann")).toBeUndefined();
  catalog.apply(put);
  expect(catalog.user("ann").tags).toEqual([]);
  expect(catalog.preview(put)).toBeDefined();
  catalog.apply({ ...put, tags: ["administrator"] });
  expect(catalog.user("ann").tags).toEqual(["administrator"]);
});
