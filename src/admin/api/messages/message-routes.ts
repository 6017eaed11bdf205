import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import type { Caller } from "../../../broker/access/caller.ts";
import { whole } from "../../../broker/definitions/shapes.ts";
import type { Publication } from "../../../broker/publish/publication.ts";
import { Publisher } from "../../../broker/publish/publisher.ts";
import { Share } from "../../../flow/share.ts";
import type { DeliveryHolder, QueueClient } from "../../../groups/client/queue-client.ts";
import type { Disposition } from "../../../queue/requests.ts";
import { Semaphore } from "../../http/semaphore.ts";
import type { NodeView } from "../../node-view.ts";
import { HttpError, parse } from "../errors.ts";
import type { LargeBodies } from "../large-bodies.ts";
import { openTo } from "../requester.ts";
import { requireLeader, withTimeout } from "../timeouts.ts";
import { messageJson, publicationOf } from "./message-json.ts";

/** Room for a message of 16 MiB in base64. */
const MAX_PUBLISH_BYTES = 24 * 1024 * 1024;
const MAX_GET_COUNT = 10_000;
/** A get stops after the message that takes it past this size, so a single message of any size can be got. */
const MAX_GET_BYTES = 16 * 1024 * 1024;
/** How many gets run at once. Each keeps several copies of its messages in memory until its client has read them. */
const MAX_GETS = 2;

/** Looking at a message does not count towards its delivery limit. */
const DISPOSITIONS = {
  ack_requeue_true: "release",
  ack_requeue_false: "ack",
  reject_requeue_true: "requeue",
  reject_requeue_false: "discard",
} as const;

const getShape = z.object({
  count: whole.pipe(z.int().min(1).max(MAX_GET_COUNT)).default(1),
  ackmode: z.enum(Object.keys(DISPOSITIONS) as (keyof typeof DISPOSITIONS)[]),
  encoding: z.enum(["auto", "base64"]).default("auto"),
  truncate: whole.pipe(z.int().min(0)).optional(),
});

export function addMessageRoutes(api: FastifyInstance, node: NodeView, largeBodies: LargeBodies): void {
  const open = openTo("management");
  const gets = new Semaphore(node.context.clock, MAX_GETS);

  api.post("/exchanges/:vhost/:exchange/publish", {
    ...open,
    // Checked before the body is read, since in a memory alarm there may be no room for it.
    async onRequest({ requester }: FastifyRequest): Promise<void> {
      requester.caller().exchangeFor(requester.exchangeName());
      refuseInAlarm(node);
    },
    ...largeBodies.route(MAX_PUBLISH_BYTES, async ({ requester, body }) => {
      const message = publicationOf(requester.exchangeName(), body, node.context.settings.max_message_size);
      return { routed: await withTimeout(node, () => publish(node, requester.caller(), message)) };
    }),
  });
  api.post("/queues/:vhost/:queue/get", open, async ({ requester, body, socket }, reply) => {
    const queue = await requester.caller().withQueue(requester.param("queue"), async (named) => named);
    const order = parse(getShape, body);
    await withTimeout(node, () => requireLeader(node, queue));
    return gets.run(reply, () => withTimeout(node, () => take(queue, order, () => !reply.sent && !socket.destroyed)));
  });
}

function refuseInAlarm({ context: { alarms } }: NodeView): void {
  if (alarms.cause) throw new HttpError(503, `publishing is blocked: ${alarms.cause.account} is ${alarms.reason}`);
}

/** Resolves when a confirm would be sent, to whether the message went anywhere. */
async function publish(node: NodeView, caller: Caller, message: Publication): Promise<boolean> {
  const publisher = new Publisher(caller, new Share(caller.broker.clock), () => {});
  const { senders } = publisher;
  const queues = publisher.check(message.clone());
  await Promise.all(queues.map((queue) => requireLeader(node, queue)));
  await node.broker.budget.room();
  refuseInAlarm(node);
  const stuck = publisher.gateAhead(message.clone(), () => {});
  if (stuck) throw new HttpError(503, `${stuck.account} is not taking messages now`);

  let refuser: QueueClient | undefined;
  senders.receipts = {
    expect: () => 0,
    opened: () => {},
    answered(_, rejected, queue) {
      if (!rejected.isEmpty) refuser = queue;
    },
  };
  const isRouted = publisher.publish(message);
  await senders.spreading;
  await senders.allArrived();
  if (refuser) throw new HttpError(400, `${refuser.label} rejected the message, as it does when it is full`);
  return isRouted;
}

/** The messages stay in the queue unless the client still waits for them. */
async function take(
  queue: QueueClient,
  { count, ackmode, ...presentation }: z.output<typeof getShape>,
  isAwaited: () => boolean,
): Promise<object[]> {
  const held = new Map<number, object>();
  const holder: DeliveryHolder = {
    revoked(_, ids) {
      for (const id of held.keys()) if (ids.has(id)) held.delete(id);
    },
  };
  let disposition: Disposition = "release";
  queue.holders.add(holder);
  try {
    for (let bytes = 0, isFound = true; isFound && held.size < count && bytes < MAX_GET_BYTES && isAwaited(); ) {
      const answer = await queue.get((id, message, redelivered, leftCount) => {
        bytes += message.properties.length + Math.min(message.body.length, presentation.truncate ?? Infinity);
        held.set(id, { redelivered, message_count: leftCount, ...messageJson(message, presentation) });
      });
      isFound = answer === true;
    }
    if (isAwaited()) disposition = DISPOSITIONS[ackmode];
  } finally {
    queue.holders.delete(holder);
    for (const id of held.keys()) queue.settle(id, id + 1, disposition);
  }
  await queue.sync();
  return [...held.values()];
}
