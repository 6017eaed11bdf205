import type { FieldTable } from "../../amqp/field-table.ts";
import { routingKeysOf } from "../../amqp/headers.ts";
import { losslessText } from "../../amqp/wire-reader.ts";
import type { ExchangeRecord } from "../../catalog/records.ts";
import { route } from "../../catalog/routing/route.ts";
import type { Vhost } from "../../catalog/topology.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import type { Groups } from "../../groups/groups.ts";
import type { HeaderChanges } from "../../queue/message/encodings/encoding.ts";
import { type Counters, ExchangeCounts } from "../counters.ts";
import type { Publication, Slice } from "./publication.ts";

const WITHOUT_BCC: HeaderChanges = new Map([["BCC", undefined]]);
const NO_VERSION = -1;
const NO_ADDRESS: Buffer = Buffer.alloc(0);

/** The user and vhost for which messages are routed. What it allows stays allowed until `accessVersion` changes. */
export interface Origin {
  /** Rises with each change of the catalog, and of the user's token. */
  readonly accessVersion: number;
  readonly vhost: Vhost;
  /** The exchange of that name, if messages may go to it. */
  exchangeFor(name: string): ExchangeRecord;
  checkKeys(exchange: ExchangeRecord, keys: readonly string[]): void;
}

/** Finds the queues for one publisher's messages. Most have the exchange of the one before, and many its key too. */
export class Router {
  /** Of the exchange that the latest message was routed by. */
  exchangeCounts = new ExchangeCounts();
  readonly #groups: Groups;
  readonly #counters: Counters;
  readonly #origin: Origin;
  /** Its first bytes are the address of the latest message. */
  #address: Buffer = NO_ADDRESS;
  #version = NO_VERSION;
  #exchange: ExchangeRecord | undefined;
  /**
   * The queues of the latest message. Undefined if more than its address had a say, so that the next may go elsewhere.
   */
  #queues: readonly QueueClient[] | undefined;

  constructor(groups: Groups, counters: Counters, origin: Origin) {
    this.#groups = groups;
    this.#counters = counters;
    this.#origin = origin;
  }

  /** Also takes the `BCC` header out of the message. */
  route(message: Publication, hasRoutingHeaders: boolean): readonly QueueClient[] {
    const { address } = message;
    const sameBytes = this.#version === this.#origin.accessVersion ? this.#sameBytes(address) : 0;
    if (sameBytes === address.length && this.#queues && !hasRoutingHeaders) return this.#queues;
    const keyAt = address.start + 1 + (address.bytes[address.start] as number);
    const exchange = (address.start + sameBytes >= keyAt && this.#exchange) || this.#findExchange(address, keyAt);
    this.#queues = undefined;
    if (this.#address.length < address.length) this.#address = Buffer.allocUnsafeSlow(2 * address.length);
    address.copyTo(this.#address, 0);
    return this.#routeBy(exchange, losslessText(address.bytes, keyAt + 1, address.end), message, hasRoutingHeaders);
  }

  #findExchange({ bytes, start }: Slice, keyAt: number): ExchangeRecord {
    const exchange = this.#origin.exchangeFor(losslessText(bytes, start + 1, keyAt));
    this.#exchange = exchange;
    this.#version = this.#origin.accessVersion;
    this.exchangeCounts = this.#counters.ofExchange(exchange);
    return exchange;
  }

  #routeBy(exchange: ExchangeRecord, key: string, message: Publication, hasRoutingHeaders: boolean): QueueClient[] {
    const { properties, encoding } = message;
    const headers = (): FieldTable => encoding.headers(properties.view);
    const keys = hasRoutingHeaders ? [key, ...routingKeysOf(headers())] : [key];
    this.#origin.checkKeys(exchange, keys);
    const { bytes, start, end } = properties;
    if (hasRoutingHeaders) properties.set(encoding.withHeaders(properties.view, WITHOUT_BCC));
    const { queues, mayVary } = route(this.#origin.vhost, exchange, keys, {
      headers,
      properties: () => encoding.basicProperties(properties.view),
      node: () => this.#groups.routingNode,
    });
    // A delayed exchange routes later, and needs the keys in `BCC` then.
    if (hasRoutingHeaders && queues.every(({ holdsFor }) => holdsFor !== undefined) && queues.length > 0) {
      properties.set(bytes, start, end);
    }
    const clients = queues.map((queue) => this.#groups.clientOf(queue));
    if (!mayVary && !hasRoutingHeaders) this.#queues = clients;
    return clients;
  }

  /**
   * How many leading bytes an address shares with the latest. The exchange and the key each begin with their size, so a
   * short name never matches the start of a longer one.
   */
  #sameBytes({ bytes, start, length }: Slice): number {
    const latest = this.#address;
    const most = Math.min(length, latest.length);
    let count = 0;
    while (count < most && bytes[start + count] === latest[count]) count++;
    return count;
  }
}
