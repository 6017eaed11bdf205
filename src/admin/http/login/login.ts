import type { FastifyRequest } from "fastify";
import { AmqpError } from "../../../amqp/errors.ts";
import type { Credentials } from "../../../broker/access/authenticator.ts";
import { asToken } from "../../../broker/access/oauth/token-text.ts";
import type { Principal } from "../../../broker/access/principal.ts";
import { endpointsOf, isLoopback } from "../../../platform/network/network.ts";
import { httpBackends } from "../../../settings/oauth.ts";
import { HttpError } from "../../api/errors.ts";
import type { NodeView } from "../../node-view.ts";
import type { LoginSessions } from "./sessions.ts";

const BEARER = /^bearer +(?<token>\S+)$/i;
const BASIC = /^basic +(?<encoded>\S+)$/i;
/** A proxy on this host connects over loopback, whoever its client is. */
const PROXY_HEADERS = ["forwarded", "x-forwarded-for", "x-real-ip"];

/** A browser adds the credentials that it remembers to any page's request, but it also says whose page that is. */
export function refuseOtherSites({ headers }: FastifyRequest): void {
  const { origin, host, "sec-fetch-site": site } = headers;
  const isOurs = site ? site === "same-origin" || site === "none" : !origin || URL.parse(origin)?.host === host;
  if (!isOurs) throw new HttpError(403, "requests from the pages of other sites are refused");
}

/** Returns the user behind a request, which has a name and a password, an OAuth 2 token, or a session's token. */
export async function logIn(node: NodeView, sessions: LoginSessions, request: FastifyRequest): Promise<Principal> {
  const token = tokenOf(request);
  if (token === undefined || asToken(token)) return authenticate(node, request, credentialsOf(request));
  const credentials = await sessions.credentialsOf(token);
  if (credentials === undefined) throw new HttpError(401, "the session has ended");
  // A user who is bound to loopback is still checked at each request.
  return node.broker.authenticator.logIn(credentials, isLocal(request), httpBackends(node.context.settings));
}

export async function authenticate(
  { broker, context: { logger, settings } }: NodeView,
  request: FastifyRequest,
  credentials: Credentials | undefined,
  takesPasswords: boolean = !settings["management.disable_basic_auth"],
): Promise<Principal> {
  try {
    if (credentials) {
      if ("password" in credentials && !takesPasswords) {
        throw new AmqpError("ACCESS_REFUSED", "management.disable_basic_auth allows only bearer tokens");
      }
      const user = await broker.authenticator.logIn(credentials, isLocal(request), httpBackends(settings));
      broker.counters.logins.http.succeeded++;
      return user;
    }
  } catch (error) {
    if (!(error instanceof AmqpError)) throw error;
    broker.counters.logins.http.failed++;
    logger.warn({ client: endpointsOf(request.socket).remote.host, reason: error.message }, "HTTP login refused");
  }
  if (broker.catalog.nodes.size > 0) throw new HttpError(401, "Login failed");
  throw new HttpError(503, "this node has not joined its cluster, and so knows no user but its own default_user");
}

export function tokenOf({ headers }: FastifyRequest): string | undefined {
  return BEARER.exec(headers.authorization ?? "")?.groups?.token;
}

export function credentialsOf(request: FastifyRequest): Credentials | undefined {
  const token = tokenOf(request);
  if (token !== undefined) return { token };
  const pair = Buffer.from(BASIC.exec(request.headers.authorization ?? "")?.groups?.encoded ?? "", "base64");
  const colon = pair.indexOf(":");
  return colon < 0 ? undefined : { name: pair.toString("utf8", 0, colon), password: pair.subarray(colon + 1) };
}

/** The name counts too, since any site can point its own at 127.0.0.1 and have its page log in as guest. */
function isLocal({ ip, hostname, headers }: FastifyRequest): boolean {
  if (PROXY_HEADERS.some((name) => name in headers)) return false;
  const host = hostname.replace(/^\[(.*)\]$/, "$1");
  return isLoopback({ host: ip, port: 0 }) && (host.toLowerCase() === "localhost" || isLoopback({ host, port: 0 }));
}
