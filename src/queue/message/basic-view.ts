import { AMQP_091_ENCODING } from "./encodings/amqp091.ts";
import { MessageView } from "./layout.ts";

/** A copy of a message in the encoding of AMQP 0-9-1, as operators are shown it, with no more than so much of its body. */
export function basicViewOf(message: MessageView, maxBodyBytes?: number): { view: MessageView; bodyBytes: number } {
  const { properties, body } = message.encoding.basicContent(message.properties, message.body);
  const annotations = message.isAnnotated ? message.annotations : undefined;
  const view = MessageView.of(
    message.address,
    properties,
    body.subarray(0, maxBodyBytes),
    AMQP_091_ENCODING,
    annotations,
  );
  return { view, bodyBytes: body.length };
}
