// Logging in and out of the console, and what the console asks in order to offer a user only what that user may do.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Credentials } from "../../../broker/access/authenticator.ts";
import { MAX_TOKEN_BYTES } from "../../../broker/access/oauth/token-text.ts";
import { httpBackends } from "../../../settings/oauth.ts";
import { parse } from "../../api/errors.ts";
import { sendList } from "../../api/listing.ts";
import { openTo, Requester } from "../../api/requester.ts";
import type { NodeView } from "../../node-view.ts";
import { authenticate, refuseOtherSites, tokenOf } from "./login.ts";
import type { AuthBody, RightsBody, SessionBody, SessionVhostBody } from "./session-bodies.ts";
import type { LoginSessions } from "./sessions.ts";

const MAX_LOGIN_BYTES = 2 * MAX_TOKEN_BYTES;
const LEVELS = ["management", "policymaker", "monitoring", "administrator"] as const;

const passwordShape = z.object({ username: z.string(), password: z.string() });
const tokenShape = z.object({ token: z.string() });

/** These are for those who have not logged in, so they are added outside the API's own login. */
export function addLoginRoutes(app: FastifyInstance, node: NodeView, sessions: LoginSessions): void {
  app.get("/api/auth", (): AuthBody => {
    const { settings } = node.context;
    const backends = httpBackends(settings);
    if (!backends.includes("oauth2")) return { oauth_enabled: false };
    const takesPasswords = backends.includes("internal") && !settings["management.disable_basic_auth"];
    return { oauth_enabled: true, oauth_disable_basic_auth: !takesPasswords };
  });
  app.post("/api/session", { bodyLimit: MAX_LOGIN_BYTES }, async (request, reply) => {
    refuseOtherSites(request);
    const user = await authenticate(node, request, credentialsIn(request.body));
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
      is_internal_user: requester.user.source === "catalog",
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

function credentialsIn(body: unknown): Credentials {
  const { data: withToken } = tokenShape.safeParse(body);
  if (withToken) return withToken;
  const { username, password } = parse(passwordShape, body);
  return { name: username, password: Buffer.from(password) };
}

function rightsBy(has: (access: keyof RightsBody) => boolean): RightsBody {
  return { configure: has("configure"), write: has("write"), read: has("read") };
}
