import { readExpiration } from "../../amqp/expiration.ts";
import { routingKeysOf } from "../../amqp/headers.ts";
import { PropertyScan } from "../../amqp/properties.ts";
import { PropertyList } from "../../amqp/property-list.ts";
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

const scan = new PropertyScan();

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
    const { bytes, addressAt, propertiesAt, bodyAt, end } = held;
    scan.scan(bytes, propertiesAt, bodyAt);
    const list = PropertyList.decode(held.properties);
    const { headers } = list;
    const keys = [losslessText(held.routingKey), ...routingKeysOf(headers)];
    headers.delete("BCC");
    list.headers = headers.set(DELAY_HEADER, spentDelay(headers.get(DELAY_HEADER)));
    const properties = list.encode();
    message.address.set(bytes, addressAt, propertiesAt);
    message.properties.set(properties, 0, properties.length);
    message.body.set(bytes, bodyAt, end);
    message.annotations = held.isAnnotated ? Buffer.from(held.annotations) : undefined;
    traits.priority = scan.priority;
    traits.ttlMs = scan.expirationAt === -1 ? NO_TTL : readExpiration(bytes, scan.expirationAt);
    traits.dueAtMs = deliveryTimeOf(headers.get("x-opt-delivery-time"), this.#clock.wallMs());
    const exchange = this.#vhost?.exchanges.get(this.#exchangeName);
    const inputs = { headers: () => headers, properties: () => properties, node: () => this.#node };
    return { targets: this.#vhost && exchange ? route(this.#vhost, exchange, keys, inputs).queues : [] };
  }
}
