import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";
import { shortString } from "../../amqp/property-list.ts";
import type { Traits } from "../../groups/client/batch-builder.ts";
import { decodeAnnotations, encodeAnnotations } from "../../queue/message/annotations.ts";
import { deathsOf } from "../../queue/message/deaths.ts";
import { forDelivery } from "../../queue/message/delivery-headers.ts";
import type { HeaderChanges } from "../../queue/message/encodings/encoding.ts";
import type { MessageView } from "../../queue/message/layout.ts";
import { NO_TTL } from "../../queue/state/batch.ts";
import { type DeliveryTimeContext, dueAtMsOf } from "../delays/delivery-time.ts";
import { Publication } from "../publish/publication.ts";

const DELIVERY_COUNT = "x-delivery-count";
const DELIVERY_COUNT_BYTES: Buffer = Buffer.from(DELIVERY_COUNT);
const WITHOUT_COUNT: HeaderChanges = new Map([[DELIVERY_COUNT, undefined]]);

export interface Republication {
  readonly publication: Publication;
  readonly traits: Traits;
}

/**
 * A stored message as it enters the queue `target`, where it starts afresh: with no failed deliveries, and with the whole
 * of its `expiration`. Its deaths go from the annotations into the `x-death` header. There consumers still see them, and
 * the check for dead-letter cycles does not, which would drop the message when it took its old way again.
 */
export function republicationOf(
  stored: MessageView,
  target: string,
  isTransient: boolean,
  times: DeliveryTimeContext,
): Republication {
  const { encoding, properties: delivered, annotations } = forDelivery(stored.truncated(0), 0);
  const properties = stored.header(DELIVERY_COUNT_BYTES) ? encoding.withHeaders(delivered, WITHOUT_COUNT) : delivered;
  const publication = Publication.of(addressIn(target, stored), properties, stored.body, encoding);
  const { lastDeathSeconds: earlierDeathSeconds } = decodeAnnotations(annotations);
  if (earlierDeathSeconds) publication.annotations = encodeAnnotations({ earlierDeathSeconds });
  const scan = publication.scan();
  return {
    publication,
    traits: {
      // A message that was safe on disk stays so, whatever its delivery mode says.
      persistent: scan.persistent || !isTransient,
      priority: scan.priority,
      ttlMs: scan.ttlMsIn(properties) ?? NO_TTL,
      isDeadLetter: false,
      isMoved: true,
      dueAtMs: scan.hasDeliveryTime ? dueAtMsOf(publication, times) : undefined,
    },
  };
}

/** In a queue where it has died, a message gets back the exchange and the key that the consumers there know it by. */
function addressIn(target: string, message: MessageView): Buffer {
  const death = deathsOf(message).find(({ queue }) => queue === target);
  const names = [death?.exchange, death?.routingKeys[0]];
  const fits = (name: Buffer | undefined): name is Buffer =>
    name !== undefined && name.length <= SHORT_STRING_MAX_BYTES;
  return names.every(fits) ? Buffer.concat(names.map(shortString)) : message.address;
}
