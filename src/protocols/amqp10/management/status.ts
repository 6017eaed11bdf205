import { type AmqpError, rethrowUnlessRefusal } from "../../../amqp/errors.ts";

const ACCESS_REFUSED = 403;
const PRECONDITION_FAILED = 406;

/** A request that cannot be met. The client gets the status and the reason, and may go on. */
export class StatusError extends Error {
  readonly status: number;

  constructor(status: number, reason: string) {
    super(reason);
    this.status = status;
  }
}

export function badRequest(reason: string): StatusError {
  return new StatusError(400, reason);
}

export function isAccessRefused(error: AmqpError): boolean {
  return error.replyCode === ACCESS_REFUSED;
}

/**
 * Runs a check whose refusal is to get this status. Reserved names are checked so before the broker is asked, since
 * it refuses them with the same code as a missing permission, which ends the session.
 */
export function checkFor<T>(status: number, check: () => T): T {
  try {
    return check();
  } catch (error) {
    rethrowUnlessRefusal(error);
    throw new StatusError(status, error.explanation);
  }
}

/** For the `catch` of a declare: gives the catalog's refusal of its properties this status. */
export function refuseDeclare(error: unknown, status: number): never {
  rethrowUnlessRefusal(error);
  throw error.replyCode === PRECONDITION_FAILED ? new StatusError(status, error.explanation) : error;
}
