import type { FastifyInstance } from "fastify";
import { stringifyExactly } from "../../amqp/exact-json.ts";
import { readJson } from "../../broker/definitions/json.ts";
import { DIALECT } from "../../protocols/amqp091/handshake.ts";
import type { NodeView } from "../node-view.ts";
import { logIn, refuseOtherSites } from "./access.ts";
import { addBindingRoutes } from "./binding-routes.ts";
import { addClientRoutes } from "./client-routes.ts";
import { addClusterRoutes } from "./cluster/cluster-routes.ts";
import { addFeatureRoutes } from "./cluster/feature-routes.ts";
import { addFlowRoute } from "./cluster/flow.ts";
import { addHealthRoutes } from "./cluster/health-routes.ts";
import { addLimitRoutes } from "./cluster/limit-routes.ts";
import { addMemberRoutes } from "./cluster/member-routes.ts";
import { addNodeRoutes } from "./cluster/node-routes.ts";
import { addDefinitionRoutes } from "./definition-routes.ts";
import { HttpError } from "./errors.ts";
import { addExchangeRoutes } from "./exchange-routes.ts";
import { LargeBodies } from "./large-bodies.ts";
import { addMessageRoutes } from "./message-routes.ts";
import { addQueueRoutes } from "./queue-routes.ts";
import { Reports } from "./reports/reports.ts";
import { accessResources } from "./resources/access-resources.ts";
import { policyResources } from "./resources/policy-resources.ts";
import { addProtectionRoutes } from "./resources/protection-routes.ts";
import { addResource } from "./resources/resource.ts";
import { addUserRoutes } from "./resources/user-routes.ts";
import { type Tag, Visitor } from "./visitor.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route also answers while the node serves no clients, from what it knows by itself. */
    readonly answersAlways?: boolean;
    /** While the node serves no clients, the route answers as a check that has failed. */
    readonly isHealthCheck?: boolean;
    /** What it takes, if less than `administrator`. */
    readonly tag?: Tag;
  }
  interface FastifyRequest {
    visitor: Visitor;
  }
}

const OUT_OF_SERVICE = "the node is starting, stopping or cut off";
const FAILED_CHECK = { status: "failed", reason: OUT_OF_SERVICE } as const;

/** The management API. A route is for administrators and for a node in service, unless it says otherwise. */
export function addApi(app: FastifyInstance, node: NodeView): void {
  app.setNotFoundHandler(() => {
    throw new HttpError(404, "Not Found");
  });
  readBodiesAsJson(app);
  app.setReplySerializer((json) => stringifyExactly(json));
  addOpenRoutes(app, node);
  const reports = new Reports(app, node);
  const largeBodies = new LargeBodies(node.broker.budget, node.context.pools.uploads);
  app.register(
    async (api) => {
      api.decorateRequest("visitor");
      api.addHook("onRequest", async (request, reply) => {
        reply.headers({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
        refuseOtherSites(request);
        const { answersAlways, isHealthCheck, tag = "administrator" } = request.routeOptions.config;
        if (!node.listener.isServing && !answersAlways) {
          if (isHealthCheck) return reply.code(503).send(FAILED_CHECK);
          throw new HttpError(503, OUT_OF_SERVICE);
        }
        request.visitor = new Visitor(node.broker, logIn(node, request), request.params);
        request.visitor.require(tag);
        app.admission.admit(reply);
        return undefined;
      });
      addClusterRoutes(api, node);
      addMemberRoutes(api, node);
      addFlowRoute(api, node);
      addNodeRoutes(api, node, reports);
      addClientRoutes(api, node, reports);
      addQueueRoutes(api, node, reports);
      addExchangeRoutes(api, node, reports);
      addBindingRoutes(api, node);
      addMessageRoutes(api, node, largeBodies);
      addDefinitionRoutes(api, node, largeBodies);
      addHealthRoutes(api, node, reports);
      addLimitRoutes(api, node);
      addFeatureRoutes(api);
      addUserRoutes(api, node);
      addProtectionRoutes(api, node);
      for (const resource of [...accessResources(node.broker, reports), ...policyResources(node.broker)]) {
        addResource(api, node, resource);
      }
    },
    { prefix: "/api" },
  );
}

/** Scripts written for RabbitMQ send JSON under any content type, and that type with no body. */
function readBodiesAsJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, async (_: unknown, body: Buffer) => readJson(body, "the body"));
}

/** These need no login. */
function addOpenRoutes(app: FastifyInstance, { listener }: NodeView): void {
  app.get("/api/version", (_, reply) => reply.type("application/json").send(JSON.stringify(DIALECT.version)));
  app.get("/api/auth", () => ({ oauth_enabled: false }));
  app.get("/api/health/checks/below-node-connection-limit", (_, reply) => {
    if (!listener.isFull) return reply.send({ status: "ok" });
    const reason = "The node has all the connections that it may";
    return reply
      .code(503)
      .send({ status: "failed", reason, limit: listener.maxConnections, connections: listener.connections.size });
  });
  for (const check of ["ready-to-serve-clients", "is-in-service", "reached-target-cluster-size"]) {
    app.get(`/api/health/checks/${check}`, (_, reply) =>
      listener.isServing ? reply.send({ status: "ok" }) : reply.code(503).send(FAILED_CHECK),
    );
  }
}
