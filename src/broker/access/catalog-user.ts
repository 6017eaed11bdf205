import type { Catalog } from "../../catalog/catalog.ts";
import { patternsOf } from "../../catalog/permissions.ts";
import { type Access, type TopicAccess, topicPermissionKey, type UserRecord } from "../../catalog/records.ts";
import type { Vhost } from "../../catalog/topology.ts";
import type { Principal } from "./principal.ts";

/** The two ways to write a pattern that permits nothing. */
const MATCHES_NOTHING = ["", "^$"];

/** A user of the catalog. Its tags, limits and permissions are those that the catalog has now, not those at the login. */
export class CatalogUser implements Principal {
  readonly source = "catalog";
  readonly hasExpired = false;
  readonly name: string;
  readonly recordAtLogin: UserRecord;
  readonly #groups: { readonly catalog: Catalog };

  constructor(groups: { readonly catalog: Catalog }, record: UserRecord) {
    this.#groups = groups;
    this.name = record.name;
    this.recordAtLogin = record;
  }

  get tags(): UserRecord["tags"] {
    return this.#record.tags;
  }

  get limits(): UserRecord["limits"] {
    return this.#record.limits;
  }

  get revocation(): string | undefined {
    return this.#groups.catalog.user(this.name) ? undefined : `user '${this.name}' is deleted`;
  }

  mayEnter({ permissions }: Vhost): boolean {
    return permissions.get(this.name) !== undefined;
  }

  permits({ permissions }: Vhost, access: Access, name: string): boolean {
    const permission = permissions.get(this.name);
    return permission !== undefined && patternsOf(permission)[access]?.test(name) === true;
  }

  permitsAny({ permissions }: Vhost, access: Access): boolean {
    return !MATCHES_NOTHING.includes(permissions.get(this.name)?.[access] ?? "");
  }

  /** A user who has no topic permission for the exchange may use every key. */
  refusedKey(vhost: Vhost, access: TopicAccess, exchange: string, keys: readonly string[]): string | undefined {
    if (vhost.topicPermissions.size === 0) return undefined;
    const permission = vhost.topicPermissions.get(topicPermissionKey({ user: this.name, exchange }));
    return permission && keys.find((key) => !patternsOf(permission)[access]?.test(key));
  }

  get #record(): UserRecord {
    return this.#groups.catalog.user(this.name) ?? this.recordAtLogin;
  }
}
