// What the checks of the package and of the images share.
import assert from "node:assert/strict";
import { homedir } from "node:os";
import { join } from "node:path";

/** Where .ci/install puts what it gets from conda-forge. */
export const TOOLS = join(homedir(), ".cache/weir-ci");

export async function fetchConsole(url) {
  for (const path of ["/", "/console.js", "/console.css", "/icon.svg", "/licenses.txt"]) {
    assert.equal((await fetch(new URL(path, url))).status, 200, `the console's ${path} is shipped`);
  }
}
