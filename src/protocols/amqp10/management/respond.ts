// Management over a pair of links: HTTP's methods, paths and statuses, as RabbitMQ's clients use them.
import { rethrowUnlessRefusal } from "../../../amqp/errors.ts";
import { type AmqpValue, stringValue } from "../../../amqp10/types/value.ts";
import { deleteBinding, getBindings, postBinding } from "./bindings.ts";
import { deleteExchange, putExchange } from "./exchanges.ts";
import type { ManagementHost } from "./host.ts";
import { percentDecode } from "./input.ts";
import {
  decodeRequest,
  encodeResponse,
  type ManagementRequest,
  type ManagementResponse,
  NO_CONTENT,
  REQUEST_MAX_BYTES,
} from "./messages.ts";
import { deleteQueue, getQueue, purgeQueue, putQueue } from "./queues.ts";
import { badRequest, isAccessRefused, StatusError } from "./status.ts";

export type { ManagementHost };

interface RoutedRequest {
  readonly host: ManagementHost;
  /** What the route's pattern captures, still percent-encoded. */
  readonly part: string;
  readonly query: URLSearchParams;
  readonly body: AmqpValue;
}

type RequestHandler = (request: RoutedRequest) => Promise<ManagementResponse>;

/** For a path that names a queue or an exchange. */
function named(
  handle: (host: ManagementHost, name: string, body: AmqpValue) => Promise<ManagementResponse>,
): RequestHandler {
  return ({ host, part, body }) => handle(host, percentDecode(part), body);
}

const ROUTES: readonly (readonly [path: RegExp, methods: Readonly<Record<string, RequestHandler>>])[] = [
  [/^\/queues\/([^/]*)$/, { GET: named(getQueue), PUT: named(putQueue), DELETE: named(deleteQueue) }],
  [/^\/queues\/([^/]*)\/messages$/, { DELETE: named(purgeQueue) }],
  [/^\/exchanges\/([^/]*)$/, { PUT: named(putExchange), DELETE: named(deleteExchange) }],
  [
    /^\/bindings$/,
    { GET: ({ host, query }) => getBindings(host, query), POST: ({ host, body }) => postBinding(host, body) },
  ],
  [/^\/bindings\/([^/]*)$/, { DELETE: ({ host, part }) => deleteBinding(host, part) }],
  [/^\/auth\/tokens$/, { PUT: putToken }],
];

/**
 * Takes a whole encoded message, and returns the whole encoded response. It rejects only with what ends the pair:
 * `ACCESS_REFUSED` for a missing permission, and `SYNTAX_ERROR` for a request that cannot be decoded.
 */
export async function respond(request: Buffer, host: ManagementHost): Promise<Buffer> {
  const decoded = decodeRequest(request);
  return encodeResponse(decoded, await route(decoded, request.length, host).catch(responseToFailure));
}

async function route(request: ManagementRequest, sizeBytes: number, host: ManagementHost): Promise<ManagementResponse> {
  const { target, method, replyTo = "$me", body } = request;
  if (sizeBytes > REQUEST_MAX_BYTES) {
    throw new StatusError(413, `the request has ${sizeBytes} bytes, and the limit is ${REQUEST_MAX_BYTES}`);
  }
  if (target === undefined || method === undefined) {
    throw badRequest("a request needs its path in 'to', and its method in 'subject'");
  }
  if (replyTo !== "$me") throw badRequest(`reply-to must be '$me', not '${replyTo}'`);
  const [path = ""] = target.split("?", 1);
  for (const [pattern, methods] of ROUTES) {
    const match = pattern.exec(path);
    if (!match) continue;
    const handle = Object.hasOwn(methods, method) ? methods[method] : undefined;
    if (!handle) throw new StatusError(405, `${path} takes ${Object.keys(methods).join(", ")}, and not '${method}'`);
    return handle({ host, part: match[1] ?? "", query: new URLSearchParams(target.slice(path.length)), body });
  }
  throw new StatusError(404, `no such path '${path}'`);
}

async function putToken({ host, body }: RoutedRequest): Promise<ManagementResponse> {
  if (body.type !== "binary") throw badRequest(`the token must be an amqp-value with a binary, not ${body.type}`);
  await host.renewToken(body.value).catch((error: unknown) => {
    rethrowUnlessRefusal(error);
    throw new StatusError(401, error.explanation);
  });
  return NO_CONTENT;
}

function responseToFailure(error: unknown): ManagementResponse {
  if (error instanceof StatusError) return { status: error.status, body: stringValue(error.message) };
  rethrowUnlessRefusal(error);
  if (isAccessRefused(error)) throw error;
  return { status: 400, body: stringValue(error.explanation) };
}
