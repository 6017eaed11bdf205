import { OperatorError } from "../../platform/operator-error.ts";

export const CONNECTION_FORCED = 320;
export const ACCESS_REFUSED = 403;
export const NOT_FOUND = 404;

/** Why a client's connection or channel has ended. The message names the broker, and `reason` is the cause alone. */
export class ClientFailure extends OperatorError {
  readonly reason: string;
  /** Whether a new connection may succeed. Otherwise the broker objects to what was sent, and would do so again. */
  readonly isTransient: boolean;

  constructor(context: string, reason: string, isTransient: boolean) {
    super(`${context}: ${reason}`);
    this.reason = reason;
    this.isTransient = isTransient;
  }
}

/** The broker has closed the channel or the connection, and said why. */
export class BrokerRefusal extends ClientFailure {
  readonly code: number;

  constructor(address: string, closed: "channel" | "connection", reply: { replyCode: number; replyText: string }) {
    super(`${address} closed the ${closed}`, reply.replyText, reply.replyCode === CONNECTION_FORCED);
    this.code = reply.replyCode;
  }
}

/** The code with which the broker closed a channel or a connection. A socket's failure has none. */
export function replyCode(error: unknown): number | undefined {
  return error instanceof BrokerRefusal ? error.code : undefined;
}

/** An error's message. A connection that fails on every address of a host has one for each. */
export function explain(error: unknown): string {
  if (error instanceof AggregateError) return error.errors.map(explain).join(", ");
  return (error instanceof Error ? error.message : String(error)).trim();
}
