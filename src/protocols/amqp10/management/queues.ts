import { textField } from "../../../amqp/field-table.ts";
import { type AmqpValue, arrayValue, mapValue, stringValue } from "../../../amqp10/types/value.ts";
import type { QueueRequest } from "../../../broker/access/caller.ts";
import { REPLY_PREFIX } from "../../../broker/publish/replies.ts";
import { limitOf } from "../../../catalog/limits.ts";
import { requireQueue } from "../../../catalog/lookups.ts";
import { checkName, checkNotReserved } from "../../../catalog/names.ts";
import type { QueueRecord } from "../../../catalog/records.ts";
import { GONE, type OrGone, type QueueClient } from "../../../groups/client/queue-client.ts";
import type { Counts } from "../../../queue/questions.ts";
import type { ManagementHost } from "./host.ts";
import { argumentsValue, BodyFields, checkNoLineBreaks } from "./input.ts";
import type { ManagementResponse } from "./messages.ts";
import { checkFor, refuseDeclare } from "./status.ts";

type ShownCounts = Pick<Counts, "ready" | "consumers">;
type DescribedQueue = Omit<QueueRecord, "id" | "type" | "boot"> & { readonly type: string };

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
  const isOverLimit = (): boolean =>
    !caller.vhost.queues.has(name) && caller.vhost.queues.size >= limitOf(caller.vhost.record, "max-queues");
  for (;;) {
    const found = await caller.declareQueue(request).catch((error) => refuseDeclare(error, isOverLimit() ? 403 : 409));
    if (found === GONE) continue;
    const { queue, isNew } = found;
    if (isNew) {
      const leader = queue.leaderMember ?? queue.record.members[0];
      return { status: 201, body: describe(host, queue.record, { ready: 0, consumers: 0 }, leader) };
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

function removed(messageCount: number): ManagementResponse {
  return { status: 200, body: mapValue("string", { message_count: { type: "ulong", value: BigInt(messageCount) } }) };
}

async function inspect(host: ManagementHost, queue: QueueClient): Promise<OrGone<AmqpValue>> {
  await host.arrivedAt(queue);
  const counts = await queue.ask({ kind: "declare" });
  return counts === GONE ? GONE : describe(host, queue.record, counts, queue.leaderMember);
}

/** The address of a direct reply-to is described as the queue that it stands for. Its name tells its node. */
function describeRequester(host: ManagementHost, name: string): AmqpValue {
  const [member = ""] = name.slice(REPLY_PREFIX.length).split(".");
  const type = "rabbit_volatile_queue";
  const queue: DescribedQueue = {
    name,
    vhost: host.caller.vhostName,
    type,
    durable: false,
    autoDelete: true,
    owner: name,
    arguments: new Map([["x-queue-type", textField(type)]]),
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
