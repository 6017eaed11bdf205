import { formatAddress } from "../platform/network.ts";
import { OperatorError } from "../platform/operator-error.ts";
import type { Assignment } from "./assignment.ts";
import { type Environment, readEnvironment } from "./environment.ts";
import { readSettingsFile } from "./file.ts";
import { gatherLists } from "./lists.ts";
import { IGNORED_KEYS, isIgnored, safeguardOf, translate } from "./rabbitmq.ts";
import { isSecret, isSettingKey, SETTING_KEYS, type Settings, settingsSchema } from "./schema.ts";
import { suggestKey } from "./suggest.ts";
import type { PeerAddress } from "./values.ts";

export interface SettingSources {
  /** A path. Without it, the environment's `WEIR_CONFIG_FILE` or `RABBITMQ_CONFIG_FILE` may name one. */
  readonly file?: string | undefined;
  /** Beats the file. */
  readonly environment?: Environment;
  /** Beat the environment, and a later one an earlier one. */
  readonly overrides?: readonly Assignment[];
  /** Gets each of RabbitMQ's keys and variables that was given and has no effect. */
  readonly ignored?: Set<string>;
}

const SHOWN_VALUE_MAX_LENGTH = 60;

/** Throws an OperatorError for the first mistake, even in a value that a stronger source replaces. */
export function loadSettings({ file, environment = {}, overrides = [], ignored }: SettingSources = {}): Settings {
  const path = file ?? environment.WEIR_CONFIG_FILE ?? environment.RABBITMQ_CONFIG_FILE;
  const weakestFirst = [path ? readSettingsFile(path) : [], readEnvironment(environment), overrides]
    .flatMap(gatherLists)
    .map(translate);
  for (const assignment of weakestFirst) checkAssignment(assignment);

  const settings = settingsSchema.parse(Object.fromEntries(weakestFirst.map(({ key, value }) => [key, value])));
  for (const assignment of weakestFirst.filter(({ key }) => !isSettingKey(key))) {
    if (isIgnored(assignment.key)) ignored?.add(assignment.key);
    else checkSafeguard(assignment, settings);
  }
  checkCredit(settings, "credit_flow", weakestFirst);
  checkCredit(settings, "credit_flow.log", weakestFirst);
  checkPeers(settings);
  if (settings["listeners.tcp"] === "none" && settings["listeners.ssl.default"] === undefined) {
    throw new OperatorError("listeners.tcp = none needs listeners.ssl.default, or no client could connect");
  }
  return Object.freeze(settings);
}

function checkAssignment({ key, value, origin }: Assignment): void {
  if (!isSettingKey(key)) {
    checkKnownToRabbitmq(key, origin);
    return;
  }
  const issue = settingsSchema.shape[key].safeParse(value).error?.issues[0];
  if (issue === undefined) return;
  const found = isSecret(key) ? "" : `, not ${quote(value)}`;
  throw new OperatorError(`${origin}: ${key} must be ${issue.message}${found}`);
}

/** A near miss of one of Weir's keys is a slip, even under a prefix of which all else is ignored. */
function checkKnownToRabbitmq(key: string, origin: string): void {
  const isKnown = isIgnored(key) || safeguardOf(key) !== undefined;
  const suggestion = suggestKey(key, isKnown ? SETTING_KEYS : [...SETTING_KEYS, ...IGNORED_KEYS]);
  if (isKnown && (suggestion === undefined || suggestion.startsWith(`${key}.`))) return;
  throw new OperatorError(`${origin}: unknown setting ${key}${suggestion ? `; did you mean ${suggestion}?` : ""}`);
}

function checkSafeguard({ key, value, origin }: Assignment, settings: Settings): void {
  const safeguard = safeguardOf(key);
  if (!safeguard || safeguard.isMet?.(value, settings)) return;
  const place = origin === key ? "" : `${origin}: `;
  throw new OperatorError(`${place}${key} bears on security and cannot be honoured: ${safeguard.why}`);
}

/** A sender that has less credit than its receiver waits for would stop for ever. */
function checkCredit(settings: Settings, gate: "credit_flow" | "credit_flow.log", assignments: Assignment[]): void {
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
