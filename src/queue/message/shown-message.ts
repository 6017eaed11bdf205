import type { ShownContent } from "../../amqp10/message/shown.ts";
import { forDelivery } from "./delivery-headers.ts";
import { AMQP_091_ENCODING } from "./encodings/amqp091.ts";
import { MessageView } from "./layout.ts";

export interface ShownMessage extends Pick<ShownContent, "amqp10"> {
  /** In the encoding of AMQP 0-9-1, and with its body cut short. */
  readonly view: MessageView;
  /** The size of the whole body. */
  readonly bodyBytes: number;
}

/** A copy of a message for an operator, with the headers that a consumer would get after so many `returns`. */
export function shownMessageOf(message: MessageView, returns: number, maxBodyBytes: number): ShownMessage {
  const { properties, body, amqp10 } = message.encoding.shownContent(message.properties, message.body);
  const annotations = message.isAnnotated ? message.annotations : undefined;
  const shownBody = body.subarray(0, maxBodyBytes);
  const view = MessageView.of(message.address, properties, shownBody, AMQP_091_ENCODING, annotations);
  return { view: forDelivery(view, returns), bodyBytes: body.length, amqp10 };
}
