import { encodeSettled } from "../../amqp10/frames/encode.ts";
import { flag } from "../../amqp10/frames/performatives.ts";
import { ABSENT, DispositionFrame } from "../../amqp10/frames/transfer.ts";
import type { ValueDecoder } from "../../amqp10/types/decoder.ts";
import { DESCRIPTORS } from "../../amqp10/types/descriptors.ts";
import type { DeliveryOutcome } from "../deliveries/unacked.ts";
import { EndpointError } from "./errors.ts";
import type { LinkHost } from "./links/link.ts";

const frame = new DispositionFrame();

/** Settles the deliveries that a receiver has given an outcome. A range may span links, and have gaps. */
export function takeDisposition({ id, deliveries, writer }: LinkHost, input: ValueDecoder): void {
  frame.read(input);
  const { first, last, state, isSettled } = frame;
  // The broker settles what a publisher sends, so there is nothing for the publisher to add.
  if (!frame.isFromReceiver || (!isSettled && (state === ABSENT || state === DESCRIPTORS.received))) return;
  const furtherCount = (last - first) | 0;
  if (furtherCount < 0)
    throw new EndpointError("session", "invalid-field", `the range ${first} to ${last} runs backwards`);
  const lastTag = deliveries.deliveredCount;
  // Of all the tags that have this id, the nearest to the last one.
  const from = lastTag - ((lastTag - 1 - first) | 0);
  deliveries.unacked.settleRange(from, from + furtherCount + 1, settlementOf(state, input));
  if (!isSettled) writer.send(encodeSettled(id, first, last, state));
}

function settlementOf(state: number, input: ValueDecoder): DeliveryOutcome {
  switch (state) {
    case DESCRIPTORS.accepted:
      return "ack";
    case DESCRIPTORS.rejected:
      return "discard";
    case DESCRIPTORS.released:
      return "nack";
    case DESCRIPTORS.modified:
      input.enterList();
      return {
        deliveryFailed: flag(input),
        undeliverableHere: flag(input),
        annotations: input.absent() ? undefined : input.value(),
      };
    default:
      throw new EndpointError("session", "invalid-field", "a delivery is settled without an outcome");
  }
}
