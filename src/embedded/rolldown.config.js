// Builds what `startBroker` needs beyond tsc's output: the broker's thread as a few files, which load in a fraction of
// the time that hundreds take, the entry as CommonJS, for `require` and Jest, and the entry's types.
import { readFileSync } from "node:fs";
import { isAbsolute, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { defineConfig } from "rolldown";
import { isolatedDeclarationSync } from "rolldown/experimental";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const DIST = join(ROOT, "dist");
const BUNDLE = join(DIST, "embedded/bundle");
const ZOD_LICENSE = readFileSync(join(ROOT, "node_modules/zod/LICENSE"), "utf8");

const isPackage = (id) => !id.startsWith(".") && !isAbsolute(id);

/** Modules find files from their own place, so each is told the place that it has outside the bundle. */
function keepPlaces(outputDirectory) {
  return {
    name: "keep-places",
    transform(code, id) {
      const place = JSON.stringify(relative(outputDirectory, id).replaceAll(sep, "/"));
      return code.replaceAll("import.meta.url", `new URL(${place}, import.meta.url).href`);
    },
  };
}

const declarations = {
  name: "declarations",
  generateBundle() {
    const { code, errors } = isolatedDeclarationSync("index.ts", readFileSync(join(ROOT, "src/index.ts"), "utf8"));
    if (errors.length > 0) this.error(errors[0].message);
    // For `await using`, in a project whose own `lib` is older.
    const source = `/// <reference lib="esnext.disposable" />\n${code}`;
    for (const fileName of ["index.d.ts", "index.d.cts"]) this.emitFile({ type: "asset", fileName, source });
  },
};

export default defineConfig([
  {
    input: join(DIST, "embedded/thread/main.js"),
    platform: "node",
    // Loading zod's own files would take a quarter of a start.
    external: (id) => isPackage(id) && id !== "zod",
    plugins: [keepPlaces(BUNDLE)],
    output: { dir: BUNDLE, chunkFileNames: "[name].js", banner: `/*! This bundle includes zod.\n\n${ZOD_LICENSE}*/` },
  },
  {
    input: join(DIST, "index.js"),
    platform: "node",
    external: isPackage,
    plugins: [keepPlaces(DIST), declarations],
    output: { dir: DIST, format: "cjs", entryFileNames: "index.cjs" },
  },
]);
