// An issuer on loopback. Its tokens are signed with node:crypto, so that they owe nothing to the broker's library.
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { fileURLToPath } from "node:url";

export const certificate = (name) => fileURLToPath(new URL(`../access/certificates/${name}`, import.meta.url));
export const encode = (json) => Buffer.from(JSON.stringify(json)).toString("base64url");
export const EVERY_SCOPE = "weir.configure:*/* weir.write:*/*/* weir.read:*/*/* weir.tag:administrator";
export const inSeconds = (seconds) => Math.floor(Date.now() / 1000) + seconds;

const KEY_TYPES = {
  ES256: ["ec", { namedCurve: "P-256" }],
  RS256: ["rsa", { modulusLength: 2048 }],
  EdDSA: ["ed25519"],
};

export function makeKey(kid, alg = "ES256") {
  return { kid, alg, ...generateKeyPairSync(...KEY_TYPES[alg]) };
}

export function signed({ kid, alg, privateKey: key }, claims) {
  const content = `${encode({ alg, kid })}.${encode(claims)}`;
  const signature = sign(alg === "EdDSA" ? null : "sha256", Buffer.from(content), { key, dsaEncoding: "ieee-p1363" });
  return `${content}.${signature.toString("base64url")}`;
}

export class Issuer {
  keys = [makeKey("first")];
  /** The path and query of each request. */
  requests = [];
  /** If set, it gets each request's response, and a function that sends the proper one. */
  intercept;
  /** Fields that replace those of the discovery document. */
  discovery = {};
  #server = createServer({
    cert: readFileSync(certificate("server.crt")),
    key: readFileSync(certificate("server.key")),
  });

  async start() {
    this.#server.on("request", ({ url }, response) => {
      const reply = () => response.end(JSON.stringify(this.#document(url)));
      this.requests.push(url);
      if (this.intercept) this.intercept(response, reply);
      else reply();
    });
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `https://127.0.0.1:${this.#server.address().port}/realm`;
    return this;
  }

  stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  get settings() {
    return {
      "auth_backends.1": "rabbit_auth_backend_oauth2",
      "auth_backends.2": "internal",
      "auth_oauth2.resource_server_id": "weir",
      "auth_oauth2.issuer": this.url,
      "auth_oauth2.https.cacertfile": certificate("ca.crt"),
    };
  }

  claims(claims) {
    return { iss: this.url, aud: ["other", "weir"], sub: "ada", exp: inSeconds(3600), scope: EVERY_SCOPE, ...claims };
  }

  token(claims = {}, key = this.keys[0]) {
    return signed(key, this.claims(claims));
  }

  #document(url) {
    if (url !== "/keys") return { issuer: this.url, jwks_uri: new URL("/keys", this.url), ...this.discovery };
    return {
      keys: this.keys.map(({ kid, publicKey }) => ({ ...publicKey.export({ format: "jwk" }), kid, use: "sig" })),
    };
  }
}
