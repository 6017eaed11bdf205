import type { Principal } from "./principal.ts";

/**
 * The node itself, as the user of a shovel whose URI names this broker without a login. It has every permission. Neither
 * the catalog nor a token can give an empty name, so nobody can log in as it or be mistaken for it.
 */
export const INTERNAL_USER: Principal = {
  source: "node",
  name: "",
  tags: ["impersonator"],
  revocation: undefined,
  hasExpired: false,
  mayEnter: (): boolean => true,
  permits: (): boolean => true,
  permitsAny: (): boolean => true,
  refusedKey: (): undefined => undefined,
};
