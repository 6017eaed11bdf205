// What a client is told when the broker closes its connection.
import { AmqpError } from "../../amqp/errors.ts";
import { FRAME_BODY, FRAME_HEARTBEAT, FRAME_METHOD } from "../../amqp/frames.ts";
import type { Logger } from "../../platform/logger.ts";
import type { Frame } from "./frame-stream.ts";

/** With its cause, which the client may not know. */
export function logRefusal(error: AmqpError, connection: string, logger: Logger): void {
  const cause = error.cause instanceof Error ? error.cause.message : undefined;
  logger.warn({ connection, error: error.replyText, cause }, "connection closed by the broker");
}

export function misplaced({ type, channel }: Frame): AmqpError {
  const isKnown = (type >= FRAME_METHOD && type <= FRAME_BODY) || type === FRAME_HEARTBEAT;
  if (!isKnown) return new AmqpError("FRAME_ERROR", `type ${type}: unknown_frame`);
  return new AmqpError("UNEXPECTED_FRAME", `a frame of type ${type} does not belong on channel ${channel}`);
}
