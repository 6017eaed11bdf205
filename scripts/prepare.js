// npm's "prepare" step, which builds dist/ in a checkout, for a tarball and for an install from a git URL.
//
// For a git URL, npm runs it twice in a temporary clone: in an `npm install` that is meant to fetch the clone's
// dependencies, and again before it packs the clone. If the user's install is global, that inner install is global too
// (https://github.com/npm/cli/issues/8440). It then fetches nothing, and replaces the package's folder with a link to the
// clone, which is about to be deleted. This script undoes that. Whatever npm had unpacked into the folder meanwhile is
// lost, which is why package.json bundles the dependencies.
import { execSync } from "node:child_process";
import { mkdirSync, readFileSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";

const { env } = process;
const isClone = (path) => realpathSync(path) === realpathSync(".");
const isInnerInstall = "_PACOTE_NO_PREPARE_" in env && isClone(env.INIT_CWD);
const isGlobal = env.npm_config_global === "true" || env.npm_config_location === "global";

/** Its output goes to stderr, so that `npm pack --silent` prints nothing but the tarball's name. */
function runLocally(command) {
  execSync(command, {
    stdio: ["inherit", process.stderr, process.stderr],
    env: { ...env, npm_config_global: "false", npm_config_location: "project" },
  });
}

function replaceLinkByFolder() {
  const { name } = JSON.parse(readFileSync("package.json", "utf8"));
  const folder = join(env.npm_config_global_prefix, process.platform === "win32" ? "" : "lib", "node_modules", name);
  if (!isClone(folder)) return;
  unlinkSync(folder);
  mkdirSync(folder);
}

if (!isInnerInstall) {
  runLocally("npm run build");
} else if (isGlobal) {
  replaceLinkByFolder();
  runLocally("npm ci --include=dev --ignore-scripts");
}
