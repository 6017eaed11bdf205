import type { MethodOf } from "../../../amqp/methods.ts";
import { REPLY_PREFIX, REPLY_TO } from "../../../broker/publish/replies.ts";
import { stripLineBreaks } from "../../../catalog/names.ts";
import { GONE, type OrGone, type QueueClient } from "../../../groups/client/queue-client.ts";
import { type ChannelState, queueName } from "./state.ts";

type Declared = Omit<MethodOf<"queue.declare-ok">, "name">;

export async function declare(channel: ChannelState, method: MethodOf<"queue.declare">): Promise<void> {
  const declared = await find(channel, method);
  channel.lastQueueName = declared.queue;
  if (!method.noWait) channel.reply({ name: "queue.declare-ok", ...declared });
}

async function find(channel: ChannelState, method: MethodOf<"queue.declare">): Promise<Declared> {
  const { queue, passive } = method;
  const { broker, vhost } = channel.connection.caller;
  if (queue === REPLY_TO || (queue.startsWith(REPLY_PREFIX) && (await broker.replies.exists(vhost.name, queue)))) {
    return { queue, messageCount: 0, consumerCount: 1 };
  }
  const isLookup = passive || queue.startsWith(REPLY_PREFIX);
  return isLookup ? inspect(channel, method) : create(channel, method);
}

async function inspect(channel: ChannelState, method: MethodOf<"queue.declare">): Promise<Declared> {
  const name = queueName(channel, stripLineBreaks(method.queue));
  for (;;) {
    const declared = await describe(channel, channel.connection.caller.queue(name));
    if (declared !== GONE) return declared;
  }
}

/** If the declare finds a queue that is just being deleted, it is repeated, and then creates a new one. */
async function create(channel: ChannelState, method: MethodOf<"queue.declare">): Promise<Declared> {
  for (;;) {
    const found = await channel.connection.caller.declareQueue({ ...method, name: method.queue });
    if (found === GONE) continue;
    if (found.isNew) return { queue: found.queue.record.name, messageCount: 0, consumerCount: 0 };
    const declared = await describe(channel, found.queue);
    if (declared !== GONE) return declared;
  }
}

async function describe(channel: ChannelState, queue: QueueClient): Promise<OrGone<Declared>> {
  await channel.publisher.senders.arrivedAt(queue);
  const counts = await queue.ask({ kind: "declare" });
  if (counts === GONE) return GONE;
  return { queue: queue.record.name, messageCount: counts.ready, consumerCount: counts.consumers };
}

export async function changeBinding(
  channel: ChannelState,
  method: MethodOf<"queue.bind" | "queue.unbind">,
): Promise<void> {
  const destination = queueName(channel, method.queue);
  await channel.connection.caller.changeBinding({
    kind: method.name === "queue.bind" ? "bind" : "unbind",
    source: method.exchange,
    destinationKind: "queue",
    destination,
    routingKey: method.queue === "" && method.routingKey === "" ? destination : method.routingKey,
    arguments: method.arguments,
  });
  if (method.name === "queue.unbind" || !method.noWait) channel.reply({ name: `${method.name}-ok` });
}

export async function purge(channel: ChannelState, method: MethodOf<"queue.purge">): Promise<void> {
  const messageCount = await channel.connection.caller.purgeQueue(queueName(channel, method.queue), (queue) =>
    channel.publisher.senders.arrivedAt(queue),
  );
  if (!method.noWait) channel.reply({ name: "queue.purge-ok", messageCount });
}

export async function remove(channel: ChannelState, method: MethodOf<"queue.delete">): Promise<void> {
  const { ifUnused, ifEmpty } = method;
  const messageCount = await channel.connection.caller.deleteQueue(
    queueName(channel, method.queue),
    { ifUnused, ifEmpty },
    (queue) => channel.publisher.senders.arrivedAt(queue),
  );
  if (!method.noWait) channel.reply({ name: "queue.delete-ok", messageCount });
}
