import { availableParallelism } from "node:os";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { SlowestFirst } from "./test/support/sequencer.ts";
import { MANY_BROKERS_FLAGS } from "./test/support/v8-flags.ts";

const SRC = fileURLToPath(new URL("src/", import.meta.url));
const DIST = fileURLToPath(new URL("dist/", import.meta.url));

export default defineConfig({
  // Tests import src/x.ts and get dist/x.js, which Node loads by itself. Vitest's module runner would transform the
  // whole source first, and then make each call from one module into another go through a getter.
  plugins: [
    {
      name: "import-the-built-source",
      enforce: "pre",
      resolveId(specifier, importer) {
        if (!importer || !specifier.startsWith(".")) return;
        const path = resolve(dirname(importer), specifier);
        if (path.startsWith(SRC)) return DIST + path.slice(SRC.length).replace(/\.ts$/, ".js");
      },
    },
  ],
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/compile.ts",
    setupFiles: "test/support/each-file.ts",
    server: { deps: { external: [/\/dist\/.*\.js$/] } },
    // A worker runs many files, so that it loads and optimizes the broker's code only once.
    isolate: false,
    execArgv: MANY_BROKERS_FLAGS,
    // Many tests wait for a disk or a process, so there are more workers than a small machine has cores.
    maxWorkers: Math.max(4, availableParallelism()),
    sequence: { sequencer: SlowestFirst },
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
