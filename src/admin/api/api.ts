import type { FastifyInstance } from "fastify";
import { DIALECT } from "../../amqp/dialect.ts";
import { stringifyExactly } from "../../amqp/exact-json.ts";
import { readJson } from "../../broker/definitions/json.ts";
import type { NodeHistory } from "../history/node-history.ts";
import { logIn, refuseOtherSites } from "../http/login/login.ts";
import { addLoginRoutes, addSessionRoutes } from "../http/login/session-routes.ts";
import { LoginSessions } from "../http/login/sessions.ts";
import type { NodeView } from "../node-view.ts";
import { addClientRoutes } from "./client-routes.ts";
import { addBackupRoute } from "./cluster/backup-route.ts";
import { addClusterRoutes } from "./cluster/cluster-routes.ts";
import { addFeatureRoutes } from "./cluster/feature-routes.ts";
import { addFlowRoute } from "./cluster/flow-route.ts";
import { addHealthRoutes } from "./cluster/health-routes.ts";
import { addLimitRoutes } from "./cluster/limit-routes.ts";
import { addMemberRoutes } from "./cluster/member-routes.ts";
import { addNodeRoutes } from "./cluster/node-routes.ts";
import { HttpError } from "./errors.ts";
import { addEventRoutes } from "./event-routes.ts";
import { LargeBodies } from "./large-bodies.ts";
import { addBrowseRoutes } from "./messages/browse-routes.ts";
import { addJobRoutes } from "./messages/job-routes.ts";
import { addMessageRoutes } from "./messages/message-routes.ts";
import { Reports } from "./reports/reports.ts";
import { Requester, type Tag } from "./requester.ts";
import { accessResources } from "./resources/access-resources.ts";
import { policyResources } from "./resources/policy-resources.ts";
import { addProtectionRoutes } from "./resources/protection-routes.ts";
import { addResource } from "./resources/resource.ts";
import { addShovelRoutes } from "./resources/shovel-routes.ts";
import { addUserRoutes } from "./resources/user-routes.ts";
import { addBindingRoutes } from "./topology/binding-routes.ts";
import { addDefinitionRoutes } from "./topology/definition-routes.ts";
import { addExchangeRoutes } from "./topology/exchange-routes.ts";
import { addQueueRoutes } from "./topology/queue-routes.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route also replies while the node is out of service, with what the node knows by itself. */
    readonly answersAlways?: boolean;
    /** While the node is out of service, the route replies as a health check that has failed. */
    readonly isHealthCheck?: boolean;
    /** The tag that a user needs for the route. The default is `administrator`. */
    readonly tag?: Tag;
  }
  interface FastifyRequest {
    requester: Requester;
  }
}

const OUT_OF_SERVICE = "the node is starting, stopping or cut off";
const FAILED_CHECK = { status: "failed", reason: OUT_OF_SERVICE } as const;

/** The management API. A route is for administrators and for a node in service, unless it says otherwise. */
export function addApi(app: FastifyInstance, node: NodeView, history: NodeHistory): void {
  app.setNotFoundHandler(() => {
    throw new HttpError(404, "Not Found");
  });
  readBodiesAsJson(app);
  app.setReplySerializer((json) => stringifyExactly(json));
  addOpenRoutes(app, node);
  const sessions = new LoginSessions(node);
  addLoginRoutes(app, node, sessions);
  const reports = new Reports(app, node, history);
  const largeBodies = new LargeBodies(node.broker.budget, node.context.pools.uploads);
  app.register(
    async (api) => {
      api.decorateRequest("requester");
      api.addHook("onRequest", async (request, reply) => {
        reply.headers({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
        refuseOtherSites(request);
        const { answersAlways, isHealthCheck, tag = "administrator" } = request.routeOptions.config;
        if (!node.listener.isServing && !answersAlways) {
          if (isHealthCheck) return reply.code(503).send(FAILED_CHECK);
          throw new HttpError(503, OUT_OF_SERVICE);
        }
        request.requester = new Requester(node.broker, await logIn(node, sessions, request), request);
        request.requester.require(tag);
        app.requestLimiter.admit(reply);
        return undefined;
      });
      addSessionRoutes(api, node);
      addClusterRoutes(api, node);
      addMemberRoutes(api, node);
      addEventRoutes(api, node);
      addFlowRoute(api, node, history);
      addNodeRoutes(api, node, reports);
      addClientRoutes(api, node, reports);
      addQueueRoutes(api, node, reports);
      addExchangeRoutes(api, node, reports);
      addBindingRoutes(api, node);
      addMessageRoutes(api, node, largeBodies);
      addBrowseRoutes(api, node);
      addJobRoutes(api, node);
      addDefinitionRoutes(api, node, largeBodies);
      addHealthRoutes(api, node, reports);
      addLimitRoutes(api, node);
      addBackupRoute(api, node);
      addFeatureRoutes(api);
      addShovelRoutes(api, node);
      addUserRoutes(api, node);
      addProtectionRoutes(api, node);
      for (const resource of [...accessResources(node.broker, reports), ...policyResources(node.broker)]) {
        addResource(api, node, resource);
      }
    },
    { prefix: "/api" },
  );
}

/** Scripts written for RabbitMQ send JSON under any content type, and send `application/json` with an empty body. */
function readBodiesAsJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, async (_: unknown, body: Buffer) => readJson(body, "the body"));
}

/** These need no login. */
function addOpenRoutes(app: FastifyInstance, { listener }: NodeView): void {
  app.get("/api/version", (_, reply) => reply.type("application/json").send(JSON.stringify(DIALECT.version)));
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
