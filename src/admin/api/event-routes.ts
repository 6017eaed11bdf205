// The recent events of all nodes. Each node picks those that the user may read, so that a count is of those alone.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { BrokerEvent } from "../../broker/events/event.ts";
import { EVENT_TYPES } from "../../broker/events/event-types.ts";
import type { KeptEvent } from "../../broker/events/recent-events.ts";
import { NodeQuery } from "../node-query.ts";
import type { NodeView } from "../node-view.ts";
import { parse } from "./errors.ts";

const MAX_EVENTS = 1000;

/** A type, or the part before its dot. */
const typeName = z
  .string()
  .refine((name) => Object.keys(EVENT_TYPES).some((type) => isOfType(type, name)), "no such type of event");
const filterShape = z.object({
  count: z.coerce.number().int().min(1).max(MAX_EVENTS).default(100),
  type: z
    .string()
    .transform((list) => list.split(",").map((name) => name.trim()))
    .pipe(z.array(typeName))
    .optional(),
  subject: z.string().optional(),
  user: z.string().optional(),
  since: z.coerce.number().int().min(0).default(0),
});

interface EventViewer {
  readonly user: string;
  /** Those that the user may enter. Only the node that was asked knows that of a token's user. */
  readonly vhosts: readonly string[];
  readonly isAdministrator: boolean;
  readonly isMonitor: boolean;
  readonly isPolicymaker: boolean;
}

interface EventRequest extends z.output<typeof filterShape> {
  readonly vhost: string | undefined;
  readonly viewer: EventViewer;
}

export function addEventRoutes(api: FastifyInstance, node: NodeView): void {
  const { broker } = node;
  const ownEvents = new NodeQuery(node, "recent-events", (request: EventRequest) => {
    const vhosts = new Set(request.viewer.vhosts);
    return broker.events
      .latest(request.count, (kept) => matches(kept.event, request) && mayRead(request.viewer, vhosts, kept))
      .map((event) => asSeenBy(request.viewer, event));
  });

  for (const url of ["/events", "/events/:vhost"]) {
    // A node that is cut off replies too, since that is when an operator wants to know what happened.
    api.get(url, { config: { tag: "management", answersAlways: true } }, async ({ requester, query }) => {
      const request: EventRequest = {
        ...parse(filterShape, query),
        vhost: requester.has("vhost") ? requester.vhost().name : undefined,
        viewer: {
          user: requester.user.name,
          vhosts: [...broker.catalog.vhosts()]
            .filter((vhost) => requester.user.mayEnter(vhost))
            .map(({ name }) => name),
          isAdministrator: requester.is("administrator"),
          isMonitor: requester.is("monitoring"),
          isPolicymaker: requester.is("policymaker"),
        },
      };
      const events = (await ownEvents.askAll(request)).flat();
      return events.sort((a, b) => b.timestamp - a.timestamp).slice(0, request.count);
    });
  }
}

function isOfType(type: string, name: string): boolean {
  return type === name || type.startsWith(`${name}.`);
}

function matches(event: BrokerEvent, { type, vhost, subject, user, since }: EventRequest): boolean {
  return (
    event.timestamp >= since &&
    (type === undefined || type.some((name) => isOfType(event.type, name))) &&
    (vhost === undefined || event.vhost === vhost) &&
    (subject === undefined || event.subject === subject) &&
    (user === undefined || event.by?.user === user)
  );
}

function mayRead(
  viewer: EventViewer,
  vhosts: ReadonlySet<string>,
  { event, hasLostVhost }: Readonly<KeptEvent>,
): boolean {
  if (viewer.isAdministrator) return true;
  const hasPermission = event.vhost !== null && !hasLostVhost && vhosts.has(event.vhost);
  switch (EVENT_TYPES[event.type].readers) {
    case "administrators":
      return false;
    case "monitors":
      return viewer.isMonitor;
    case "vhostUsers":
      return viewer.isMonitor || hasPermission;
    case "policyReaders":
      return hasPermission;
    case "policymakers":
      return viewer.isPolicymaker && (event.vhost === null || hasPermission);
    case "owner":
      return viewer.isMonitor || (hasPermission && event.details.user === viewer.user);
  }
}

/** Whoever may not list other users' connections learns who did something, but not from where. */
function asSeenBy(viewer: EventViewer, event: BrokerEvent): BrokerEvent {
  const { by } = event;
  if (!by || viewer.isMonitor || by.user === viewer.user) return event;
  return { ...event, by: { user: by.user, protocol: by.protocol } };
}
