import { hostname as machineName } from "node:os";
import { formatAddress } from "../platform/network/network.ts";
import { OperatorError } from "../platform/operator-error.ts";
import type { SettingAssignment } from "./assignment.ts";
import { type Environment, readEnvironment } from "./environment.ts";
import { readSettingsFiles } from "./file.ts";
import { findSettingsFiles } from "./file-search.ts";
import { defaultHttpPorts, listenAddresses, MAX_LISTENERS } from "./listeners.ts";
import { gatherLists, nameFirstListeners } from "./lists.ts";
import { checkOAuth } from "./oauth.ts";
import { formCluster } from "./rabbitmq/cluster-formation.ts";
import { IGNORED_KEYS, isIgnored } from "./rabbitmq/ignored.ts";
import { checkSafeguard, hasSafeguard } from "./rabbitmq/safeguards.ts";
import { translate } from "./rabbitmq/spellings.ts";
import { References } from "./references.ts";
import { FAMILY_DEFAULTS, isSecret, parserOf, SETTING_KEYS, type Settings, settingsSchema } from "./schema.ts";
import { suggestKey } from "./suggest.ts";
import type { PeerAddress } from "./values.ts";

export interface SettingSources {
  /** Values by key, in place of the schema's defaults. Every other source overrides them. */
  readonly defaults?: Readonly<Record<string, string>>;
  /** A file or a directory. Without it, the environment's `WEIR_CONFIG_FILE` or `RABBITMQ_CONFIG_FILE` may name one. */
  readonly file?: string | undefined;
  /** Its variables override the file. */
  readonly environment?: Environment;
  /** These override the environment, and a later one overrides an earlier one. */
  readonly overrides?: readonly SettingAssignment[];
  /** Gets each of RabbitMQ's keys and variables that was given and has no effect. */
  readonly ignored?: Set<string>;
  /** The machine's host name, by which a node finds itself in `cluster_formation`. */
  readonly hostname?: string;
}

export const IGNORED_WARNING = "these settings of RabbitMQ have no effect in Weir";
const SHOWN_VALUE_MAX_LENGTH = 60;

/** Throws an OperatorError for the first mistake, even in a value that a stronger source replaces. */
export function loadSettings(sources: SettingSources = {}): Settings {
  const written = readSources(sources);
  for (const assignment of written) checkAssignment(assignment);
  const strongest = new Map(written.map((assignment) => [assignment.key, assignment]));
  const formation = formCluster(strongest, sources.hostname ?? machineName());
  for (const assignment of formation.assignments) checkAssignment(assignment);

  const settings = parseSettings([...written, ...formation.assignments], sources.defaults ?? {});
  for (const assignment of strongest.values()) {
    const { key } = assignment;
    if (parserOf(key) || formation.usedKeys.has(key)) continue;
    checkSafeguard(assignment, settings);
    if (isIgnored(key)) sources.ignored?.add(key);
  }
  checkCredit(settings, "credit_flow", written);
  checkCredit(settings, "credit_flow.log", written);
  checkPeers(settings);
  checkOAuth(settings);
  if (listenAddresses(settings, "tcp").length + listenAddresses(settings, "ssl").length > MAX_LISTENERS) {
    throw new OperatorError(`listeners.tcp and listeners.ssl name more than ${MAX_LISTENERS} listeners`);
  }
  return Object.freeze(settings);
}

/** All that the operator wrote, filled in and in Weir's spelling. A later one overrides an earlier one. */
function readSources({ file, environment = {}, overrides = [] }: SettingSources): SettingAssignment[] {
  const sources = [readSettingsFiles(findSettingsFiles(file, environment)), readEnvironment(environment), overrides];
  const references = new References(sources.flat(), environment);
  return sources
    .map((source) => source.map((assignment) => references.fill(assignment)))
    .flatMap((source) => nameFirstListeners(gatherLists(source)))
    .map(translate);
}

