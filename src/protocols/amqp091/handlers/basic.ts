import { AmqpError } from "../../../amqp/errors.ts";
import { asInteger, type FieldTable } from "../../../amqp/field-table.ts";
import type { MethodOf } from "../../../amqp/methods.ts";
import { REPLY_TO } from "../../../broker/publish/replies.ts";
import { type ChannelState, onQueue, queueName } from "./state.ts";

export function qos(channel: ChannelState, { prefetchSize, prefetchCount, global }: MethodOf<"basic.qos">): void {
  const { deliveries } = channel;
  if (prefetchSize !== 0) throw new AmqpError("NOT_IMPLEMENTED", `prefetch_size!=0 (${prefetchSize})`);
  if (global) {
    deliveries.sharedPrefetch.limit = prefetchCount;
    deliveries.sharedRoomFreed();
  } else {
    deliveries.consumerPrefetchCount = prefetchCount;
  }
  channel.reply({ name: "basic.qos-ok" });
}

export function consume(channel: ChannelState, method: MethodOf<"basic.consume">): Promise<void> | void {
  const { connection, deliveries, publisher } = channel;
  const { caller } = connection;
  const { noAck, exclusive, noWait } = method;
  const tag = method.consumerTag || caller.broker.generateName("amq.ctag-");
  const accepted = (): void => {
    if (!noWait) channel.reply({ name: "basic.consume-ok", consumerTag: tag });
  };
  if (method.queue === REPLY_TO) {
    deliveries.consumeReplies(tag, noAck);
    publisher.replyName = deliveries.replyConsumer?.name;
    return accepted();
  }
  return caller.withQueue(queueName(channel, method.queue), (queue) => {
    const priority = integerArgument(method.arguments, "x-priority", queue.label) ?? 0;
    const timeoutMs = integerArgument(method.arguments, "x-consumer-timeout", queue.label) ?? 0;
    const terms = { isExclusive: exclusive, priority, sinceMs: connection.context.clock.wallMs() };
    const outlet = deliveries.outletFor(tag, queue, accepted);
    return deliveries.consume(queue, { tag, noAck, terms, timeoutMs: timeoutMs > 0 ? timeoutMs : undefined, outlet });
  });
}

function integerArgument(given: FieldTable, name: string, queue: string): number | undefined {
  const field = given.get(name);
  const value = asInteger(field);
  if (!field || value !== undefined) return value;
  const problem = `invalid arg '${name}' for ${queue}: "expected integer, got ${field.type}"`;
  throw new AmqpError("PRECONDITION_FAILED", problem);
}

export async function cancel(channel: ChannelState, { consumerTag, noWait }: MethodOf<"basic.cancel">): Promise<void> {
  await channel.deliveries.cancel(consumerTag);
  channel.publisher.replyName = channel.deliveries.replyConsumer?.name;
  if (!noWait) channel.reply({ name: "basic.cancel-ok", consumerTag });
}

export function get(channel: ChannelState, method: MethodOf<"basic.get">): Promise<void> {
  return onQueue(channel, method.queue, (queue) => channel.deliveries.get(queue, method.noAck));
}

export function ack(channel: ChannelState, { deliveryTag, multiple }: MethodOf<"basic.ack">): void {
  channel.settle(deliveryTag, multiple, "ack");
}

export function reject(channel: ChannelState, method: MethodOf<"basic.nack" | "basic.reject">): void {
  const multiple = method.name === "basic.nack" && method.multiple;
  const requeue = method.name === "basic.nack" ? "nack" : "requeue";
  channel.settle(method.deliveryTag, multiple, method.requeue ? requeue : "discard");
}

export function recover(channel: ChannelState, method: MethodOf<"basic.recover" | "basic.recover-async">): void {
  if (!method.requeue) throw new AmqpError("NOT_IMPLEMENTED", "requeue=false");
  channel.deliveries.unacked.settle(0, true, "requeue");
  if (method.name === "basic.recover") channel.reply({ name: "basic.recover-ok" });
}
