import { once } from "node:events";
import type { AddressInfo } from "node:net";
import fastify, { type FastifyInstance, type FastifyServerOptions } from "fastify";
import { type Address, cannotListen, type Server } from "../platform/network/network.ts";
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

export interface HttpPort {
  readonly address: Address;
  /**
   * Whether to add the routes only at the first request. That takes longer than the rest of a node's start, so
   * it suits a node that lives briefly. One that carries traffic would stall meanwhile.
   */
  readonly isLazy: boolean;
}

export function serveMetrics(node: NodeView, history: NodeHistory, port: HttpPort): Promise<Server> {
  const app = createApp(node);
  app.after(() => addMetricRoutes(app, node, history));
  return listen(app, node, "http/prometheus", port);
}

export function serveManagement(node: NodeView, history: NodeHistory, port: HttpPort): Promise<Server> {
  const prefix = node.context.settings["management.path_prefix"] ?? "";
  const routerOptions = { maxParamLength: MAX_PATH_SEGMENT_LENGTH, ignoreTrailingSlash: true };
  const app = createApp(node, { routerOptions, rewriteUrl: pathRewriter(prefix) });
  app.after(() => {
    addApi(app, node, history);
    addConsole(app, prefix);
  });
  return listen(app, node, "http", port);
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
  { httpPorts }: NodeView,
  protocol: string,
  { address, isLazy }: HttpPort,
): Promise<Server> {
  const { server } = app;
  // Fastify adds its routes when it is first asked to be ready, to listen or to close.
  let hasRoutes = !isLazy;
  if (isLazy) {
    server.removeAllListeners("request").on("request", (request, response) => {
      hasRoutes = true;
      void app.ready().then(() => app.routing(request, response));
    });
  }
  await (isLazy ? once(server.listen(address), "listening") : app.listen(address)).catch((cause: Error) => {
    throw cannotListen(address, cause);
  });
  const bound = { host: address.host, port: (server.address() as AddressInfo).port };
  httpPorts.set(protocol, bound);
  const close = (): void => {
    if (isLazy) server.close().closeAllConnections();
    if (hasRoutes) void app.close();
  };
  return { address: bound, close };
}
