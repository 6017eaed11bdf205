// What can be told of a token without `jose`, which only a node that takes tokens loads.

export const MAX_TOKEN_BYTES: number = 16 * 1024;

/** Three parts in base64url, of which the first is a JSON object. An unsigned token has an empty third. */
const JWT = /^e[wy][\w-]{16,}\.[\w-]+\.[\w-]*$/;
const JWT_WITHIN = /(?<![\w-])e[wy][\w-]{16,}\.[\w.-]*/g;

/** Returns the secret as text if it has the form of a JWT. One that was read from a file may have spaces around it. */
export function asToken(secret: string | Buffer): string | undefined {
  return JWT.exec(secret.toString().trim())?.[0];
}

/** For what is logged of a client's own text, such as a user name that it has swapped with the password. */
export function withoutTokens(text: string): string {
  return text.replace(JWT_WITHIN, "(a token)");
}
