// RabbitMQ's scheme, so that its users can be imported: base64 of a salt and the hash of salt and password.

import { createHash, timingSafeEqual } from "node:crypto";
import { assert } from "../platform/assert.ts";

export const SALT_BYTES = 4;
export const HASH_ALGORITHMS = ["sha256", "sha512", "md5"] as const;

export type HashAlgorithm = (typeof HASH_ALGORITHMS)[number];

export function hashPassword(password: string | Uint8Array, salt: Uint8Array): string {
  assert(salt.length === SALT_BYTES, "a salt has four bytes");
  return Buffer.concat([salt, digest(password, salt)]).toString("base64");
}

/** Takes the same time wherever the difference lies. No password matches an empty or malformed hash. */
export function passwordMatches(
  password: string | Uint8Array,
  passwordHash: string,
  algorithm?: HashAlgorithm,
): boolean {
  const stored = Buffer.from(passwordHash, "base64");
  const expected = stored.subarray(SALT_BYTES);
  const actual = digest(password, stored.subarray(0, SALT_BYTES), algorithm);
  return expected.length === actual.length && timingSafeEqual(expected, actual);
}

function digest(password: string | Uint8Array, salt: Uint8Array, algorithm: HashAlgorithm = "sha256"): Buffer {
  return createHash(algorithm).update(salt).update(password).digest();
}
