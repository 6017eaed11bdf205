import { expect, test } from "vitest";
import { formatJson, formatPlaintext } from "../../src/cli/log-format.ts";

const UNRULY = "a\n\u001b[2J\u009b\u202eb";
const ESCAPED = "a\\n\\u001b[2J\\u009b\\u202eb";

function record(fields) {
  return `${JSON.stringify({ level: "info", time: "2030-01-02T03:04:05.006Z", node: "weir", ...fields })}\n`;
}

test("a plain line has the time, the level, the message and the fields", () => {
  expect(formatPlaintext(record({ queue: "jobs", user: "a b", depth: 3, msg: "declared" }))).toBe(
    '2030-01-02T03:04:05.006Z INFO  declared queue=jobs user="a b" depth=3\n',
  );
});

test("a user's text stays on its line and commands no terminal", () => {
  expect(formatPlaintext(record({ queue: UNRULY, msg: UNRULY }))).toContain(`INFO  ${ESCAPED} queue="${ESCAPED}"\n`);
});

test("a stack is indented below its record", () => {
  const lines = formatPlaintext(record({ err: { stack: "Error: a\nb" }, msg: "failed" })).split("\n");
  expect(lines.slice(1)).toEqual(["    Error: a", "    b", ""]);
});

test("JSON is escaped too, and means the same", () => {
  const line = formatJson(record({ queue: UNRULY }));
  expect(line).toContain(ESCAPED);
  expect(JSON.parse(line).queue).toBe(UNRULY);
});
