// Connections and their parts. Without the tag `monitoring` a user sees only its own connections, channels and links,
// but all the consumers in its vhosts, as in RabbitMQ. Only an administrator closes another's connection.
import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { AMQP10_PROTOCOL } from "../../transport/client.ts";
import { counted } from "../diagnosis/figures.ts";
import type { SampleGrids } from "../history/stats.ts";
import type { NodeView } from "../node-view.ts";
import { found, HttpError, parse } from "./errors.ts";
import { sendGathered, sendList, sendRow } from "./listing.ts";
import type { ConnectionRow } from "./reports/client-shapes.ts";
import type { ClientSelection, ClosedConnections } from "./reports/clients.ts";
import type { Reports } from "./reports/reports.ts";
import { openTo, type Requester, type Tag } from "./requester.ts";

const CHANNEL_NUMBER = / \(\d+\)$/;
/** A header cannot hold every text. */
const closingQuery = z.object({ reason: z.string().optional() });
const sessionsQuery = z.object({ links: z.stringbool().default(true) });
const wanted = z.string().optional();
const consumersQuery = z.object({ queue: wanted, connection: wanted, channel: wanted, consumer_tag: wanted });

export function addClientRoutes(api: FastifyInstance, { broker }: NodeView, reports: Reports): void {
  const { clients } = reports;
  const open = openTo("management");
  const connectionIn = async (requester: Requester, grids?: SampleGrids): Promise<ConnectionRow> => {
    const [row] = await clients.list("connections", { ...selectionOf(requester), grids });
    return found(row, `connection '${requester.param("connection")}'`);
  };
  const close = ({ requester, headers, query }: FastifyRequest): Promise<ClosedConnections> => {
    const { reason = String(headers["x-reason"] ?? "Closed via management plugin") } = parse(closingQuery, query);
    return clients.close(selectionOf(requester, "administrator"), reason, requester.actor);
  };

  for (const kind of ["connections", "channels", "sessions", "links"] as const) {
    for (const url of [`/${kind}`, `/vhosts/:vhost/${kind}`]) {
      api.get(url, open, ({ requester }, reply) =>
        sendGathered(reply, () => clients.list(kind, selectionOf(requester))),
      );
    }
  }
  api.get("/connections/:connection", open, async ({ requester }, reply) =>
    sendRow(reply, await connectionIn(requester, reports.gridsOf(reply.request))),
  );
  api.get("/connections/:connection/channels", open, async ({ requester }, reply) => {
    await connectionIn(requester);
    return sendList(reply, await clients.list("channels", selectionOf(requester)));
  });
  for (const kind of ["sessions", "links"] as const) {
    api.get(`/connections/:connection/${kind}`, open, async ({ requester, query }, reply) => {
      const withLinks = kind === "sessions" && parse(sessionsQuery, query).links;
      const { protocol } = await connectionIn(requester);
      if (protocol !== AMQP10_PROTOCOL) throw new HttpError(400, "connection does not use AMQP 1.0");
      return sendGathered(reply, () => clients.list(kind, { ...selectionOf(requester), withLinks }));
    });
  }
  api.get("/connections/username/:user", open, ({ requester }, reply) =>
    sendGathered(reply, () => clients.list("connections", selectionOf(requester))),
  );
  api.delete("/connections/:connection", open, async (request, reply) => {
    const closed = await close(request);
    if (closed.count === 0) requireAllAnswered(closed);
    found(closed.count || undefined, `connection '${request.requester.param("connection")}'`);
    return reply.code(204).send();
  });
  api.delete("/connections/username/:user", open, async (request, reply) => {
    const user = request.requester.param("user");
    const closed = await close(request);
    // Nothing lists the users of tokens, so where tokens are taken any name may be a user's.
    const mayBeUnlisted = broker.settings.auth_backends.includes("oauth2");
    if (closed.count === 0 && !mayBeUnlisted) found(broker.catalog.user(user), `user '${user}'`);
    requireAllAnswered(closed);
    return reply.code(204).send();
  });

  api.get("/channels/:channel", open, async ({ requester }, reply) => {
    const name = requester.param("channel");
    const selection = { ...selectionOf(requester), name: name.replace(CHANNEL_NUMBER, ""), channel: name };
    const [row] = await clients.list("channels", { ...selection, grids: reports.gridsOf(reply.request) });
    const channel = found(row, `channel '${name}'`);
    const grids = reports.consumerGridsOf(reply.request, channel.consumer_count);
    return sendRow(reply, { ...channel, consumer_details: await reports.consumers({ ...selection, grids }) });
  });
  for (const url of ["/consumers", "/consumers/:vhost"]) {
    api.get(url, open, (request, reply) => {
      const { requester } = request;
      const { connection, queue, channel, consumer_tag: tag } = parse(consumersQuery, request.query);
      const selection: ClientSelection = {
        vhosts: requester.vhosts().map(({ name }) => name),
        name: connection,
        queue,
        channel,
        tag,
        // A channel and a tag name one consumer. The history of a whole list would be too large.
        grids: channel !== undefined && tag !== undefined ? reports.gridsOf(request) : undefined,
        clientNamesOf: requester.is("monitoring") ? "all" : { user: requester.user.name },
      };
      return sendGathered(reply, () => reports.consumers(selection));
    });
  }
}

function requireAllAnswered({ count, silentNodes }: ClosedConnections): void {
  if (silentNodes.length === 0) return;
  const where = silentNodes.map((name) => `node '${name}'`).join(" or ");
  throw new HttpError(503, `no answer from ${where}, where some may stay open; closed ${counted(count, "connection")}`);
}

function selectionOf(requester: Requester, tagForAll: Tag = "monitoring"): ClientSelection {
  const own = requester.is(tagForAll) ? undefined : requester.user.name;
  const user = requester.has("user") ? requester.param("user") : own;
  if (own !== undefined && user !== own) throw new HttpError(401, "User not authorised to access object");
  return {
    user,
    name: requester.has("connection") ? requester.param("connection") : undefined,
    vhosts: requester.has("vhost") ? [requester.vhost().name] : undefined,
  };
}
