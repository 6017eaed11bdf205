import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseAssignment } from "../../src/settings/assignment.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { temporaryDirectory } from "../support/processes.ts";

/** Loads `key=value` lines as `--set` gives them, from the origin "here". */
export function loadLines(lines, sources = {}) {
  return loadSettings({ overrides: lines.map((line) => parseAssignment(line, "here")), ...sources });
}

/** Returns a function from a name to its path in a new directory that has these files. */
export function writeFiles(contents) {
  const directory = temporaryDirectory();
  for (const [name, content] of Object.entries(contents)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
  return (name = "") => join(directory, name);
}
