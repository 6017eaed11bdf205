import { AmqpError } from "../../amqp/errors.ts";

/** Bytes that are not the AMQP 1.0 they should be, or that pass a limit. `explanation` names the cause. */
export class DecodeError extends AmqpError {
  constructor(explanation: string) {
    super("FRAME_ERROR", explanation);
  }
}
