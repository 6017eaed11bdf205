import { OperatorError } from "../platform/operator-error.ts";
import type { Settings } from "./schema.ts";

const PREFIX = "auth_oauth2.";
const NUMBERED_ALIAS = /^(?<index>\d+)\.(?<field>alias|scope)$/;

/** Where an issuer's keys are fetched. */
export interface KeySource {
  readonly url: string;
  /** Whether the URL is that of a discovery document, which names that of the keys. */
  readonly isDiscovery: boolean;
  readonly verifiesPeer: boolean;
}

/** The settings under `auth_oauth2`, put together. */
export interface OAuthSettings {
  readonly resourceServerId: string;
  readonly verifiesAudience: boolean;
  /** Without a slash at its end. */
  readonly issuer: string | undefined;
  readonly source: KeySource | undefined;
  readonly caFile: string | undefined;
  /** By kid. */
  readonly keyFiles: ReadonlyMap<string, string>;
  readonly defaultKey: string | undefined;
  readonly algorithms: readonly string[];
  readonly scopePrefix: string;
  readonly scopeClaims: readonly string[];
  readonly scopeAliases: ReadonlyMap<string, readonly string[]>;
  readonly usernameClaims: readonly string[];
}

export function httpBackends(settings: Settings): Settings["auth_backends"] {
  return settings["http_dispatch.auth_backends"] ?? settings.auth_backends;
}

/** Returns undefined if the node takes no tokens. Throws an OperatorError if the settings do not fit together. */
export function oauthSettingsOf(settings: Settings): OAuthSettings | undefined {
  if (![...settings.auth_backends, ...httpBackends(settings)].includes("oauth2")) return undefined;
  const resourceServerId = settings["auth_oauth2.resource_server_id"];
  const issuer = settings["auth_oauth2.issuer"]?.replace(/\/$/, "");
  const source = keySourceOf(settings, issuer);
  const keyFiles = family(settings, "signing_keys");
  if (!resourceServerId) throw new OperatorError(`the backend oauth2 needs ${PREFIX}resource_server_id`);
  if (!source && keyFiles.size === 0) {
    throw new OperatorError(`the backend oauth2 needs ${PREFIX}issuer, ${PREFIX}jwks_uri or ${PREFIX}signing_keys.KID`);
  }
  return {
    resourceServerId,
    verifiesAudience: settings["auth_oauth2.verify_aud"],
    issuer,
    source,
    caFile: settings["auth_oauth2.https.cacertfile"],
    keyFiles,
    defaultKey: settings["auth_oauth2.default_key"],
    algorithms: settings["auth_oauth2.algorithms"],
    scopePrefix: settings["auth_oauth2.scope_prefix"] ?? `${resourceServerId}.`,
    scopeClaims: words(settings["auth_oauth2.additional_scopes_key"] ?? ""),
    scopeAliases: aliasesOf(family(settings, "scope_aliases")),
    usernameClaims: settings["auth_oauth2.preferred_username_claims"] ?? [],
  };
}

/** Refuses settings for tokens on a node that would take none. */
export function checkOAuth(settings: Settings): void {
  const given = (["resource_server_id", "issuer", "jwks_uri"] as const).find((name) => settings[`${PREFIX}${name}`]);
  if (!oauthSettingsOf(settings) && given) {
    throw new OperatorError(`${PREFIX}${given} needs oauth2 among the auth_backends`);
  }
  if (settings["management.disable_basic_auth"] && !httpBackends(settings).includes("oauth2")) {
    throw new OperatorError("management.disable_basic_auth needs oauth2 among the auth_backends");
  }
}

function keySourceOf(settings: Settings, issuer: string | undefined): KeySource | undefined {
  const verifiesPeer = settings["auth_oauth2.https.verify"] === "verify_peer";
  const jwksUri = settings["auth_oauth2.jwks_uri"];
  if (jwksUri) return { url: jwksUri, isDiscovery: false, verifiesPeer };
  if (!issuer) return undefined;
  const url = new URL(`${issuer}/${settings["auth_oauth2.discovery_endpoint_path"].replace(/^\//, "")}`);
  for (const [name, value] of family(settings, "discovery_endpoint_params")) url.searchParams.set(name, value);
  return { url: url.href, isDiscovery: true, verifiesPeer };
}

/** An alias that a key cannot hold, such as `api://admin`, is given as `N.alias` and `N.scope`. */
function aliasesOf(entries: ReadonlyMap<string, string>): Map<string, string[]> {
  const aliases = new Map<string, string[]>();
  for (const [name, value] of entries) {
    const { index, field } = NUMBERED_ALIAS.exec(name)?.groups ?? {};
    const partner = `${index}.${field === "alias" ? "scope" : "alias"}`;
    const alias = field ? entries.get(partner) : name;
    if (alias === undefined)
      throw new OperatorError(`${PREFIX}scope_aliases.${name} needs ${PREFIX}scope_aliases.${partner}`);
    if (field !== "alias") aliases.set(alias, [...(aliases.get(alias) ?? []), ...words(value)]);
  }
  return aliases;
}

/** The settings whose keys end in a name that the operator chose, by that name. */
function family(settings: Settings, name: string): Map<string, string> {
  const start = `${PREFIX}${name}.`;
  const members = Object.entries(settings).filter(([key]) => key.startsWith(start));
  return new Map(members.map(([key, value]) => [key.slice(start.length), value as string]));
}

function words(text: string): string[] {
  return text.split(" ").filter(Boolean);
}
