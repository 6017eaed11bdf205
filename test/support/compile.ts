import { execSync } from "node:child_process";

/** Tests run dist/, so it must be as new as src/. The types are left to `npm run build`, which takes longer. */
export function setup() {
  execSync("node_modules/.bin/tsc --noCheck", { stdio: "inherit" });
  execSync("node_modules/.bin/rolldown -c src/embedded/rolldown.config.js", { stdio: ["ignore", "ignore", "inherit"] });
}
