// The counts of messages under the names of RabbitMQ's `message_stats`.
import type { Counters, DeliveryCounts } from "../broker/counters.ts";
import { sum } from "../primitives/sum.ts";
import type { ClientChannel } from "../transport/client.ts";

const PUBLISH_TOTALS = ["publish", "confirm", "return_unroutable", "drop_unroutable"] as const;
const DELIVERY_TOTALS = [
  "deliver",
  "deliver_no_ack",
  "get",
  "get_no_ack",
  "get_empty",
  "deliver_get",
  "redeliver",
  "ack",
] as const;

type DeliveryTotal = (typeof DELIVERY_TOTALS)[number];
export type MessageTotal = (typeof PUBLISH_TOTALS)[number] | DeliveryTotal;
export const MESSAGE_TOTALS: readonly MessageTotal[] = [...PUBLISH_TOTALS, ...DELIVERY_TOTALS];

export function nodeTotals(counters: Counters): Record<MessageTotal, number> {
  const all = Object.values(counters.messages);
  return {
    publish: sum(all, (of) => of.received),
    confirm: sum(all, (of) => of.confirmed),
    return_unroutable: sum(all, (of) => of.unroutableReturned),
    drop_unroutable: sum(all, (of) => of.unroutableDropped),
    ...deliveryTotals(all.flatMap(({ deliveries }) => Object.values(deliveries))),
  };
}

export function channelTotals({ publishing, deliveries }: ClientChannel): Record<MessageTotal, number> {
  return {
    publish: publishing.publishedCount,
    confirm: publishing.confirmedCount,
    return_unroutable: publishing.returnedCount,
    drop_unroutable: publishing.droppedCount,
    ...deliveryTotals([deliveries.counts]),
    // Direct replies are deliveries too, though of no queue.
    deliver_get: deliveries.deliveredCount,
  };
}

function deliveryTotals(all: readonly DeliveryCounts[]): Record<DeliveryTotal, number> {
  return {
    deliver: sum(all, (of) => of.consumeManualAck),
    deliver_no_ack: sum(all, (of) => of.consumeAutoAck),
    get: sum(all, (of) => of.getManualAck),
    get_no_ack: sum(all, (of) => of.getAutoAck),
    get_empty: sum(all, (of) => of.getEmpty),
    deliver_get: sum(all, (of) => of.consumeManualAck + of.consumeAutoAck + of.getManualAck + of.getAutoAck),
    redeliver: sum(all, (of) => of.redelivered),
    ack: sum(all, (of) => of.acknowledged),
  };
}
