import type { FieldTable } from "../amqp/field-table.ts";
import { decodeHeaders, routingKeysOf, withoutHeader } from "../amqp/headers.ts";
import type { PropertyScan } from "../amqp/properties.ts";
import { losslessText } from "../amqp/wire-reader.ts";
import type { ExchangeRecord } from "../catalog/records.ts";
import { route } from "../catalog/routing/route.ts";
import type { Vhost } from "../catalog/topology.ts";
import type { Groups } from "../groups/groups.ts";
import type { QueueClient } from "../groups/queue-client.ts";
import { type Counters, ExchangeCounts } from "./counters.ts";
import type { Publication, Slice } from "./publication.ts";

const NO_VERSION = -1;

/** On whose behalf messages are routed: a client's, whose permissions count, or the broker's own. */
export interface Origin {
  readonly vhost: Vhost;
  /** The exchange of that name, if a message with these keys may go to it. The answer holds until the catalog changes. */
  exchangeFor(name: string, keys: readonly string[]): ExchangeRecord;
}

/** Finds the queues for one publisher's messages. Most go where the one before went, so that route is kept. */
export class Router {
  /** Of the exchange that the latest message was routed by. */
  exchangeCounts = new ExchangeCounts();
  readonly #groups: Groups;
  readonly #counters: Counters;
  readonly #origin: Origin;
  #lastAddress: Buffer = Buffer.alloc(0);
  #lastVersion = NO_VERSION;
  #lastQueues: readonly QueueClient[] = [];

  constructor(groups: Groups, counters: Counters, origin: Origin) {
    this.#groups = groups;
    this.#counters = counters;
    this.#origin = origin;
  }

  /** Also takes the `BCC` header out of the message. */
  route(message: Publication, scan: PropertyScan): readonly QueueClient[] {
    const isCurrent = this.#lastVersion === this.#groups.catalog.version;
    if (isCurrent && !scan.hasRoutingHeaders && this.#isLastAddress(message.address)) return this.#lastQueues;
    return this.#routeAfresh(message, scan);
  }

  #routeAfresh({ address, properties }: Publication, { headersAt, hasRoutingHeaders }: PropertyScan): QueueClient[] {
    const keyAt = address.start + 1 + (address.bytes[address.start] as number);
    const headersOffset = headersAt - properties.start;
    const headers = (): FieldTable =>
      headersAt === -1 ? new Map() : decodeHeaders(properties.bytes, properties.start + headersOffset);
    const key = losslessText(address.bytes.subarray(keyAt + 1, address.end));
    const keys = hasRoutingHeaders ? [key, ...routingKeysOf(headers())] : [key];
    const exchange = this.#origin.exchangeFor(losslessText(address.bytes.subarray(address.start + 1, keyAt)), keys);
    if (hasRoutingHeaders) {
      const stripped = withoutHeader(properties.bytes, properties.start, properties.end, headersAt, "BCC");
      properties.set(stripped, 0, stripped.length);
    }
    const { queues, usedHeaders } = route(this.#origin.vhost, exchange, keys, headers);
    const clients = queues.map((queue) => this.#groups.clientOf(queue));
    this.exchangeCounts = this.#counters.ofExchange(exchange);
    // A route that was kept goes with the counts that have just been replaced.
    this.#lastVersion = NO_VERSION;
    if (!usedHeaders && !hasRoutingHeaders) {
      this.#lastAddress = Buffer.from(address.bytes.subarray(address.start, address.end));
      this.#lastVersion = this.#groups.catalog.version;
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
