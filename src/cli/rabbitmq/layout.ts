// Where RabbitMQ's image has its settings and its data.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { OperatorError } from "../../platform/operator-error.ts";
import type { Environment } from "../../settings/environment.ts";
import { missingPlugins } from "./plugins.ts";

export interface ImageLayout {
  /** The variables that lead Weir to the same files. */
  readonly environment: Environment;
  readonly dataDir: string;
  /** The directories around `dataDir` that users mount volumes on, outermost first. None if WEIR_DATA_DIR was changed. */
  readonly volumes: readonly string[];
  /** The plugins, files and variables that have no effect. */
  readonly ignored: readonly string[];
}

export function readLayout(given: Environment): ImageLayout {
  // Compose turns a variable without a value into an empty one, which RabbitMQ takes for unset.
  const variables = Object.entries(given).filter(([name, value]) => value !== "" || !name.startsWith("RABBITMQ_"));
  const {
    SYS_PREFIX: prefix = "",
    RABBITMQ_MNESIA_BASE: base,
    RABBITMQ_MNESIA_DIR: nodeDirectory,
    RABBITMQ_ENABLED_PLUGINS: pluginList,
    RABBITMQ_ENABLED_PLUGINS_FILE: pluginFile,
    ...environment
  } = Object.fromEntries(variables);
  const inEtc = (name: string): string => `${prefix}/etc/rabbitmq/${name}`;
  const existing = (...names: string[]): string[] => names.map(inEtc).filter((path) => existsSync(path));

  // Inside mnesia, since some mount only that, and data beside it would be lost with the container.
  const usualVolumes = [`${prefix}/var/lib/rabbitmq`, `${prefix}/var/lib/rabbitmq/mnesia`];
  const dataIn = (volumes: string[]): string => join(volumes.at(-1) as string, "weir");
  const moved = nodeDirectory ?? base;
  const volumes = moved === undefined ? usualVolumes : [moved];
  const chosen = environment.WEIR_DATA_DIR === dataIn(usualVolumes) ? undefined : environment.WEIR_DATA_DIR;
  const dataDir = chosen ?? dataIn(volumes);

  const file = environment.RABBITMQ_CONFIG_FILE ?? existing("rabbitmq.conf", "rabbitmq.config")[0];
  if (file?.endsWith(".config")) {
    throw new OperatorError(
      `Weir cannot read ${file}, which is in Erlang's syntax: move its settings to rabbitmq.conf`,
    );
  }
  return {
    environment: {
      RABBITMQ_CONFIG_FILE: file,
      RABBITMQ_CONFIG_FILES: inEtc("conf.d/*.conf"),
      RABBITMQ_ADVANCED_CONFIG_FILE: inEtc("advanced.config"),
      ...environment,
      WEIR_DATA_DIR: dataDir,
    },
    dataDir,
    volumes: chosen === undefined ? volumes : [],
    ignored: [
      ...missingPlugins(pluginList ?? readPlugins(pluginFile ?? inEtc("enabled_plugins"))),
      ...existing("rabbitmq-env.conf"),
      ...(chosen !== undefined && moved !== undefined ? [`RABBITMQ_MNESIA_${nodeDirectory ? "DIR" : "BASE"}`] : []),
    ],
  };
}

function readPlugins(path: string): string {
  try {
    return existsSync(path) ? readFileSync(path, "utf8") : "";
  } catch (cause) {
    throw new OperatorError(`cannot read the plugins in ${path}: ${(cause as Error).message}`, { cause });
  }
}
