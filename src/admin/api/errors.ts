import type { FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import { AmqpError } from "../../amqp/errors.ts";
import { conform } from "../../broker/definitions/json.ts";

/** The `error` field for each status. Where RabbitMQ uses that status, the text is the same as its. */
const ERROR_NAMES = {
  400: "bad_request",
  401: "not_authorized",
  403: "forbidden",
  404: "Object Not Found",
  412: "precondition_failed",
  413: "payload_too_large",
  500: "internal_server_error",
  503: "service_unavailable",
} as const;

type ErrorStatus = keyof typeof ERROR_NAMES;

const STATUS_OF_REPLY_CODE: Readonly<Record<number, ErrorStatus>> = { 403: 401, 404: 404, 530: 401 };

export interface ErrorBody {
  readonly error: string;
  readonly reason: string;
}

export class HttpError extends Error {
  readonly status: ErrorStatus;

  constructor(status: ErrorStatus, reason: string) {
    super(reason);
    this.status = status;
  }
}

export function found<T>(thing: T | undefined, what: string): T {
  if (thing === undefined) throw new HttpError(404, `no ${what}`);
  return thing;
}

/** Checks a request's parameters, query or body. */
export function parse<T>(schema: z.ZodType<T>, given: unknown, subject: string = "the body"): T {
  return conform(schema, given ?? {}, subject);
}

export function sendError(reply: FastifyReply, error: unknown): FastifyReply {
  const { status, message } = asHttpError(error);
  if (status === 500) reply.server.faulted(error, reply.request.routeOptions.url);
  if (status === 401) reply.header("www-authenticate", challengeFor(reply.request));
  return reply.code(status).send({ error: ERROR_NAMES[status], reason: message } satisfies ErrorBody);
}

/** A browser answers the challenge `Basic` with a password dialog of its own, which must not open over the console. */
function challengeFor({ headers, routeOptions }: FastifyRequest): string {
  const isSession = /^bearer /i.test(headers.authorization ?? "") || routeOptions.url === "/api/session";
  return isSession ? 'Bearer realm="Weir"' : 'Basic realm="Weir", charset="UTF-8"';
}

function asHttpError(error: unknown): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof AmqpError) {
    return new HttpError(STATUS_OF_REPLY_CODE[error.replyCode] ?? 400, error.explanation);
  }
  // An error with which fastify refuses a request has a status. Any other is a bug, whose text is for the log alone.
  const { statusCode = 500, message } = error as Error & { statusCode?: number };
  if (statusCode >= 500) return new HttpError(500, "the node's log has the cause");
  return new HttpError(statusCode === 413 ? 413 : 400, message);
}
