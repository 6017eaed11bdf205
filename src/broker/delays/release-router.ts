import { routingKeysOf } from "../../amqp/headers.ts";
import { DELIVERY_TIME_HEADER_BYTES } from "../../amqp/properties.ts";
import { losslessText } from "../../amqp/wire-reader.ts";
import type { QueueRecord } from "../../catalog/records.ts";
import type { RoutingNode } from "../../catalog/routing/matcher.ts";
import { route } from "../../catalog/routing/route.ts";
import type { Vhost } from "../../catalog/topology.ts";
import type { Clock } from "../../platform/clock.ts";
import { DELAY_HEADER, deliveryTimeOf, spentDelay } from "../../queue/delays/headers.ts";
import type { MessageView } from "../../queue/message/layout.ts";
import { NO_TTL } from "../../queue/state/batch.ts";
import { Publication } from "../publish/publication.ts";

/** Finds the queues for the messages that a delayed exchange releases. They keep their address, and have not died. */
export class ReleaseRouter {
  /** The latest message as it goes on. */
  readonly message = new Publication();
  /** What a quorum queue has confirmed is safe, whatever its delivery mode, and stays so. */
  readonly traits = {
    persistent: true,
    priority: undefined as number | undefined,
    ttlMs: NO_TTL,
    isDeadLetter: true,
    dueAtMs: undefined as number | undefined,
  };
  readonly #vhost: Vhost | undefined;
  readonly #exchangeName: string;
  readonly #clock: Clock;
  readonly #node: RoutingNode;

  constructor(vhost: Vhost | undefined, exchangeName: string, clock: Clock, node: RoutingNode) {
    this.#node = node;
    this.#vhost = vhost;
    this.#exchangeName = exchangeName;
    this.#clock = clock;
  }

  route(held: MessageView): { readonly deaths?: undefined; readonly targets: readonly QueueRecord[] } {
    const { message, traits } = this;
    const { bytes, addressAt, propertiesAt, bodyAt, end, encoding } = held;
    const scan = encoding.scan(bytes, propertiesAt, bodyAt);
    const headers = encoding.headers(held.properties);
    const keys = [losslessText(held.routingKey), ...routingKeysOf(headers)];
    const spent = spentDelay(headers.get(DELAY_HEADER));
    headers.set(DELAY_HEADER, spent).delete("BCC");
    const properties = encoding.withHeaders(
      held.properties,
      new Map([
        ["BCC", undefined],
        [DELAY_HEADER, spent],
      ]),
    );
    message.encoding = encoding;
    message.address.set(bytes, addressAt, propertiesAt);
    message.properties.set(properties, 0, properties.length);
    message.body.set(bytes, bodyAt, end);
    message.annotations = held.isAnnotated ? Buffer.from(held.annotations) : undefined;
    traits.priority = scan.priority;
    traits.ttlMs = scan.ttlMsIn(bytes) ?? NO_TTL;
    traits.dueAtMs = deliveryTimeOf(held.header(DELIVERY_TIME_HEADER_BYTES), this.#clock.wallMs());
    const exchange = this.#vhost?.exchanges.get(this.#exchangeName);
    const inputs = {
      headers: () => headers,
      properties: () => encoding.basicProperties(properties),
      node: () => this.#node,
    };
    return { targets: this.#vhost && exchange ? route(this.#vhost, exchange, keys, inputs).queues : [] };
  }
}
