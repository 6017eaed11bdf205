import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { loadSettings } from "../../src/settings/load.ts";
import { SETTING_KEYS } from "../../src/settings/schema.ts";

const file = fileURLToPath(new URL("../../config/weir.conf", import.meta.url));
const explainedSetting = /^## .+\n# (?<key>\S+) = ?(?<value>.*)$/gm;
const examples = [...readFileSync(file, "utf8").matchAll(explainedSetting)].map((match) => match.groups);

test("config/weir.conf explains every setting once", () => {
  expect(examples.map(({ key }) => key).sort()).toEqual([...SETTING_KEYS].sort());
});

test("it changes nothing as it is shipped", () => {
  expect(loadSettings({ file })).toEqual(loadSettings());
});

test.each(examples)("it shows the default of $key", ({ key, value }) => {
  const shown = value === "" ? undefined : loadSettings({ overrides: [{ key, value, origin: file }] })[key];
  expect(shown).toStrictEqual(loadSettings()[key]);
});
