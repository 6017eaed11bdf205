import { asText } from "../../../amqp/field-table.ts";
import { type AmqpValue, arrayValue, mapValue, stringValue } from "../../../amqp10/types/value.ts";
import type { QueueRequest } from "../../../broker/access/caller.ts";
import { REPLY_PREFIX } from "../../../broker/publish/replies.ts";
import { hasAllItsQueues, requireQueue } from "../../../catalog/lookups.ts";
import { checkName, checkNotReserved } from "../../../catalog/names.ts";
import type { QueueRecord } from "../../../catalog/records.ts";
import { GONE, type OrGone, type QueueClient } from "../../../groups/client/queue-client.ts";
import type { Counts } from "../../../queue/questions.ts";
import { behaviourOf, QUEUE_TYPES } from "../../../queue/types.ts";
import type { ManagementHost } from "./host.ts";
import { argumentsValue, BodyFields, checkNoLineBreaks } from "./input.ts";
import type { ManagementResponse } from "./messages.ts";
import { checkFor, refuseDeclare } from "./status.ts";

type ShownCounts = Pick<Counts, "ready" | "consumers">;
type DescribedQueue = Omit<QueueRecord, "id" | "type" | "boot"> & { readonly type: string };

/** The catalog keeps an exclusive queue as not durable, but clients expect to read back what they have declared. */
const declaredDurable = new WeakSet<QueueClient>();

export async function getQueue(host: ManagementHost, name: string): Promise<ManagementResponse> {
  const { caller } = host;
  if (name.startsWith(REPLY_PREFIX) && (await caller.broker.replies.exists(caller.vhostName, name))) {
    return { status: 200, body: describeRequester(host, name) };
  }
  for (;;) {
    // Another connection's exclusive queue is shown too: a responder asks so whether its requester is still there.
    const record = checkFor(404, () => requireQueue(caller.vhost, name));
    const body = await inspect(host, caller.broker.groups.clientOf(record));
    if (body !== GONE) return { status: 200, body };
  }
}

/** If it finds a queue that is just being deleted, it is repeated, and then creates a new one. */
export async function putQueue(host: ManagementHost, name: string, body: AmqpValue): Promise<ManagementResponse> {
  const { caller } = host;
  const request = declarationOf(name, body);
  for (;;) {
    const found = await caller
      .declareQueue(request)
      .catch((error) => refuseDeclare(error, statusOfRefusal(host, request)));
    if (found === GONE) continue;
    const { queue, isNew } = found;
    if (isNew && request.exclusive && request.durable) declaredDurable.add(queue);
    if (isNew) {
      const leader = queue.leaderMember ?? queue.record.members[0];
      return { status: 201, body: describe(host, recordOf(queue), { ready: 0, consumers: 0 }, leader) };
    }
    const described = await inspect(host, queue);
    if (described !== GONE) return { status: 200, body: described };
  }
}

export async function deleteQueue(host: ManagementHost, name: string): Promise<ManagementResponse> {
  checkNoLineBreaks(name);
  const conditions = { ifUnused: false, ifEmpty: false };
  return removed(await host.caller.deleteQueue(name, conditions, (queue) => host.arrivedAt(queue)));
}

export async function purgeQueue(host: ManagementHost, name: string): Promise<ManagementResponse> {
  checkFor(404, () => requireQueue(host.caller.vhost, name));
  return removed(await host.caller.purgeQueue(name, (queue) => host.arrivedAt(queue)));
}

function declarationOf(name: string, body: AmqpValue): QueueRequest {
  const fields = new BodyFields(body, ["durable", "exclusive", "auto_delete", "arguments"]);
  checkNoLineBreaks(name);
  checkFor(400, () => checkName("queue", name));
  checkFor(403, () => checkNotReserved("queue", name));
  return {
    name,
    durable: fields.boolean("durable") ?? true,
    exclusive: fields.boolean("exclusive") ?? false,
    autoDelete: fields.boolean("auto_delete") ?? false,
    arguments: fields.table("arguments"),
  };
}

/** A client that makes up a name takes 409 for a clash, and tries other names for ever. */
function statusOfRefusal({ caller: { vhost } }: ManagementHost, request: QueueRequest): number {
  if (vhost.queues.has(request.name)) return 409;
  if (hasAllItsQueues(vhost)) return 403;
  const type = asText(request.arguments.get("x-queue-type"));
  const isTransient = request.exclusive || request.autoDelete || !request.durable;
  return isTransient && QUEUE_TYPES.some((known) => known === type && behaviourOf({ type: known }).isReplicated)
    ? 400
    : 409;
}

function recordOf(queue: QueueClient): DescribedQueue {
  return declaredDurable.has(queue) ? { ...queue.record, durable: true } : queue.record;
}

function removed(messageCount: number): ManagementResponse {
  return { status: 200, body: mapValue("string", { message_count: { type: "ulong", value: BigInt(messageCount) } }) };
}

async function inspect(host: ManagementHost, queue: QueueClient): Promise<OrGone<AmqpValue>> {
  await host.arrivedAt(queue);
  const counts = await queue.ask({ kind: "declare" });
  return counts === GONE ? GONE : describe(host, recordOf(queue), counts, queue.leaderMember);
}

/** The address of a direct reply-to is described as the queue that it stands for. Its name tells its node. */
function describeRequester(host: ManagementHost, name: string): AmqpValue {
  const [member = ""] = name.slice(REPLY_PREFIX.length).split(".");
  const queue: DescribedQueue = {
    name,
    vhost: host.caller.vhostName,
    type: "rabbit_volatile_queue",
    durable: false,
    autoDelete: true,
    arguments: new Map(),
    members: [member],
  };
  return describe(host, queue, { ready: 0, consumers: 1 }, member);
}

function describe(host: ManagementHost, queue: DescribedQueue, counts: ShownCounts, leader?: string): AmqpValue {
  const nodeName = (member: string): AmqpValue =>
    stringValue(host.caller.broker.catalog.nodes.get(member)?.name ?? member);
  return mapValue("string", {
    name: stringValue(queue.name),
    vhost: stringValue(queue.vhost),
    type: stringValue(queue.type),
    durable: { type: "boolean", value: queue.durable },
    auto_delete: { type: "boolean", value: queue.autoDelete },
    exclusive: { type: "boolean", value: queue.owner !== undefined },
    arguments: argumentsValue(queue.arguments),
    leader: leader === undefined ? undefined : nodeName(leader),
    replicas: arrayValue("string", queue.members.map(nodeName)),
    message_count: { type: "ulong", value: BigInt(counts.ready) },
    consumer_count: { type: "uint", value: counts.consumers },
  });
}
