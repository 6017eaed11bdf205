import { createHash } from "node:crypto";
import type { Credentials } from "../../../broker/access/authenticator.ts";
import { CatalogUser } from "../../../broker/access/catalog-user.ts";
import { hasGrantExpired, type TokenGrant, TokenUser } from "../../../broker/access/oauth/token-user.ts";
import type { Principal } from "../../../broker/access/principal.ts";
import { HttpError } from "../../api/errors.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";

const SECRET_BYTES = 32;
const MAX_SESSIONS = 10_000;
/** So that one user who logs in again and again ends only sessions of its own. */
const MAX_SESSIONS_PER_USER = 32;
/** Anyone can make a node ask another about a token, before being logged in. */
const MAX_REMOTE_LOOKUPS = 64;

interface LoginSession {
  readonly user: string;
  /** Of a user of the catalog, its hash at the login. The session ends when the catalog has another. */
  readonly passwordHash: string | undefined;
  /** Of a token's user. The session ends when the token would. */
  readonly grant: TokenGrant | undefined;
  readonly expiresAtMs: number;
}

interface SessionLookup {
  /** The hash of the token's secret. The secret itself is neither kept nor sent to another node. */
  readonly digest: string;
  readonly shouldEnd: boolean;
}

/**
 * The logins of the console. A session lives in the memory of the node that opened it, and its token names that node.
 * Any other node asks that one each time, so a token works behind a load balancer and a logout counts everywhere at once.
 */
export class LoginSessions {
  readonly #node: NodeView;
  /** By digest, the oldest first. */
  readonly #sessions = new Map<string, LoginSession>();
  readonly #lookups: NodeQuery<SessionLookup, Credentials | null>;
  #remoteLookupCount = 0;

  constructor(node: NodeView) {
    this.#node = node;
    this.#lookups = new NodeQuery(node, "login-session", (lookup) => this.#lookUpOwn(lookup));
    // A user who is deleted and then imported again with the same hash must not get its sessions back.
    node.broker.groups.onAccessChanged(() => this.#dropEnded());
  }

  /** Returns the token. */
  open(principal: Principal): string {
    const { name } = principal;
    const passwordHash = principal instanceof CatalogUser ? principal.recordAtLogin.passwordHash : undefined;
    const grant = principal instanceof TokenUser ? principal.grant : undefined;
    const { broker, context } = this.#node;
    this.#dropEnded();
    const all = [...this.#sessions];
    const own = all.filter(([, { user }]) => user === name);
    const [oldest] = own.length >= MAX_SESSIONS_PER_USER ? own : all.length >= MAX_SESSIONS ? all : [];
    if (oldest) this.#sessions.delete(oldest[0]);

    const secret = broker.random.bytes(SECRET_BYTES).toString("base64url");
    const expiresAtMs = context.clock.nowMs() + 60_000 * context.settings["management.login_session_timeout"];
    this.#sessions.set(digestOf(secret), { user: name, passwordHash, grant, expiresAtMs });
    return `${Buffer.from(broker.groups.identity.member).toString("base64url")}.${secret}`;
  }

  /** What the session stands for. Undefined if it has ended, or if its node does not answer. */
  credentialsOf(token: string): Promise<Credentials | undefined> {
    return this.#lookUp(token, false);
  }

  async end(token: string): Promise<void> {
    await this.#lookUp(token, true);
  }

  async #lookUp(token: string, shouldEnd: boolean): Promise<Credentials | undefined> {
    const { identity, members } = this.#node.broker.groups;
    const [issuer = "", secret = ""] = token.split(".");
    const member = Buffer.from(issuer, "base64url").toString();
    const lookup = { digest: digestOf(secret), shouldEnd };
    if (member === identity.member) return this.#lookUpOwn(lookup) ?? undefined;
    if (!members.includes(member)) return undefined;
    if (this.#remoteLookupCount >= MAX_REMOTE_LOOKUPS) {
      throw new HttpError(503, `${MAX_REMOTE_LOOKUPS} sessions are being looked up on other nodes already`);
    }
    this.#remoteLookupCount++;
    try {
      return (await this.#lookups.ask(member, lookup)) ?? undefined;
    } finally {
      this.#remoteLookupCount--;
    }
  }

  #lookUpOwn({ digest, shouldEnd }: SessionLookup): Credentials | null {
    const session = this.#sessions.get(digest);
    const isLive = session !== undefined && this.#isLive(session);
    if (shouldEnd || !isLive) this.#sessions.delete(digest);
    if (!isLive) return null;
    return session.grant ? { grant: session.grant } : { name: session.user, isCertified: true };
  }

  #isLive({ user, passwordHash, grant, expiresAtMs }: LoginSession): boolean {
    const { broker, context } = this.#node;
    if (context.clock.nowMs() >= expiresAtMs) return false;
    if (grant) return !hasGrantExpired(grant, context.clock);
    return broker.authenticator.userNamed(user)?.passwordHash === passwordHash;
  }

  #dropEnded(): void {
    for (const [digest, session] of this.#sessions) if (!this.#isLive(session)) this.#sessions.delete(digest);
  }
}

function digestOf(secret: string): string {
  return createHash("sha256").update(secret).digest("base64url");
}
