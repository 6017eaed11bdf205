import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const MAX_FILES_IN_FOLDER = 16;
const SRC = fileURLToPath(new URL("../src", import.meta.url));
// Biome formats the source, so a declaration or an import always begins a line, and patterns can find it.
const TYPE_DECLARATION =
  /^ *(?:export )?(?:default |declare |abstract |const )*(?:(?:interface|class|enum) (\w+)|type (\w+)(?:<| =))/gm;
const RELATIVE_IMPORT = /(?:^(?:import|export|\}) (?:[^"\n]*from )?|\bimport\()"(\.[^"]*)"/gm;

function filesIn(folder) {
  return readdirSync(join(SRC, folder), { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesIn(join(folder, entry.name)) : [join(folder, entry.name)],
  );
}

/** Takes `[key, value]` pairs, and returns the keys that have more than `limit` values, with those values. */
function crowded(pairs, limit) {
  const valuesByKey = new Map();
  for (const [key, value] of pairs) valuesByKey.set(key, [...(valuesByKey.get(key) ?? []), value]);
  return Object.fromEntries([...valuesByKey].filter(([, values]) => values.length > limit));
}

function duplicateTypes(sources) {
  const declarations = [...sources].flatMap(([file, text]) =>
    [...text.matchAll(TYPE_DECLARATION)].map(([, name, alias]) => [name ?? alias, file]),
  );
  return crowded(declarations, 1);
}

function importCycles(sources) {
  const cycles = [];
  const finished = new Set();
  const visit = (file, path) => {
    if (finished.has(file) || !sources.has(file)) return;
    if (path.includes(file)) {
      cycles.push([...path.slice(path.indexOf(file)), file].join(" > "));
      return;
    }
    for (const [, target] of sources.get(file).matchAll(RELATIVE_IMPORT)) {
      visit(join(dirname(file), target), [...path, file]);
    }
    finished.add(file);
  };
  for (const file of sources.keys()) visit(file, []);
  return cycles;
}

const files = filesIn(".");
const sources = new Map(
  files.filter((file) => /\.tsx?$/.test(file)).map((file) => [file, readFileSync(join(SRC, file), "utf8")]),
);

test(`no folder of src has more than ${MAX_FILES_IN_FOLDER} files of its own`, () => {
  const byFolder = files.map((file) => [dirname(file), file]);
  expect(crowded(byFolder, MAX_FILES_IN_FOLDER)).toEqual({});
});

test("no type name is declared twice in src", () => {
  expect(duplicateTypes(sources)).toEqual({});
});

test("src has no import cycle, not even of types", () => {
  expect(importCycles(sources)).toEqual([]);
});

test.each(["interface A {}", "export type A<T> = T;", "export abstract class A {}", "const enum A {}"])(
  "the check of names sees %s",
  (declaration) => {
    const sample = { "a.ts": "type A = 1;", "b.ts": declaration, "c.ts": 'import {\n  type A,\n} from "./a.ts";' };
    expect(duplicateTypes(new Map(Object.entries(sample)))).toEqual({ A: ["a.ts", "b.ts"] });
  },
);

test.each([
  'import type { A } from "./a.ts";',
  'import {\n  a,\n} from "./a.ts";',
  'export * from "./a.ts";',
  'import "./a.ts";',
  'const { a } = await import("./a.ts");',
])("the check of cycles sees %j", (statement) => {
  const sample = { "a.ts": 'import { b } from "./b.ts";', "b.ts": statement };
  expect(importCycles(new Map(Object.entries(sample)))).toEqual(["a.ts > b.ts > a.ts"]);
});
