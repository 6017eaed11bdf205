import { AmqpError } from "../../amqp/errors.ts";
import { passwordMatches } from "../../catalog/passwords.ts";
import type { UserRecord } from "../../catalog/records.ts";
import type { Groups } from "../../groups/groups.ts";
import type { Clock } from "../../platform/clock.ts";
import type { Settings } from "../../settings/schema.ts";
import { CatalogUser } from "./catalog-user.ts";
import { asToken, withoutTokens } from "./oauth/token-text.ts";
import { type TokenGrant, TokenUser } from "./oauth/token-user.ts";
import type { TokenVerifier } from "./oauth/verifier.ts";
import type { Principal } from "./principal.ts";

/**
 * A password may be a token, and the name then does not count. A certified name or a grant has been proven before: by
 * TLS, or when a session was opened.
 */
export type Credentials =
  | { readonly name: string; readonly password: string | Buffer }
  | { readonly name: string; readonly isCertified: true }
  | { readonly token: string }
  | { readonly grant: TokenGrant };

export interface AuthenticatorOptions {
  readonly settings: Settings;
  readonly groups: Groups;
  readonly clock: Clock;
  /** Undefined if the node takes no tokens. */
  readonly tokens?: TokenVerifier | undefined;
}

/** Turns credentials into a user, for every protocol. A refusal's text is for the log, and not for the client. */
export class Authenticator {
  readonly #options: AuthenticatorOptions;
  readonly #defaultUser: UserRecord;

  constructor(options: AuthenticatorOptions, defaultUser: UserRecord) {
    this.#options = options;
    this.#defaultUser = defaultUser;
  }

  /**
   * Returns a promise only for a token. Throws or rejects with a refusal. The catalog is asked first, whatever the
   * order of the backends, so that its users never wait for an issuer.
   */
  logIn(
    credentials: Credentials,
    isLoopback: boolean,
    backends: Settings["auth_backends"] = this.#options.settings.auth_backends,
  ): Principal | Promise<Principal> {
    const known = "name" in credentials && backends.includes("internal") ? this.#catalogUser(credentials) : undefined;
    if (known) return this.#checkOrigin(known, isLoopback);
    if (backends.includes("oauth2")) {
      if ("grant" in credentials) return this.#checkOrigin(this.#tokenUser(credentials.grant), isLoopback);
      const token =
        "isCertified" in credentials
          ? undefined
          : asToken("token" in credentials ? credentials.token : credentials.password);
      if (token) return this.#verify(token).then((user) => this.#checkOrigin(user, isLoopback));
    }
    if ("name" in credentials) throw refusal(`user '${withoutTokens(credentials.name)}' - invalid credentials`);
    throw refusal(backends.includes("oauth2") ? "the token is no JWT" : "auth_backends does not have oauth2");
  }

  /** Returns the user as a new secret describes it. A password does not expire, so its user stays as it is. */
  renew(user: Principal, secret: Buffer): Principal | Promise<Principal> {
    if (user.source !== "token") return user;
    const token = asToken(secret);
    if (!token) throw refusal("the new secret is no JWT");
    return this.#verify(token).then((renewed) => {
      if (renewed.name !== user.name) throw refusal(`the new token is for another user, '${renewed.name}'`);
      return renewed;
    });
  }

  userNamed(name: string): UserRecord | undefined {
    const { catalog } = this.#options.groups;
    // A node that has no catalog yet lets its own administrator ask what it waits for.
    const isOwn = catalog.nodes.size === 0 && name === this.#defaultUser.name;
    return isOwn ? this.#defaultUser : catalog.user(name);
  }

  #catalogUser(credentials: Extract<Credentials, { name: string }>): Principal | undefined {
    const record = this.userNamed(credentials.name);
    // An unknown user costs a hash too, so that timing does not tell who exists.
    const isProven =
      "isCertified" in credentials ||
      passwordMatches(credentials.password, record?.passwordHash ?? "", record?.hashAlgorithm);
    return isProven && record ? new CatalogUser(this.#options.groups, record) : undefined;
  }

  async #verify(token: string): Promise<Principal> {
    const { tokens } = this.#options;
    if (!tokens) throw refusal("this node takes no tokens");
    return this.#tokenUser(await tokens.verify(token));
  }

  #tokenUser(grant: TokenGrant): Principal {
    return new TokenUser(this.#options.groups, this.#options.clock, grant);
  }

  #checkOrigin(user: Principal, isLoopback: boolean): Principal {
    if (isLoopback || !this.#options.settings[`loopback_users.${user.name}`]) return user;
    throw refusal(`user '${user.name}' can only connect via localhost`);
  }
}

function refusal(reason: string): AmqpError {
  return new AmqpError("ACCESS_REFUSED", reason);
}
