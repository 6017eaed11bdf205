// What a client is told when the broker closes its connection.
import { AmqpError } from "../amqp/errors.ts";
import { FRAME_BODY, FRAME_HEARTBEAT, FRAME_METHOD } from "../amqp/frames.ts";
import type { Logger } from "../platform/logger.ts";
import type { Frame } from "./frame-stream.ts";

/** Logs all of an error, and answers the part that the client may know. */
export function explain(error: unknown, connection: string, logger: Logger): AmqpError {
  if (!(error instanceof AmqpError)) {
    logger.error({ connection, err: error }, "connection closed by a fault in the broker");
    return new AmqpError("INTERNAL_ERROR", "see the broker's log");
  }
  const cause = error.cause instanceof Error ? error.cause.message : undefined;
  logger.warn({ connection, error: error.replyText, cause }, "connection closed by the broker");
  return error;
}

export function misplaced({ type, channel }: Frame): AmqpError {
  const isKnown = (type >= FRAME_METHOD && type <= FRAME_BODY) || type === FRAME_HEARTBEAT;
  if (!isKnown) return new AmqpError("FRAME_ERROR", `type ${type}: unknown_frame`);
  return new AmqpError("UNEXPECTED_FRAME", `a frame of type ${type} does not belong on channel ${channel}`);
}
