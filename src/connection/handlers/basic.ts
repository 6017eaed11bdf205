import { AmqpError } from "../../amqp/errors.ts";
import type { MethodOf } from "../../amqp/methods.ts";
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

export function consume(channel: ChannelState, method: MethodOf<"basic.consume">): Promise<void> {
  const { caller } = channel.session;
  const { noAck, exclusive, noWait } = method;
  const tag = method.consumerTag || caller.broker.generateName("amq.ctag-");
  const accepted = (): void => {
    if (!noWait) channel.reply({ name: "basic.consume-ok", consumerTag: tag });
  };
  return caller.withQueue(queueName(channel, method.queue), (queue) =>
    channel.deliveries.consume(queue, { tag, noAck, terms: { isExclusive: exclusive }, accepted }),
  );
}

export async function cancel(channel: ChannelState, { consumerTag, noWait }: MethodOf<"basic.cancel">): Promise<void> {
  await channel.deliveries.cancel(consumerTag);
  if (!noWait) channel.reply({ name: "basic.cancel-ok", consumerTag });
}

export async function get(channel: ChannelState, method: MethodOf<"basic.get">): Promise<void> {
  const { outbox, outboxDrained } = channel.session;
  await outboxDrained.until(() => outbox.roomBytes > 0);
  await onQueue(channel, method.queue, (queue) => channel.deliveries.get(queue, method.noAck));
}

export function ack(channel: ChannelState, { deliveryTag, multiple }: MethodOf<"basic.ack">): void {
  channel.deliveries.unacked.resolve(deliveryTag, multiple, "ack");
}

export function reject(channel: ChannelState, method: MethodOf<"basic.nack" | "basic.reject">): void {
  const multiple = method.name === "basic.nack" && method.multiple;
  channel.deliveries.unacked.resolve(method.deliveryTag, multiple, method.requeue ? "requeue" : "discard");
}

export function recover(channel: ChannelState, method: MethodOf<"basic.recover" | "basic.recover-async">): void {
  if (!method.requeue) throw new AmqpError("NOT_IMPLEMENTED", "requeue=false");
  channel.deliveries.unacked.resolve(0, true, "requeue");
  if (method.name === "basic.recover") channel.reply({ name: "basic.recover-ok" });
}
