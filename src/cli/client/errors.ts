// amqplib tells most failures apart only by their words.

export const CONNECTION_FORCED = 320;
export const NOT_FOUND = 404;

/** The code with which the broker closed a channel or a connection. A socket's failure has none. */
export function replyCode(error: unknown): number | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "number" ? error.code : undefined;
}

export function isLoginRefused(error: Error): boolean {
  return error.message.includes("403 (ACCESS-REFUSED)");
}

/** The cause in a few words: the broker's own, where it gave any. */
export function explain(error: unknown): string {
  if (error instanceof AggregateError) return error.errors.map(explain).join(", ");
  const message = error instanceof Error ? error.message : String(error);
  if (message.startsWith("Expected ConnectionOpenOk")) return "the virtual host is missing or closed to this user";
  return /with message "(?<replyText>.*)"$/s.exec(message)?.groups?.replyText ?? message;
}
