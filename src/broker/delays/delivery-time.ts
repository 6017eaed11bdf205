import { DELIVERY_TIME_HEADER_BYTES } from "../../amqp/properties.ts";
import { DELIVERY_CONTROL_LEVEL } from "../../catalog/features/delivery-control.ts";
import type { Clock } from "../../platform/clock.ts";
import { deliveryTimeOf } from "../../queue/delays/headers.ts";
import type { Publication } from "../publish/publication.ts";

export interface DeliveryTimeContext {
  readonly catalog: { readonly featureLevel: number };
  readonly clock: Clock;
}

/** The time that a message's `x-opt-delivery-time` names, if that is still to come and every node knows the header. */
export function dueAtMsOf(message: Publication, { catalog, clock }: DeliveryTimeContext): number | undefined {
  if (catalog.featureLevel < DELIVERY_CONTROL_LEVEL) return undefined;
  return deliveryTimeOf(message.header(DELIVERY_TIME_HEADER_BYTES), clock.wallMs());
}
