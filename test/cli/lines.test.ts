import { Readable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readLines } from "../../src/cli/client/lines.ts";

const BOM = "\xef\xbb\xbf";

function split(chunks, lineMaxBytes = 100) {
  const input = Readable.from(chunks).map((chunk) => Buffer.from(chunk, "latin1"));
  return Readable.from(readLines(input, lineMaxBytes))
    .map((line) => line.toString("latin1"))
    .toArray();
}

test.each([
  ["", []],
  [BOM, []],
  ["a\n\nb", ["a", "", "b"]],
  ["a\r\nb\rc\r\n", ["a", "b\rc"]],
  [`${BOM}a\n${BOM}b\n`, ["a", `${BOM}b`]],
  [" \x00\xff \n", [" \x00\xff "]],
])("%j has the lines %j", async (input, lines) => {
  expect(await split([input])).toEqual(lines);
});

test("where the chunks end makes no difference", async () => {
  const input = fc.string({ unit: fc.constantFrom("a", "\r", "\n", BOM) });
  await fc.assert(
    fc.asyncProperty(input, async (text) => void expect(await split([...text])).toEqual(await split([text]))),
  );
});

test("the limit counts a line's own bytes", async () => {
  expect(await split([`${BOM}abc\r\n`], 3)).toEqual(["abc"]);
  await expect(split(["abc\nabcd\n"], 3)).rejects.toThrow("line 2 is longer than 3 bytes");
});

test("a line without an end is refused before it fills memory", async () => {
  function* endless() {
    for (;;) yield "a";
  }
  await expect(split(endless())).rejects.toThrow("line 1 is longer than 100 bytes");
});
