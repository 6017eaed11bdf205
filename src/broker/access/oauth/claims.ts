// From the claims of a verified token to a user's name and scopes, by RabbitMQ's rules.
import { AmqpError } from "../../../amqp/errors.ts";
import type { OAuthSettings } from "../../../settings/oauth.ts";
import type { TokenGrant } from "./token-user.ts";
import { Wildcard } from "./wildcard.ts";

export type Claims = Readonly<Record<string, unknown>>;

/** The second is where Keycloak's requesting party tokens have theirs. */
const SCOPE_CLAIMS = ["scope", "authorization.permissions.scopes"];
const NAME_CLAIMS = ["sub", "client_id"];
const NAMELESS = "unknown";
/** The most that the property `user-id` holds. */
const MAX_NAME_BYTES = 255;
/** Of all scopes together, which aliases and variables can make far longer than their token. */
const MAX_SCOPES_LENGTH = 64 * 1024;
const VARIABLE = /\{([^{}]*)\}/g;

/** Throws a refusal if the token is for another audience, or exceeds a limit. */
export function grantOf(claims: Claims, settings: OAuthSettings): TokenGrant {
  const { resourceServerId, verifiesAudience } = settings;
  if (verifiesAudience && !wordsOf(claims.aud).includes(resourceServerId)) {
    throw tokenRefusal(`its audience does not include '${resourceServerId}'`);
  }
  return {
    name: nameOf(claims, settings),
    scopes: scopesOf(claims, settings),
    expiresAtMs: typeof claims.exp === "number" ? claims.exp * 1000 : null,
  };
}

export function tokenRefusal(reason: string): AmqpError {
  return new AmqpError("ACCESS_REFUSED", `the token is refused: ${reason}`);
}

function nameOf(claims: Claims, { usernameClaims }: OAuthSettings): string {
  const names = [...usernameClaims, ...NAME_CLAIMS].map((claim) => claims[claim]);
  const name = names.find((value): value is string => typeof value === "string" && value !== "") ?? NAMELESS;
  if (Buffer.byteLength(name) > MAX_NAME_BYTES) throw tokenRefusal(`its user's name has over ${MAX_NAME_BYTES} bytes`);
  return name;
}

function scopesOf(claims: Claims, settings: OAuthSettings): string[] {
  const { resourceServerId: id, scopeClaims, scopeAliases, scopePrefix } = settings;
  const given = [...SCOPE_CLAIMS, ...scopeClaims]
    .flatMap((path) => valuesAt(claims, path))
    // An object lists scopes by resource server, and without their prefix.
    .flatMap((value) => (isObject(value) ? wordsOf(value[id]).map((scope) => `${id}.${scope}`) : wordsOf(value)));
  const ours = [...new Set(given)]
    .flatMap((scope) => [scope, ...(scopeAliases.get(scope) ?? [])])
    .filter((scope) => scope.startsWith(scopePrefix));
  let length = 0;
  const counted = (text: string): string => {
    length += text.length;
    if (length > MAX_SCOPES_LENGTH) throw tokenRefusal(`its scopes come to over ${MAX_SCOPES_LENGTH / 1024} KiB`);
    return text;
  };
  return [...new Set(ours)].flatMap((scope) => fillIn(counted(scope.slice(scopePrefix.length)), claims, counted) ?? []);
}

/**
 * Puts claims in place of `{claim}`, escaped, so that a user called `*` gains nothing. Returns undefined if the token
 * lacks one, since all such tokens would otherwise share a permission that was meant for one user.
 */
function fillIn(scope: string, claims: Claims, counted: (text: string) => string): string | undefined {
  let isComplete = true;
  const filled = scope.replace(VARIABLE, (variable, name: string) => {
    const value = claims[name];
    if (name === "vhost") return variable;
    if (typeof value === "string" && value !== "") return counted(Wildcard.escape(value));
    isComplete = false;
    return "";
  });
  return isComplete ? filled : undefined;
}

/** A path is a claim's name, which may have dots as a URL does, or else leads through objects and lists of them. */
function valuesAt(claims: Claims, path: string): unknown[] {
  if (Object.hasOwn(claims, path)) return [claims[path]];
  const step = (values: unknown[], name: string): unknown[] =>
    values.flat().flatMap((value) => (isObject(value) ? [value[name]] : []));
  return path.split(".").reduce(step, [claims]);
}

/** A claim with several values is a list, or one text with spaces between them. */
function wordsOf(value: unknown): string[] {
  if (typeof value === "string") return value.split(" ").filter(Boolean);
  return Array.isArray(value) ? value.filter((item) => typeof item === "string") : [];
}

function isObject(value: unknown): value is Claims {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
