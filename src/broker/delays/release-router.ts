import type { FieldValue } from "../../amqp/field-table.ts";
import { routingKeysOf } from "../../amqp/headers.ts";
import { losslessText } from "../../amqp/wire-reader.ts";
import type { QueueRecord } from "../../catalog/records.ts";
import type { RoutingNode } from "../../catalog/routing/matcher.ts";
import { route } from "../../catalog/routing/route.ts";
import type { Vhost } from "../../catalog/topology.ts";
import { DELAY_HEADER, spentDelay } from "../../queue/delays/headers.ts";
import type { MessageView } from "../../queue/message/layout.ts";
import { NO_TTL } from "../../queue/state/batch.ts";
import { Publication } from "../publish/publication.ts";
import { type ReusedTraits, reusedTraits } from "../publish/traits.ts";
import { type DeliveryTimeContext, dueAtMsOf } from "./delivery-time.ts";

/** Finds the queues for the messages that a delayed exchange releases. They keep their address, and have not died. */
export class ReleaseRouter {
  /** The latest message as it goes on. */
  readonly message = new Publication();
  /** What a quorum queue has confirmed is safe, whatever its delivery mode, and stays so. */
  readonly traits: ReusedTraits = reusedTraits({ persistent: true, isDeadLetter: true });
  readonly #vhost: Vhost | undefined;
  readonly #exchangeName: string;
  readonly #times: DeliveryTimeContext;
  readonly #node: RoutingNode;

  constructor(vhost: Vhost | undefined, exchangeName: string, node: RoutingNode, times: DeliveryTimeContext) {
    this.#node = node;
    this.#vhost = vhost;
    this.#exchangeName = exchangeName;
    this.#times = times;
  }

  route(held: MessageView): { readonly deaths?: undefined; readonly targets: readonly QueueRecord[] } {
    const { message, traits } = this;
    const { bytes, addressAt, propertiesAt, bodyAt, end, encoding } = held;
    const scan = encoding.scan(bytes, propertiesAt, bodyAt);
    const { priority, hasRoutingHeaders, hasDeliveryTime } = scan;
    traits.priority = priority;
    traits.ttlMs = scan.ttlMsIn(bytes) ?? NO_TTL;
    const stored = held.properties;
    const headers = encoding.headers(stored);
    const keys = [losslessText(held.routingKey)];
    const spent = spentDelay(headers.get(DELAY_HEADER));
    const changes = new Map<string, FieldValue | undefined>().set(DELAY_HEADER, spent);
    headers.set(DELAY_HEADER, spent);
    if (hasRoutingHeaders) {
      for (const key of routingKeysOf(headers)) keys.push(key);
      headers.delete("BCC");
      changes.set("BCC", undefined);
    }
    const properties = encoding.withHeaders(stored, changes);
    message.encoding = encoding;
    message.address.set(bytes, addressAt, propertiesAt);
    message.properties.set(properties, 0, properties.length);
    message.body.set(bytes, bodyAt, end);
    message.annotations = held.isAnnotated ? Buffer.from(held.annotations) : undefined;
    traits.dueAtMs = hasDeliveryTime ? dueAtMsOf(message, this.#times) : undefined;
    const exchange = this.#vhost?.exchanges.get(this.#exchangeName);
    const inputs = {
      headers: () => headers,
      properties: () => encoding.basicProperties(properties),
      node: () => this.#node,
    };
    return { targets: this.#vhost && exchange ? route(this.#vhost, exchange, keys, inputs).queues : [] };
  }
}
