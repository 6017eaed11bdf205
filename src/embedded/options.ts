// Checks the options of `startBroker`. It runs in the host's thread, so it leaves the settings' schema, which takes long
// to load, to the broker's.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import type { SettingAssignment } from "../settings/assignment.ts";
import type { Launch } from "./messages.ts";

type GivenOptions = Readonly<Record<string, unknown>>;
type OptionRule = readonly [expected: string, accepts: (value: unknown) => boolean];

const PORT: OptionRule = ["a port from 0 to 65535", (value) => isBetween(0, 65_535, value)];
const HTTP_RULES = { managementPort: PORT, metricsPort: PORT };
const RULES: Readonly<Record<string, OptionRule>> = {
  port: PORT,
  http: ["true, false or an object with ports", (value) => typeof value === "boolean" || isPlain(value)],
  nodes: ["a whole number from 1 to 5", (value) => isBetween(1, 5, value)],
  dataDir: ["a path", isPath],
  definitions: ["an object or a path", (value) => isPlain(value) || isPath(value) || isFileUrl(value)],
  settings: ["an object", isPlain],
  onLog: ["a function", (value) => typeof value === "function"],
};
/** The settings that an option stands in for. */
const REPLACED_SETTINGS: readonly (readonly [keys: RegExp, option: string])[] = [
  [/^data_dir$/, "dataDir"],
  [/^(peers$|cluster_formation\.)/, "nodes"],
];
const HTTP_SETTING = /^(management|prometheus)\./;

/** Throws a TypeError for the first mistake. */
export function checkOptions(options: unknown): Launch {
  if (!isPlain(options)) throw new TypeError(`startBroker takes an object of options, not ${shown(options)}`);
  checkFields(options, RULES, "");
  const { port, http, nodes = 1, dataDir, definitions, settings = {}, onLog } = options;
  const ports = isPlain(http) ? http : {};
  checkFields(ports, HTTP_RULES, "http.");
  const given = settingsOf(settings as GivenOptions);
  const definitionsPath = isFileUrl(definitions) ? fileURLToPath(definitions) : definitions;
  return {
    assignments: [
      ...given,
      ...assignment("listeners.tcp.default", port, "port"),
      ...assignment("management.tcp.port", ports.managementPort, "http"),
      ...assignment("prometheus.tcp.port", ports.metricsPort, "http"),
      // The host may change its directory before a restart.
      ...assignment("data_dir", isPath(dataDir) ? resolve(dataDir) : undefined, "dataDir"),
      ...assignment("definitions.local.path", isPath(definitionsPath) ? definitionsPath : undefined, "definitions"),
    ],
    nodeCount: nodes as number,
    hasHttp: http === undefined ? given.some(({ key }) => HTTP_SETTING.test(key)) : http !== false,
    isInMemory: dataDir === undefined,
    definitionsJson: isPlain(definitions) ? jsonOf(definitions) : undefined,
    isLogWanted: onLog !== undefined,
  };
}

function checkFields(fields: GivenOptions, rules: Readonly<Record<string, OptionRule>>, prefix: string): void {
  for (const [name, value] of Object.entries(fields)) {
    if (!Object.hasOwn(rules, name)) {
      throw new TypeError(`unknown option ${prefix}${name}; there are ${Object.keys(rules).join(", ")}`);
    }
    const [expected, accepts] = rules[name] as OptionRule;
    if (value !== undefined && !accepts(value)) {
      throw new TypeError(`the option ${prefix}${name} must be ${expected}, not ${shown(value)}`);
    }
  }
}

function settingsOf(settings: GivenOptions): SettingAssignment[] {
  return Object.entries(settings).flatMap(([key, value]) => {
    const [, option] = REPLACED_SETTINGS.find(([keys]) => keys.test(key)) ?? [];
    if (option) throw new TypeError(`use the option ${option} in place of the setting ${key}`);
    if (!["string", "number", "boolean", "undefined"].includes(typeof value)) {
      const hint = isPlain(value) ? `; write its keys with dots, as "${key}.${Object.keys(value)[0] ?? "name"}"` : "";
      throw new TypeError(`the setting ${key} must be a string, a number or a boolean${hint}`);
    }
    return assignment(key, value, "settings");
  });
}

function assignment(key: string, value: unknown, option: string): SettingAssignment[] {
  return value === undefined ? [] : [{ key, value: String(value), origin: `the option ${option}`, isLiteral: true }];
}

function jsonOf(definitions: GivenOptions): string {
  try {
    return JSON.stringify(definitions);
  } catch (cause) {
    throw new TypeError(`the option definitions is not JSON: ${(cause as Error).message}`, { cause });
  }
}

/** By its tag, since a test runner may make objects in a context of its own, which `instanceof` does not see through. */
function hasTag(tag: string, value: unknown): boolean {
  return Object.prototype.toString.call(value) === `[object ${tag}]`;
}

function isPlain(value: unknown): value is GivenOptions {
  return hasTag("Object", value) || hasTag("Module", value);
}

function isFileUrl(value: unknown): value is URL {
  return hasTag("URL", value) && (value as URL).protocol === "file:";
}

function isPath(value: unknown): value is string {
  return typeof value === "string" && value !== "";
}

function isBetween(min: number, max: number, value: unknown): boolean {
  return Number.isInteger(value) && (value as number) >= min && (value as number) <= max;
}

function shown(value: unknown): string {
  return inspect(value, { depth: -1, maxStringLength: 60 });
}
