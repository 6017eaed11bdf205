import { AmqpError } from "../../amqp/errors.ts";
import type { ErrorFields } from "../../amqp10/frames/encode.ts";
import { DecodeError } from "../../amqp10/types/decode-error.ts";
import { InternalExchange } from "../../broker/access/caller.ts";
import { ForeignUserId } from "../../broker/publish/publisher.ts";

/** Which endpoint an error ends. */
export type ErrorScope = "link" | "session" | "connection";

/** With this, an error fits the smallest frame that a client may ask for. */
const MAX_DESCRIPTION_BYTES = 400;

const ACCESS_REFUSED = 403;
/** By the reply code of AMQP 0-9-1, in which the broker states its refusals. */
const CONDITIONS: Readonly<Record<number, string>> = {
  320: "connection:forced",
  [ACCESS_REFUSED]: "unauthorized-access",
  404: "not-found",
  405: "resource-locked",
  406: "precondition-failed",
  501: "connection:framing-error",
  502: "decode-error",
  506: "resource-limit-exceeded",
  540: "not-implemented",
};

/** A refusal that only AMQP 1.0 has. */
export class EndpointError extends AmqpError {
  readonly scope: ErrorScope;
  /** Without `amqp:` in front. */
  readonly condition: string;

  constructor(scope: ErrorScope, condition: string, explanation: string) {
    super("NOT_ALLOWED", explanation);
    this.scope = scope;
    this.condition = condition;
  }
}

/** For an error that came of what a link did. Clients take a missing permission for one only if it ends the session. */
export function scopeOf(error: AmqpError): ErrorScope {
  if (error instanceof EndpointError) return error.scope;
  return error.replyCode === ACCESS_REFUSED && !(error instanceof InternalExchange) ? "session" : "link";
}

export function isAboutAccess(error: AmqpError): boolean {
  return error.replyCode === ACCESS_REFUSED || error instanceof ForeignUserId;
}

export function fieldsOf(error: AmqpError): ErrorFields {
  const description = Buffer.from(error.explanation).toString("utf8", 0, MAX_DESCRIPTION_BYTES);
  return { condition: `amqp:${conditionOf(error)}`, description };
}

function conditionOf(error: AmqpError): string {
  if (error instanceof EndpointError) return error.condition;
  if (error instanceof DecodeError) return "decode-error";
  return error instanceof ForeignUserId ? "unauthorized-access" : (CONDITIONS[error.replyCode] ?? "not-allowed");
}
