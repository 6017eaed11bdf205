import { createPublicKey } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type CryptoKey, createLocalJWKSet, errors, type JWK, type JWSHeaderParameters } from "jose";
import type { Clock, Timer } from "../../../platform/clock.ts";
import type { Logger } from "../../../platform/logger.ts";
import { certificatesIn, parserOf, readPem } from "../../../platform/network/pem.ts";
import { OperatorError } from "../../../platform/operator-error.ts";
import { Signal } from "../../../primitives/signal.ts";
import type { KeySource, OAuthSettings } from "../../../settings/oauth.ts";
import { tokenRefusal } from "./claims.ts";
import { fetchIssuerKeys } from "./issuer.ts";

/** A key that the issuer has withdrawn is trusted for this long at most, while the issuer can be reached. */
const REFRESH_PERIOD_MS = 300_000;
/** The pause after each fetch, so that tokens with unknown keys, which anybody can send, do not flood the issuer. */
const COOL_DOWN_MS = 2000;
const FETCH_TIMEOUT_MS = 5000;
const MAX_WAITING_TOKENS = 1024;

const publicKeyIn = parserOf(
  (pem) => createPublicKey(pem).export({ format: "jwk" }),
  "it holds no public key or certificate in PEM format",
);

/** What a reload can replace. */
interface LocalTrust {
  readonly ca: string | undefined;
  readonly keys: readonly JWK[];
  readonly defaultKey: string | undefined;
}

/**
 * The keys that tokens may be signed with: those in files, and those that the issuer last published. Only a token whose
 * key is unknown waits for the issuer, so an issuer that is slow or down holds up nobody else.
 */
export class SigningKeys {
  /** What the issuer's discovery document calls it. */
  issuerName: string | undefined;
  readonly #source: KeySource | undefined;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #fetchEnded = new Signal();
  #local: LocalTrust;
  #published: readonly JWK[] = [];
  #select: ReturnType<typeof createLocalJWKSet>;
  /** Why the latest fetch failed, if it did. */
  #failure: string | undefined;
  /** Set while a fetch is under way. */
  #fetching: AbortController | undefined;
  #coolDown: Timer | undefined;
  /** Another fetch is to begin when the cool-down is over. */
  #isFetchWanted = false;
  /** Set from the start to the stop, if there is an issuer to ask. */
  #refresh: Timer | undefined;
  #waitingCount = 0;

  /** Throws an OperatorError if a file cannot be used. */
  constructor(settings: OAuthSettings, clock: Clock, logger: Logger) {
    this.#source = settings.source;
    this.#clock = clock;
    this.#logger = logger;
    this.#local = readLocalTrust(settings);
    this.#select = this.#keySet();
  }

  /** Does not wait for the issuer, so a node starts without it. */
  start(): void {
    if (!this.#source) return;
    this.#refresh = this.#clock.every(REFRESH_PERIOD_MS, () => this.#requestFetch());
    this.#requestFetch();
  }

  /**
   * Reads the files that these settings name, asks the issuer again, and returns whether the files have changed. If it
   * throws, all stays as it was.
   */
  reload(settings: OAuthSettings): boolean {
    const [before, local] = [this.#local, readLocalTrust(settings)];
    if (!this.#source && local.keys.length === 0) {
      throw new OperatorError("no signing key would be left, since a new issuer takes a restart");
    }
    this.#local = local;
    this.#select = this.#keySet();
    if (this.#refresh) this.#requestFetch();
    return !isDeepStrictEqual(before, local);
  }

  stop(): void {
    this.#refresh?.cancel();
    this.#refresh = undefined;
    this.#coolDown?.cancel();
    this.#fetching?.abort();
    this.#fetchEnded.notify();
  }

  /**
   * Returns the keys that fit a token's header, and rejects if there is none. During the cool-down an unknown key is
   * waited for and not refused, since strangers could otherwise time their tokens to keep a new key's users out.
   */
  async find(header: JWSHeaderParameters): Promise<CryptoKey[]> {
    let keys = await this.#matching(header);
    if (keys.length === 0 && this.#fetching) {
      await this.#awaitFetch();
      keys = await this.#matching(header);
      if (keys.length === 0 && this.#failure) throw this.#unknownKey();
    }
    // A fetch that was under way already may have been answered before the key was published.
    if (keys.length === 0 && this.#refresh) {
      this.#requestFetch();
      await this.#awaitFetch();
      keys = await this.#matching(header);
    }
    if (keys.length === 0) throw this.#unknownKey();
    return keys;
  }

  #keySet(): ReturnType<typeof createLocalJWKSet> {
    return createLocalJWKSet({ keys: [...this.#local.keys, ...this.#published] });
  }

  async #matching(header: JWSHeaderParameters): Promise<CryptoKey[]> {
    try {
      return [await this.#select({ alg: header.alg, kid: header.kid ?? this.#local.defaultKey })];
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey) return [];
      if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
      const keys: CryptoKey[] = [];
      for await (const key of error) keys.push(key);
      return keys;
    }
  }

  #unknownKey(): Error {
    const why = this.#failure === undefined ? "" : `, and the issuer's keys could not be fetched (${this.#failure})`;
    return tokenRefusal(`no signing key fits its kid and algorithm${why}`);
  }

  async #awaitFetch(): Promise<void> {
    if (this.#waitingCount >= MAX_WAITING_TOKENS) {
      throw tokenRefusal(`its key is unknown, and ${MAX_WAITING_TOKENS} tokens wait for the issuer already`);
    }
    this.#waitingCount++;
    await this.#fetchEnded.next();
    this.#waitingCount--;
  }

  #requestFetch(): void {
    if (this.#coolDown) this.#isFetchWanted = true;
    else if (!this.#fetching) void this.#fetch();
  }

  /** A failure leaves the keys as they were. */
  async #fetch(): Promise<void> {
    const fetching = new AbortController();
    const timeout = this.#clock.after(FETCH_TIMEOUT_MS, () => fetching.abort());
    this.#fetching = fetching;
    this.#isFetchWanted = false;
    try {
      const { keys, name } = await fetchIssuerKeys(this.#source as KeySource, this.#local.ca, fetching.signal);
      this.#published = keys;
      this.#select = this.#keySet();
      this.issuerName = name;
      if (this.#failure) this.#logger.info({}, "the issuer's signing keys are fetched again");
      this.#failure = undefined;
    } catch (error) {
      const reason = (error as Error).message;
      const isNews = reason !== this.#failure && this.#refresh;
      if (isNews) this.#logger.warn({ reason }, "cannot fetch the issuer's signing keys");
      this.#failure = reason;
    }
    timeout.cancel();
    this.#fetching = undefined;
    this.#fetchEnded.notify();
    if (!this.#refresh) return;
    this.#coolDown = this.#clock.after(COOL_DOWN_MS, () => {
      this.#coolDown = undefined;
      if (this.#isFetchWanted) void this.#fetch();
    });
  }
}

function readLocalTrust({ caFile, keyFiles, defaultKey }: OAuthSettings): LocalTrust {
  return {
    ca: caFile && readPem("auth_oauth2.https.cacertfile", caFile, certificatesIn).pem,
    keys: Array.from(keyFiles, ([kid, path]) => ({
      ...readPem(`auth_oauth2.signing_keys.${kid}`, path, publicKeyIn).parsed,
      kid,
    })),
    defaultKey,
  };
}
