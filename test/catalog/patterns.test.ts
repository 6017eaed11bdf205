import fc from "fast-check";
import { expect, test } from "vitest";
import { NamePattern } from "../../src/catalog/patterns/pattern.ts";
import { bindQueue, catalogWith, declareQueue, reached } from "./fixtures.ts";

const { source: anySource } = fc.letrec((tie) => ({
  source: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom("a", "b", "\\.", ".", "[^a]", "[a-b]", "\\w", "^", "$", "\\b", "\\B", ""),
    fc.array(tie("source"), { minLength: 2, maxLength: 3 }).map((parts) => parts.join("")),
    fc.tuple(tie("source"), tie("source")).map((parts) => parts.join("|")),
    fc
      .tuple(tie("source"), fc.constantFrom("*", "+", "?", "*?", "{2}", "{0,2}", "{1,}"))
      .map(([body, repeat]) => `(${body})${repeat}`),
    fc.tuple(fc.constantFrom("=", "!"), tie("source")).map(([sign, body]) => `(?${sign}${body})`),
  ),
}));

test("a pattern that is accepted matches as a backtracking engine does", () => {
  const anyText = fc.string({ unit: fc.constantFrom("a", "b", "."), maxLength: 6 });
  fc.assert(
    fc.property(anySource, fc.array(anyText, { minLength: 10 }), (source, texts) => {
      let pattern: NamePattern;
      try {
        pattern = NamePattern.of(source);
      } catch (error) {
        fc.pre(!error.message.includes("too complex"));
        throw error;
      }
      expect(texts.map((text) => pattern.test(text))).toEqual(texts.map((text) => new RegExp(source).test(text)));
    }),
    { numRuns: 1000, maxSkipsPerRun: 0.05 },
  );
});

const services = Array.from({ length: 200 }, (_, i) => `${(i * 7919).toString(36)}-service`);

test.each([
  ["^(?!amq\\.).*", "orders", "amq.gen-1"],
  ["^((?!dlq).)*$", "orders", "orders.dlq.1"],
  ["^(?!.*\\.(dlq|retry)$)(?=.*orders).+", "my.orders", "orders.retry"],
  ["(?i)^Orders[-_.][[:digit:]]{1,3}\\z", "oRDERS_12", "orders_1234"],
  ["^заказы\\.", "заказы.1", "заказ.1"],
  ["^{username}[]a\\-]$", "{username}]", "ann]"],
  ["^[\\w.-]{1,255}$", "a".repeat(255), "a".repeat(256)],
  ["^(a+)+$", "a".repeat(255), `${"a".repeat(254)}!`],
  ["(.*){30}x", "x", "a".repeat(255)],
  [`^(${services.join("|")})\\..*`, `${services[150]}.jobs`, "x-service.jobs"],
  [
    `^(${services
      .slice(0, 30)
      .map((name) => `.*${name}.*`)
      .join("|")})$`,
    `my.${services[20]}.jobs`,
    "service",
  ],
])("pattern %# tells names apart", (source, matching, other) => {
  expect([matching, other].map((name) => NamePattern.of(source).test(name))).toEqual([true, false]);
});

test.each([
  ["(a)\\1", "a back reference is not supported"],
  ["(?<!a)b", "a lookbehind is not supported"],
  ["a*+", "a possessive quantifier is not supported"],
  ["(?x)a", "the group (?x is not supported"],
  ["\\Qa", "the escape \\Q is not supported"],
  ["*", "nothing to repeat"],
  ["(a", "a ( has no )"],
  ["a)", "a ) has no ("],
  ["[a", "a [ has no ]"],
  ["a\\", "ends with a backslash"],
  ["a.{40}$", "too complex"],
  ["((a{1000}){1000}){1000}", "too complex"],
  ["((?=a)|b){1000}", "too complex"],
  ["(".repeat(5000), "nested more than 32 deep"],
  ["a".repeat(9000), "longer than 8192 bytes"],
])("pattern %# is refused by name", (source, reason) => {
  expect(() => NamePattern.of(source)).toThrow(reason);
});

test.each(["#.", "#.*.", "#.b."])("a binding made of %s is matched against the longest key", (unit) => {
  const catalog = catalogWith(declareQueue("q"), bindQueue("amq.topic", "q", `${unit.repeat(60)}a`));
  const keys = ["a", "c"].map((last) => `${"b.".repeat(127)}${last}`);
  expect(keys.map((key) => reached(catalog, "amq.topic", [key]))).toEqual([["q"], []]);
});
