import { AmqpError } from "../../amqp/errors.ts";
import { passwordMatches } from "../../catalog/passwords.ts";
import type { UserRecord } from "../../catalog/records.ts";
import type { Groups } from "../../groups/groups.ts";
import type { Settings } from "../../settings/schema.ts";
import { CatalogUser } from "./catalog-user.ts";
import type { Principal } from "./principal.ts";

/** A certified name comes from a certificate that TLS has verified. */
export type Credentials =
  { readonly name: string; readonly password: string | Buffer } | { readonly name: string; readonly isCertified: true };

/** Turns credentials into a user, for every protocol. A refusal's text is for the log, and not for the client. */
export class Authenticator {
  readonly #settings: Settings;
  readonly #groups: Groups;
  readonly #defaultUser: UserRecord;

  constructor(settings: Settings, groups: Groups, defaultUser: UserRecord) {
    this.#settings = settings;
    this.#groups = groups;
    this.#defaultUser = defaultUser;
  }

  /** Returns a promise only for a token. Throws or rejects with a refusal. */
  logIn(credentials: Credentials, isLoopback: boolean): Principal | Promise<Principal> {
    const { name } = credentials;
    const record = this.userNamed(name);
    // An unknown user costs a hash too, so that timing does not tell who exists.
    const isProven =
      "isCertified" in credentials ||
      passwordMatches(credentials.password, record?.passwordHash ?? "", record?.hashAlgorithm);
    if (!isProven || !record) throw new AmqpError("ACCESS_REFUSED", `user '${name}' - invalid credentials`);
    if (this.#settings[`loopback_users.${name}`] && !isLoopback) {
      throw new AmqpError("ACCESS_REFUSED", `user '${name}' can only connect via localhost`);
    }
    return new CatalogUser(this.#groups, record);
  }

  /** Returns the user as a new secret describes it. A password does not expire, so its user stays as it is. */
  renew(user: Principal, _secret: Buffer): Principal | Promise<Principal> {
    return user;
  }

  userNamed(name: string): UserRecord | undefined {
    const { catalog } = this.#groups;
    // A node that has no catalog yet lets its own administrator ask what it waits for.
    const isOwn = catalog.nodes.size === 0 && name === this.#defaultUser.name;
    return isOwn ? this.#defaultUser : catalog.user(name);
  }
}
