import { formatAddress } from "../platform/network.ts";
import { OperatorError } from "../platform/operator-error.ts";
import type { Assignment } from "./assignment.ts";
import { type Environment, readEnvironment } from "./environment.ts";
import { readSettingsFile } from "./file.ts";
import { gatherLists } from "./lists.ts";
import { isSecret, isSettingKey, type Settings, settingsSchema } from "./schema.ts";
import { suggestKey } from "./suggest.ts";
import type { PeerAddress } from "./values.ts";

export interface SettingSources {
  /** A path. Without it, the environment's `WEIR_CONFIG_FILE` names the file, if there is one. */
  readonly file?: string | undefined;
  /** Beats the file. */
  readonly environment?: Environment;
  /** Beat the environment, and a later one an earlier one. */
  readonly overrides?: readonly Assignment[];
}

const SHOWN_VALUE_MAX_LENGTH = 60;

/** Throws an OperatorError for the first mistake, even in a value that a stronger source replaces. */
export function loadSettings({ file, environment = {}, overrides = [] }: SettingSources = {}): Settings {
  const path = file ?? environment.WEIR_CONFIG_FILE;
  const weakestFirst = [path ? readSettingsFile(path) : [], readEnvironment(environment), overrides].flatMap(
    gatherLists,
  );
  for (const assignment of weakestFirst) checkAssignment(assignment);

  const settings = settingsSchema.parse(Object.fromEntries(weakestFirst.map(({ key, value }) => [key, value])));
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
    const suggestion = suggestKey(key);
    throw new OperatorError(`${origin}: unknown setting ${key}${suggestion ? `; did you mean ${suggestion}?` : ""}`);
  }
  const issue = settingsSchema.shape[key].safeParse(value).error?.issues[0];
  if (issue === undefined) return;
  const found = isSecret(key) ? "" : `, not ${quote(value)}`;
  throw new OperatorError(`${origin}: ${key} must be ${issue.message}${found}`);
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
