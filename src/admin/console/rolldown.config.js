// Bundles the page into dist/admin/console/public, which is all that the broker serves of it.
import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig } from "rolldown";

const BUNDLED_PACKAGES = { preact: "LICENSE", uplot: "LICENSE", "lossless-json": "LICENSE.md" };

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const read = (relative) => readFileSync(pathOf(relative), "utf8");
const readPackage = (name, file) => read(`../../../node_modules/${name}/${file}`);

function assets() {
  const styles = readdirSync(pathOf("styles")).sort();
  const licenses = Object.entries(BUNDLED_PACKAGES).map(([name, file]) => `${name}\n\n${readPackage(name, file)}`);
  return {
    "index.html": read("static/index.html"),
    "icon.svg": read("static/icon.svg"),
    "console.css": [readPackage("uplot", "dist/uPlot.min.css"), ...styles.map((file) => read(`styles/${file}`))].join(
      "\n",
    ),
    "licenses.txt": licenses.join("\n\n"),
  };
}

export default defineConfig({
  input: { console: pathOf("page/main.tsx") },
  tsconfig: pathOf("page/tsconfig.json"),
  output: { dir: pathOf("../../../dist/admin/console/public"), minify: true },
  plugins: [
    {
      name: "assets",
      generateBundle() {
        for (const [fileName, source] of Object.entries(assets())) this.emitFile({ type: "asset", fileName, source });
      },
    },
  ],
});
