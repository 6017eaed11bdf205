// Finds the settings files, in the places where RabbitMQ looks for its own.
import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { OperatorError } from "../platform/operator-error.ts";
import type { Environment } from "./environment.ts";

export interface SettingsFiles {
  /** A later file overrides an earlier one. */
  readonly paths: readonly string[];
  /** RabbitMQ's file of settings in Erlang's syntax, if there is one. */
  readonly advancedConfig: string | undefined;
}

/** `given` names a file or a directory. The `conf.d` beside that file, or in that directory, comes after it. */
export function findSettingsFiles(given: string | undefined, environment: Environment): SettingsFiles {
  const main = given ?? environment.WEIR_CONFIG_FILE ?? withExtension(environment.RABBITMQ_CONFIG_FILE);
  const home = main && (isDirectory(main) ? main : dirname(main));
  const { RABBITMQ_CONFIG_FILES: further, RABBITMQ_ADVANCED_CONFIG_FILE: advanced } = environment;
  const paths = main ? (main === home ? filesMatching(join(main, "*.conf")) : [main]) : [];
  if (further) paths.push(...furtherFiles(further));
  else if (home) paths.push(...filesMatching(join(home, "conf.d", "*.conf")));
  if (main && paths.length === 0) throw new OperatorError(`the settings directory ${main} holds no .conf file`);
  const advancedConfig = advanced || (home && join(home, "advanced.config"));
  return { paths, advancedConfig: advancedConfig && existsSync(advancedConfig) ? advancedConfig : undefined };
}

/** In the order of their names. Only the last part of the path may have a `*`, which leaves out hidden files. */
export function filesMatching(pattern: string): string[] {
  const [directory, name] = [dirname(pattern), basename(pattern)];
  if (directory.includes("*")) throw new OperatorError(`${pattern} may have a * only in its last part`);
  if (!name.includes("*")) return [pattern];
  if (!isDirectory(directory)) return [];
  const matcher = new RegExp(`^(?!\\.)${name.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*")}$`);
  return reading(directory, () => readdirSync(directory))
    .filter((entry) => matcher.test(entry))
    .sort()
    .map((entry) => join(directory, entry))
    .filter((path) => !isDirectory(path));
}

/** RabbitMQ's variable may leave out the `.conf`. */
function withExtension(path: string | undefined): string | undefined {
  return path && !existsSync(path) && existsSync(`${path}.conf`) ? `${path}.conf` : path;
}

function furtherFiles(pattern: string): string[] {
  return filesMatching(isDirectory(pattern) ? join(pattern, "*") : pattern);
}

/** A directory that cannot be looked at must not pass for one that is absent. */
function isDirectory(path: string): boolean {
  return reading(path, () => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false);
}

function reading<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw new OperatorError(`cannot read the settings in ${path}: ${(cause as Error).message}`, { cause });
  }
}
