import { decodeProtectedHeader, errors, jwtVerify } from "jose";
import { AmqpError } from "../../../amqp/errors.ts";
import type { Clock } from "../../../platform/clock.ts";
import type { Logger } from "../../../platform/logger.ts";
import type { OAuthSettings } from "../../../settings/oauth.ts";
import { type Claims, grantOf, tokenRefusal } from "./claims.ts";
import { SigningKeys } from "./signing-keys.ts";
import { MAX_TOKEN_BYTES, withoutTokens } from "./token-text.ts";
import { hasGrantExpired, type TokenGrant } from "./token-user.ts";

/** How far the issuer's clock may be ahead of the node's, so that a token is valid as soon as it is made. */
const CLOCK_SKEW_SECONDS = 60;
const MAX_REASON_LENGTH = 200;
const EXPIRED = "it has expired";

/** Checks OAuth 2 access tokens. Import it only where tokens are configured, since it loads `jose`. */
export class TokenVerifier {
  readonly keys: SigningKeys;
  readonly #settings: OAuthSettings;
  readonly #clock: Clock;

  /** Throws an OperatorError if a file that the settings name cannot be used. */
  constructor(settings: OAuthSettings, clock: Clock, logger: Logger) {
    this.#settings = settings;
    this.#clock = clock;
    this.keys = new SigningKeys(settings, clock, logger);
  }

  /** Rejects with a refusal, which has nothing of the token. */
  async verify(token: string): Promise<TokenGrant> {
    if (token.length > MAX_TOKEN_BYTES) throw tokenRefusal(`it is longer than ${MAX_TOKEN_BYTES / 1024} KiB`);
    const claims = await this.#claimsOf(token).catch((error: Error) => {
      if (error instanceof AmqpError) throw error;
      // A strange header or key makes `jose` and WebCrypto throw errors of many classes. They carry the claims.
      const isExpired = error instanceof errors.JWTExpired;
      throw tokenRefusal(isExpired ? EXPIRED : withoutTokens(error.message).slice(0, MAX_REASON_LENGTH));
    });
    this.#checkIssuer(claims);
    const grant = grantOf(claims, this.#settings);
    if (hasGrantExpired(grant, this.#clock)) throw tokenRefusal(EXPIRED);
    return grant;
  }

  async #claimsOf(token: string): Promise<Claims> {
    const { algorithms } = this.#settings;
    const header = decodeProtectedHeader(token);
    if (!algorithms.includes(header.alg as string)) {
      throw tokenRefusal(`its algorithm is not one of ${algorithms.join(", ")}`);
    }
    for (const key of await this.keys.find(header)) {
      try {
        const options = { currentDate: new Date(this.#clock.wallMs()), clockTolerance: CLOCK_SKEW_SECONDS };
        return (await jwtVerify(token, key, options)).payload;
      } catch (error) {
        if (!(error instanceof errors.JWSSignatureVerificationFailed)) throw error;
      }
    }
    throw tokenRefusal("its signature is wrong");
  }

  /** Some providers sign the tokens of all their customers with the same keys. */
  #checkIssuer({ iss }: Claims): void {
    const { issuer } = this.#settings;
    if (issuer === undefined) return;
    const isOurs = typeof iss === "string" && (iss.replace(/\/$/, "") === issuer || iss === this.keys.issuerName);
    if (!isOurs) throw tokenRefusal(`its issuer is not ${issuer}`);
  }
}
