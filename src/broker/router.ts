import { AmqpError } from "../amqp/errors.ts";
import type { FieldTable } from "../amqp/field-table.ts";
import { decodeHeaders, routingKeysOf, withoutHeader } from "../amqp/headers.ts";
import type { PropertyScan } from "../amqp/properties.ts";
import { losslessText } from "../amqp/wire-reader.ts";
import { requireExchange } from "../catalog/lookups.ts";
import { describe } from "../catalog/names.ts";
import { route } from "../catalog/routing/route.ts";
import type { QueueClient } from "../groups/queue-client.ts";
import type { Caller } from "./caller.ts";
import type { Publication, Slice } from "./publication.ts";

const NO_VERSION = -1;

/** Finds the queues for one publisher's messages. A repeated exchange and key reuse the last route. */
export class Router {
  readonly #caller: Caller;
  #lastAddress: Buffer = Buffer.alloc(0);
  #lastVersion = NO_VERSION;
  #lastQueues: readonly QueueClient[] = [];

  constructor(caller: Caller) {
    this.#caller = caller;
  }

  /** Also takes the `BCC` header out of the message. */
  route(message: Publication, scan: PropertyScan): readonly QueueClient[] {
    const isCurrent = this.#lastVersion === this.#caller.broker.catalog.version;
    if (isCurrent && !scan.hasRoutingHeaders && this.#isLastAddress(message.address)) return this.#lastQueues;
    return this.#routeAfresh(message, scan);
  }

  #routeAfresh({ address, properties }: Publication, { headersAt, hasRoutingHeaders }: PropertyScan): QueueClient[] {
    const { vhost, broker } = this.#caller;
    const keyAt = address.start + 1 + (address.bytes[address.start] as number);
    const exchange = requireExchange(vhost, losslessText(address.bytes.subarray(address.start + 1, keyAt)));
    if (exchange.internal) {
      throw new AmqpError("ACCESS_REFUSED", `cannot publish to internal ${describe("exchange", exchange)}`);
    }
    const headersOffset = headersAt - properties.start;
    const headers = (): FieldTable =>
      headersAt === -1 ? new Map() : decodeHeaders(properties.bytes, properties.start + headersOffset);
    const key = losslessText(address.bytes.subarray(keyAt + 1, address.end));
    const keys = hasRoutingHeaders ? [key, ...routingKeysOf(headers())] : [key];
    if (hasRoutingHeaders) {
      const stripped = withoutHeader(properties.bytes, properties.start, properties.end, headersAt, "BCC");
      properties.set(stripped, 0, stripped.length);
    }
    const { queues, usedHeaders } = route(vhost, exchange, keys, headers);
    const clients = queues.map((queue) => broker.groups.clientOf(queue));
    if (!usedHeaders && !hasRoutingHeaders) {
      this.#lastAddress = Buffer.from(address.bytes.subarray(address.start, address.end));
      this.#lastVersion = broker.catalog.version;
      this.#lastQueues = clients;
    }
    return clients;
  }

  #isLastAddress({ bytes, start, length }: Slice): boolean {
    const last = this.#lastAddress;
    if (length !== last.length) return false;
    for (let i = length - 1; i >= 0; i--) if (bytes[start + i] !== last[i]) return false;
    return true;
  }
}
