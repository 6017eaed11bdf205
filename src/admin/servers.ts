import { createServer, type Server as NetServer } from "node:net";
import fastify, { type FastifyInstance, type FastifyServerOptions } from "fastify";
import { type Address, bind, endpointsOf, formatAddress } from "../platform/network/network.ts";
import type { TlsTerminator } from "../platform/network/tls-terminator.ts";
import { type HttpService, httpAddress } from "../settings/listeners.ts";
import { addApi } from "./api/api.ts";
import { sendError } from "./api/errors.ts";
import { addConsole } from "./console/routes.ts";
import { failIfBroken } from "./faults.ts";
import type { NodeHistory } from "./history/node-history.ts";
import { pathRewriter } from "./http/paths.ts";
import { RequestLimiter } from "./http/request-limiter.ts";
import { Semaphore } from "./http/semaphore.ts";
import { addMetricRoutes } from "./metrics/routes.ts";
import type { NodeView } from "./node-view.ts";

declare module "fastify" {
  interface FastifyInstance {
    readonly requestLimiter: RequestLimiter;
    /** Bounds the replies that keep a whole list of objects in memory while they are sent. */
    readonly longLists: Semaphore;
    /** Reports an error that is Weir's own fault. */
    readonly faulted: (error: unknown, route: string | undefined) => void;
  }
}

const REQUEST_TIMEOUT_MS = 30_000;
const HTTP_LIMITS = {
  requestTimeout: REQUEST_TIMEOUT_MS,
  // Node applies the longer of its two timeouts, so both are set. By default it would check them only every 30 s.
  http: { headersTimeout: REQUEST_TIMEOUT_MS, connectionsCheckingInterval: 1000 },
  connectionTimeout: 120_000,
  forceCloseConnections: true,
} as const;
const MAX_LONG_LISTS = 4;
/** The longest part of a path is the key of a binding: 255 bytes that are each percent-encoded twice, and a hash. */
const MAX_PATH_SEGMENT_LENGTH = 5 * 255 + 32;

export interface HttpOptions {
  /**
   * Whether to add the routes only at the first request. That takes longer than the rest of a node's start, so
   * it suits a node that lives briefly. One that carries traffic would stall meanwhile.
   */
  readonly isLazy: boolean;
}

export interface HttpAddress extends Address {
  /** Such as `https://10.0.0.1:15671`. */
  readonly url: string;
}

export interface HttpServer {
  /** The plain port and then the one with TLS, as far as the settings open them. */
  readonly addresses: readonly HttpAddress[];
  close(): void;
}

export function serveMetrics(node: NodeView, history: NodeHistory, options: HttpOptions): Promise<HttpServer> {
  const app = createApp(node);
  app.after(() => addMetricRoutes(app, node, history));
  return listen(app, node, "prometheus", options);
}

export function serveManagement(node: NodeView, history: NodeHistory, options: HttpOptions): Promise<HttpServer> {
  const prefix = node.context.settings["management.path_prefix"] ?? "";
  const routerOptions = { maxParamLength: MAX_PATH_SEGMENT_LENGTH, ignoreTrailingSlash: true };
  const app = createApp(node, { routerOptions, rewriteUrl: pathRewriter(prefix) });
  app.after(() => {
    addApi(app, node, history);
    addConsole(app, prefix);
  });
  return listen(app, node, "management", options);
}

function createApp(
  node: NodeView,
  routing: Pick<FastifyServerOptions, "routerOptions" | "rewriteUrl"> = {},
): FastifyInstance {
  const { clock, logger } = node.context;
  const app = fastify({ ...HTTP_LIMITS, ...routing, frameworkErrors: (error, _, reply) => sendError(reply, error) });
  app.setErrorHandler((error, _, reply) => sendError(reply, error));
  app.decorate("requestLimiter", new RequestLimiter(app.server));
  app.decorate("longLists", new Semaphore(clock, MAX_LONG_LISTS));
  app.decorate("faulted", (error: unknown, route: string | undefined) => {
    logger.error({ err: error, route }, "an HTTP request failed");
    failIfBroken(node, error);
  });
  return app;
}

async function listen(
  app: FastifyInstance,
  { httpPorts, tls, context: { settings } }: NodeView,
  service: HttpService,
  { isLazy }: HttpOptions,
): Promise<HttpServer> {
  const { server } = app;
  // Fastify adds its routes when it is first asked to be ready, to listen or to close.
  let hasRoutes = !isLazy;
  if (isLazy) {
    server.removeAllListeners("request").on("request", (request, response) => {
      hasRoutes = true;
      void app.ready().then(() => app.routing(request, response));
    });
  } else {
    await app.ready();
  }
  const addresses: HttpAddress[] = [];
  const terminator = tls.get(`${service}.ssl`);
  const tlsPort = terminator && tlsPortOf(app, terminator);
  const close = (): void => {
    server.close();
    tlsPort?.close();
    app.requestLimiter.closeAll();
    if (hasRoutes) void app.close();
  };
  const open = async (scheme: "http" | "https", port: NetServer, wanted: Address): Promise<void> => {
    const { address } = await bind(port, wanted);
    httpPorts.set(service === "management" ? scheme : `${scheme}/${service}`, address);
    addresses.push({ ...address, url: `${scheme}://${formatAddress(address)}` });
  };
  const [plain, secure] = [httpAddress(settings, service, "tcp"), httpAddress(settings, service, "ssl")];
  try {
    if (plain) await open("http", server, plain);
    // Node enforces its timeouts only from this event on, also for the sockets that it is handed.
    else server.emit("listening");
    if (secure && tlsPort) await open("https", tlsPort, secure);
  } catch (error) {
    close();
    throw error;
  }
  return { addresses, close };
}

/** Hands its sockets to the same server as the plain port does, so that both share its routes, logins and limits. */
function tlsPortOf(app: FastifyInstance, terminator: TlsTerminator): NetServer {
  return createServer({ noDelay: true, pauseOnConnect: true }, (tcp) => {
    const giveUpPlace = app.requestLimiter.holdPlace(tcp);
    terminator.handshake(tcp, formatAddress(endpointsOf(tcp).remote), (socket) => {
      giveUpPlace();
      socket.allowHalfOpen = true;
      app.server.emit("connection", socket);
    });
  });
}
