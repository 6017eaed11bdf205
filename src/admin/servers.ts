import type { AddressInfo } from "node:net";
import fastify, { type FastifyInstance } from "fastify";
import { type Address, cannotListen, type Server } from "../platform/network.ts";
import { addApi } from "./api/api.ts";
import { sendError } from "./api/errors.ts";
import { addDashboard } from "./dashboard/routes.ts";
import { addMetricRoutes } from "./metric-routes.ts";
import type { NodeView } from "./node-view.ts";

const REQUEST_TIMEOUT_MS = 30_000;
const HTTP_LIMITS = {
  requestTimeout: REQUEST_TIMEOUT_MS,
  // Node allows a request the longer of its two timeouts, and by itself looks only every 30 s.
  http: { headersTimeout: REQUEST_TIMEOUT_MS, connectionsCheckingInterval: 1000 },
  connectionTimeout: 120_000,
  forceCloseConnections: true,
} as const;
const MAX_HTTP_CONNECTIONS = 128;
/** The key of a binding: 255 bytes that are each percent-encoded twice, and a hash. */
const MAX_PATH_SEGMENT_LENGTH = 5 * 255 + 32;

export function serveMetrics(node: NodeView, address: Address): Promise<Server> {
  const app = fastify(HTTP_LIMITS);
  addMetricRoutes(app, node);
  return listen(app, address);
}

export function serveManagement(node: NodeView, address: Address): Promise<Server> {
  const app = fastify({
    ...HTTP_LIMITS,
    routerOptions: { maxParamLength: MAX_PATH_SEGMENT_LENGTH, ignoreTrailingSlash: true },
    frameworkErrors: (error, _, reply) => sendError(reply, error, node.context.logger),
  });
  addApi(app, node);
  addDashboard(app);
  return listen(app, address);
}

async function listen(app: FastifyInstance, address: Address): Promise<Server> {
  app.server.maxConnections = MAX_HTTP_CONNECTIONS;
  await app.listen(address).catch((cause: Error) => {
    throw cannotListen(address, cause);
  });
  const { port } = app.server.address() as AddressInfo;
  return { address: { host: address.host, port }, close: (): void => void app.close() };
}