function parseSettings(
  weakestFirst: readonly SettingAssignment[],
  ownDefaults: Readonly<Record<string, string>>,
): Settings {
  const defaults = FAMILY_DEFAULTS.filter(({ family }) => !weakestFirst.some(({ key }) => key.startsWith(family)));
  const httpPorts = defaultHttpPorts(weakestFirst.map(({ key }) => key).filter(parserOf));
  const usual = { ...settingsSchema.parse({}), ...parseValues([...defaults, ...httpPorts]) };
  // A port that the settings leave closed has no default, and so gets none in its place.
  const preferred = Object.entries(ownDefaults).flatMap(([key, value]) => (key in usual ? { key, value } : []));
  return { ...usual, ...parseValues([...preferred, ...weakestFirst]) };
}

function parseValues(weakestFirst: readonly Pick<SettingAssignment, "key" | "value">[]): object {
  const given = weakestFirst.flatMap(({ key, value }) => {
    const parser = parserOf(key);
    return parser ? [[key, parser.parse(value)]] : [];
  });
  return Object.fromEntries(given);
}

function checkAssignment({ key, value, origin }: SettingAssignment): void {
  // Taken as it stands, the cipher text would become the password.
  if (value.trimStart().startsWith("encrypted:")) {
    throw new OperatorError(`${origin}: Weir cannot decrypt the value of ${key}; give it in a variable, as $(NAME)`);
  }
  const parser = parserOf(key);
  if (!parser) {
    checkKnownToRabbitmq(key, origin);
    return;
  }
  const issue = parser.safeParse(value).error?.issues[0];
  if (issue === undefined) return;
  const found = isSecret(key) ? "" : `, not ${quote(value)}`;
  throw new OperatorError(`${origin}: ${key} must be ${issue.message}${found}`);
}

/** A near miss of one of Weir's keys is reported as a typo, even under a prefix whose other keys are ignored. */
function checkKnownToRabbitmq(key: string, origin: string): void {
  const isKnown = isIgnored(key) || hasSafeguard(key);
  const suggestion = suggestKey(key, isKnown ? SETTING_KEYS : [...SETTING_KEYS, ...IGNORED_KEYS]);
  if (isKnown && (suggestion === undefined || suggestion.startsWith(`${key}.`))) return;
  throw new OperatorError(`${origin}: unknown setting ${key}${suggestion ? `; did you mean ${suggestion}?` : ""}`);
}

/** A sender that has less credit than its receiver waits for would stop for ever. */
function checkCredit(
  settings: Settings,
  gate: "credit_flow" | "credit_flow.log",
  assignments: SettingAssignment[],
): void {
  const initial = `${gate}.initial` as const;
  const moreAfter = `${gate}.more_after` as const;
  if (settings[moreAfter] <= settings[initial]) return;
  const origin = assignments.findLast(({ key }) => key === initial || key === moreAfter)?.origin;
  throw new OperatorError(
    `${origin}: ${moreAfter} (${settings[moreAfter]}) must be at most ${initial} (${settings[initial]})`,
  );
}

function checkPeers({ peers, node_name: own, cluster_secret: secret }: Settings): void {
  if (!peers) return;
  const twice = (pick: (peer: PeerAddress) => string): string | undefined =>
    peers.map(pick).find((item, i, all) => all.indexOf(item) !== i);
  const [name, address] = [twice(({ name }) => name), twice(formatAddress)];
  if (name) throw new OperatorError(`--peers has the duplicate name ${name}`);
  if (address) throw new OperatorError(`--peers has the duplicate address ${address}`);
  if (!peers.some(({ name }) => name === own)) {
    throw new OperatorError(`--peers must list this node too, and its name is ${own} (see --node-name)`);
  }
  if (!secret) throw new OperatorError("--peers needs the secret that the nodes share, in WEIR_CLUSTER_SECRET");
}

function quote(value: string): string {
  return JSON.stringify(value.length > SHOWN_VALUE_MAX_LENGTH ? `${value.slice(0, SHOWN_VALUE_MAX_LENGTH)}...` : value);
}
