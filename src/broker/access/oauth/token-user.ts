import type { Catalog } from "../../../catalog/catalog.ts";
import type { Access, TopicAccess, UserRecord } from "../../../catalog/records.ts";
import type { Vhost } from "../../../catalog/topology.ts";
import type { Clock } from "../../../platform/clock.ts";
import type { Principal } from "../principal.ts";
import { Wildcard } from "./wildcard.ts";

const PERMISSION = /^(?<access>configure|write|read):(?<vhost>[^/]*)\/(?<name>[^/]*)(?:\/(?<key>[^/]*))?$/;
const TAG = "tag:";

/** What a verified token says. The token cannot be made from it, so a session may keep it and send it to other nodes. */
export interface TokenGrant {
  readonly name: string;
  /** Without their prefix, and with every variable filled in but `{vhost}`. */
  readonly scopes: readonly string[];
  /** By the wall clock. Null for a token that does not expire. */
  readonly expiresAtMs: number | null;
}

/** A scope that holds in one vhost. */
interface ScopeRule {
  readonly access: Access;
  readonly name: Wildcard;
  /** Without it, the scope permits no routing key of a topic exchange, as in RabbitMQ. */
  readonly key: Wildcard | undefined;
}

/** The user of an OAuth 2 token, whose tags and permissions are its scopes. */
export class TokenUser implements Principal {
  readonly source = "token";
  readonly name: string;
  readonly tags: readonly string[];
  readonly grant: TokenGrant;
  readonly #groups: { readonly catalog: Catalog };
  readonly #clock: Clock;
  /** Of the vhost that was last asked about. A connection has only one. */
  #latest: { readonly vhost: string; readonly rules: readonly ScopeRule[] } | undefined;

  constructor(groups: { readonly catalog: Catalog }, clock: Clock, grant: TokenGrant) {
    this.#groups = groups;
    this.#clock = clock;
    this.grant = grant;
    this.name = grant.name;
    this.tags = grant.scopes.filter((scope) => scope.startsWith(TAG)).map((scope) => scope.slice(TAG.length));
  }

  /** Limits go by the name, as in RabbitMQ, so a user in the catalog is the way to set them. */
  get limits(): UserRecord["limits"] {
    return this.#groups.catalog.user(this.name)?.limits;
  }

  get hasExpired(): boolean {
    return hasGrantExpired(this.grant, this.#clock);
  }

  get revocation(): string | undefined {
    return this.hasExpired ? `the token of user '${this.name}' has expired` : undefined;
  }

  mayEnter(vhost: Vhost): boolean {
    return this.#rulesIn(vhost).length > 0;
  }

  permits(vhost: Vhost, access: Access, name: string): boolean {
    // A connection that an alarm has blocked outlasts its token, and may then only publish.
    if (access !== "write" && this.hasExpired) return false;
    return this.#rulesIn(vhost).some((rule) => rule.access === access && rule.name.matches(name));
  }

  permitsAny(vhost: Vhost, access: Access): boolean {
    return this.#rulesIn(vhost).some((rule) => rule.access === access);
  }

  refusedKey(vhost: Vhost, access: TopicAccess, exchange: string, keys: readonly string[]): string | undefined {
    const rules = this.#rulesIn(vhost);
    return keys.find(
      (key) => !rules.some((rule) => rule.access === access && rule.key?.matches(key) && rule.name.matches(exchange)),
    );
  }

  #rulesIn({ name: vhost }: Vhost): readonly ScopeRule[] {
    if (this.#latest?.vhost !== vhost) {
      this.#latest = { vhost, rules: this.grant.scopes.flatMap((scope) => ruleOf(scope, vhost) ?? []) };
    }
    return this.#latest.rules;
  }
}

export function hasGrantExpired({ expiresAtMs }: TokenGrant, clock: Clock): boolean {
  return expiresAtMs !== null && clock.wallMs() >= expiresAtMs;
}

/** Returns undefined for a scope that is no permission, is malformed, or is for other vhosts. */
function ruleOf(scope: string, vhostName: string): ScopeRule | undefined {
  const parts = PERMISSION.exec(scope.replaceAll("{vhost}", Wildcard.escape(vhostName)))?.groups;
  if (!parts) return undefined;
  const { access, vhost = "", name = "", key } = parts;
  try {
    if (!new Wildcard(vhost).matches(vhostName)) return undefined;
    return { access: access as Access, name: new Wildcard(name), key: key === undefined ? key : new Wildcard(key) };
  } catch (error) {
    if (error instanceof URIError) return undefined;
    throw error;
  }
}
