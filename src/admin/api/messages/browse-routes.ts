// Looking at a queue's messages without taking them.
import type { FastifyInstance, FastifyReply } from "fastify";
import { z } from "zod";
import { whole } from "../../../broker/definitions/shapes.ts";
import type { FoundMessage, SearchRequest, SearchResult } from "../../../broker/messages/search.ts";
import { GONE } from "../../../groups/client/queue-client.ts";
import { mapInSlices } from "../../../primitives/slices.ts";
import { type DeathEntry, deathsOf } from "../../../queue/message/deaths.ts";
import { MessageView } from "../../../queue/message/layout.ts";
import { Semaphore } from "../../http/semaphore.ts";
import type { NodeView } from "../../node-view.ts";
import { found, HttpError, parse } from "../errors.ts";
import { openTo, type Requester } from "../requester.ts";
import { requireLeader, withTimeout } from "../timeouts.ts";
import { messageJson, type Presentation } from "./message-json.ts";
import { filterOf, filterShape, messageId } from "./selection.ts";

const MESSAGES = "/queues/:vhost/:queue/messages";
const DEFAULT_COUNT = 20;
const MAX_COUNT = 1000;
const DEFAULT_BODY_BYTES = 50_000;
const MAX_BODY_BYTES = 16 * 1024 * 1024;
const STEP_LIMITS = { maxBytes: 4 * 1024 * 1024, maxMs: 1000 } as const;
/** How many searches run at once. Each keeps its messages in memory until its client has read them. */
const MAX_SEARCHES = 4;
/** A new leader must first hear what each node's consumers hold, which takes 10 s at most. */
const LEADER_READY_TIMEOUT_MS = 12_000;
const RETRY_MS = 50;

const presentationFields = {
  encoding: z.enum(["auto", "base64"]).default("auto"),
  truncate: whole.pipe(z.int().min(0).max(MAX_BODY_BYTES)).optional(),
};
const singleQuery = z.strictObject(presentationFields);
const listQuery = filterShape.extend({
  ...presentationFields,
  count: whole.pipe(z.int().min(1).max(MAX_COUNT)).default(DEFAULT_COUNT),
  cursor: messageId.optional(),
});

export function addBrowseRoutes(api: FastifyInstance, node: NodeView): void {
  const open = openTo("management");
  const searches = new Semaphore(node.context.clock, MAX_SEARCHES);
  const search = (requester: Requester, reply: FastifyReply, request: SearchRequest): Promise<SearchResult> =>
    searches.run(reply, () => withTimeout(node, () => searchStep(node, requester, request)));

  api.get(MESSAGES, open, async ({ requester, query }, reply) => {
    const { count, cursor, encoding, truncate = DEFAULT_BODY_BYTES, ...filter } = parse(listQuery, query, "the query");
    const request = { ...STEP_LIMITS, filter: filterOf(filter), cursor, maxCount: count, shownBodyBytes: truncate };
    const result = await search(requester, reply, request);
    return {
      items: await mapInSlices(result.matches, (match) => rowOf(match, { encoding })),
      cursor: result.cursor?.toString() ?? null,
      scanned: result.scannedCount,
      total: result.totalCount,
    };
  });
  api.get(`${MESSAGES}/:message`, open, async ({ requester, query, params }, reply) => {
    const { message: id } = parse(z.object({ message: messageId }), params);
    const { encoding, truncate = MAX_BODY_BYTES } = parse(singleQuery, query, "the query");
    const request = { ...STEP_LIMITS, filter: {}, ranges: [id, id + 1], maxCount: 1, shownBodyBytes: truncate };
    const { matches, cursor } = await search(requester, reply, request);
    if (cursor !== undefined) throw new HttpError(503, "the queue's leader changed meanwhile");
    return rowOf(found(matches[0], requester.subject), { encoding });
  });
}

/** Tries again while the queue is between two leaders. */
function searchStep(node: NodeView, requester: Requester, request: SearchRequest): Promise<SearchResult> {
  const { clock } = node.context;
  const giveUpAtMs = clock.nowMs() + LEADER_READY_TIMEOUT_MS;
  return requester.caller().withQueue(requester.param("queue"), async (queue) => {
    while (!queue.isGone) {
      await requireLeader(node, queue);
      const result = await node.messages.search(queue, request);
      if (result) return result;
      if (clock.nowMs() > giveUpAtMs) throw new HttpError(503, `the leader of ${queue.label} is not ready`);
      await new Promise<void>((resolve) => clock.after(RETRY_MS, resolve));
    }
    return GONE;
  });
}

function rowOf(match: FoundMessage, how: Presentation): object {
  const { id, state, enqueuedAtMs, dueAtMs, failedCount, bodyBytes, content } = match;
  const message = new MessageView().moveTo(Buffer.from(content as string, "base64"), 0);
  return {
    id: String(id),
    state,
    enqueued_at: timeOf(enqueuedAtMs),
    due_at: dueAtMs === undefined ? undefined : timeOf(dueAtMs),
    delivery_count: failedCount,
    ...messageJson(message, how, bodyBytes),
    amqp10: match.amqp10,
    deaths: deathsOf(message).map(deathJson),
  };
}

function deathJson({ queue, death, count, wallSeconds, exchange, routingKeys }: DeathEntry): object {
  return {
    queue,
    reason: death ?? null,
    count: count ?? null,
    time: wallSeconds === undefined ? null : timeOf(wallSeconds * 1000),
    exchange: exchange?.toString() ?? null,
    routing_keys: routingKeys.map(String),
  };
}

/** Null for a time that no date can hold, which a publisher may have written into `x-death`. */
function timeOf(wallMs: number): string | null {
  return new Date(wallMs).toJSON();
}
