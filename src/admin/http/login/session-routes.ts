// Logging in and out of the console, and what the console asks in order to offer a user only what that user may do.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { parse } from "../../api/errors.ts";
import { sendList } from "../../api/listing.ts";
import { openTo, Requester } from "../../api/requester.ts";
import type { NodeView } from "../../node-view.ts";
import { authenticate, refuseOtherSites, tokenOf } from "./login.ts";
import type { RightsBody, SessionBody, SessionVhostBody } from "./session-bodies.ts";
import type { LoginSessions } from "./sessions.ts";

const MAX_LOGIN_BYTES = 16 * 1024;
const LEVELS = ["management", "policymaker", "monitoring", "administrator"] as const;

const loginShape = z.object({ username: z.string(), password: z.string() });

/** These two check for themselves who calls, so they are added outside the API's own login. */
export function addLoginRoutes(app: FastifyInstance, node: NodeView, sessions: LoginSessions): void {
  app.post("/api/session", { bodyLimit: MAX_LOGIN_BYTES }, async (request, reply) => {
    refuseOtherSites(request);
    const { username, password } = parse(loginShape, request.body);
    const user = await authenticate(node, request, { name: username, password: Buffer.from(password) });
    new Requester(node.broker, user, request).require("management");
    return reply
      .code(201)
      .header("cache-control", "no-store")
      .send({ token: sessions.open(user) });
  });
  app.delete("/api/session", async (request, reply) => {
    refuseOtherSites(request);
    await sessions.end(tokenOf(request) ?? "");
    return reply.code(204).send();
  });
}

export function addSessionRoutes(api: FastifyInstance, { context: { settings }, listener }: NodeView): void {
  // A node that is cut off can still show its diagnosis, so the console must be able to stay logged in to it.
  const always = { config: { tag: "management", answersAlways: true } } as const;

  api.get(
    "/session",
    always,
    ({ requester }): SessionBody => ({
      user: requester.user.name,
      access: LEVELS.filter((level) => requester.is(level)),
      node: settings.node_name,
      cluster_name: settings.cluster_name,
      in_service: listener.isServing,
    }),
  );
  api.get("/session/vhosts", always, ({ requester }, reply) =>
    sendList(reply, requester.vhosts(), () => (vhost): SessionVhostBody => {
      const rights = rightsBy((access) => requester.user.permitsAny(vhost, access));
      return { name: vhost.name, is_member: requester.user.mayEnter(vhost), ...rights };
    }),
  );
  api.get("/session/vhosts/:vhost/:name", openTo("management"), ({ requester }) =>
    rightsBy((access) => requester.user.permits(requester.vhost(), access, requester.param("name"))),
  );
}

function rightsBy(has: (access: keyof RightsBody) => boolean): RightsBody {
  return { configure: has("configure"), write: has("write"), read: has("read") };
}
