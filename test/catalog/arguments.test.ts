import { expect, test } from "vitest";
import { tableFromJson } from "../../src/amqp/field-json.ts";
import { QUEUE_ARGUMENTS, readArgument } from "../../src/catalog/arguments/table.ts";
import { QUEUE_TYPES } from "../../src/queue/types.ts";
import { loadSettings } from "../../src/settings/load.ts";

test.each([
  ["x-max-length", 5, 5],
  ["x-max-length", -5, undefined],
  ["x-max-length", "many", undefined],
  ["x-consumer-timeout", 0, undefined],
  ["x-overflow", "reject-publish", "reject-publish"],
  ["x-overflow", "spill", undefined],
  ["x-single-active-consumer", true, true],
])("%s = %j is read as %j", (name, value, read) => {
  expect(readArgument(tableFromJson({ [name]: value }), name)).toBe(read);
});

test("a policy cannot give an argument a value that a declare could not", () => {
  const values = [-1, 0, 1, 3, 256, 2 ** 53 - 1, true, "", "lazy", "drop-head", "balanced", "k".repeat(256)];
  // Some arguments are valid only beside another.
  const needed = { "x-dead-letter-exchange": "dlx", "x-delayed-retry-min": 1, "x-message-deduplication": true };
  for (const [name, { kind }] of QUEUE_ARGUMENTS) {
    for (const value of values.filter((each) => kind.acceptsJson(each))) {
      const all = tableFromJson({
        ...needed,
        ...(name === "x-group-limit" && { "x-group-header": "h" }),
        [name]: value,
      });
      expect(kind.faultOf(all.get(name), all), `${name} = ${value}`).toBeUndefined();
    }
  }
});

// The settings lie below the table of queue types, and cannot import it.
test.each(QUEUE_TYPES)("%s can be the default_queue_type", (type) => {
  const overrides = [{ key: "default_queue_type", value: type, origin: "--set" }];
  expect(loadSettings({ overrides }).default_queue_type).toBe(type);
});
