// A delayed exchange keeps the messages that wait in a quorum queue of its own, its *holding queue*. The two are made
// and deleted together. Messages that need not wait, or have waited, are routed as `x-delayed-type` says.
import { refusal } from "../../amqp/errors.ts";
import { asText, textField } from "../../amqp/field-table.ts";
import { describe } from "../names.ts";
import {
  DELAYED_EXCHANGE_TYPE,
  EXCHANGE_TYPES,
  type ExchangeRecord,
  type ExchangeType,
  type QueueRecord,
} from "../records.ts";

export const DELAYED_TYPE_ARGUMENT = "x-delayed-type";

export type RoutingType = Exclude<ExchangeType, typeof DELAYED_EXCHANGE_TYPE>;

/** The type by whose rules the exchange matches messages with bindings. */
export function routingTypeOf({ type, arguments: table }: ExchangeRecord): RoutingType {
  return type === DELAYED_EXCHANGE_TYPE ? (asText(table.get(DELAYED_TYPE_ARGUMENT)) as RoutingType) : type;
}

export function checkDelayedType(exchange: ExchangeRecord): void {
  const choices = EXCHANGE_TYPES.filter((type) => type !== DELAYED_EXCHANGE_TYPE);
  if (choices.includes(routingTypeOf(exchange))) return;
  const invalid = `invalid arg '${DELAYED_TYPE_ARGUMENT}' for ${describe("exchange", exchange)}`;
  throw refusal(`${invalid}: it must be one of ${choices.join(", ")}`);
}

/** No client can declare a queue whose name begins with `amq.`. */
export function holdingQueueNameOf(exchange: Pick<ExchangeRecord, "name">): string {
  return `amq.delayed.${exchange.name}`;
}

export function holdingQueueFor(exchange: ExchangeRecord, id: number, members: readonly string[]): QueueRecord {
  const type = "quorum";
  return {
    id,
    vhost: exchange.vhost,
    name: holdingQueueNameOf(exchange),
    type,
    durable: true,
    autoDelete: false,
    arguments: new Map([["x-queue-type", textField(type)]]),
    members,
    boot: 0,
    holdsFor: exchange.name,
  };
}

/** Keeps clients from filling, reading or deleting a holding queue as if it were theirs. */
export function checkNotHolding(queue: QueueRecord): void {
  if (queue.holdsFor === undefined) return;
  throw refusal(`${describe("queue", queue)} belongs to the delayed exchange '${queue.holdsFor}'`);
}
