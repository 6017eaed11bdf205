import type { FieldTable } from "../../amqp/field-table.ts";
import { routingKeysOf } from "../../amqp/headers.ts";
import { PropertyScan } from "../../amqp/properties.ts";
import { PropertyList, shortString } from "../../amqp/property-list.ts";
import { losslessText } from "../../amqp/wire-reader.ts";
import type { QueueRecord } from "../../catalog/records.ts";
import { route } from "../../catalog/routing/route.ts";
import type { Vhost } from "../../catalog/topology.ts";
import { startsWith } from "../../primitives/bytes.ts";
import { type Deaths, decodeAnnotations, encodeAnnotations, withDeath } from "../../queue/message/annotations.ts";
import { addDeaths } from "../../queue/message/delivery-headers.ts";
import type { MessageView } from "../../queue/message/layout.ts";
import type { DeadLetterRoute, Death } from "../../queue/rules.ts";
import { NO_TTL } from "../../queue/state/batch.ts";
import { behaviourOf } from "../../queue/types.ts";
import { Publication } from "../publish/publication.ts";

const scan = new PropertyScan();

export interface Routed {
  /** With the one at hand. */
  readonly deaths: Deaths;
  readonly targets: readonly QueueRecord[];
}

/** What a route followed from. The buffers are the message's own. */
interface Precedent extends Routed {
  readonly address: Buffer;
  readonly annotations: Buffer;
  readonly death: Death;
  readonly wallSeconds: number;
}

/** Gives dead letters their new address and finds their queues. It serves one turn, in which most are alike. */
export class DeadLetterRouter {
  /** The latest letter as it goes on. */
  readonly message = new Publication();
  readonly traits = { persistent: false, priority: undefined as number | undefined, ttlMs: NO_TTL, isDeadLetter: true };
  readonly #source: QueueRecord;
  readonly #vhost: Vhost | undefined;
  readonly #way: DeadLetterRoute;
  #precedent: Precedent | undefined;

  constructor(source: QueueRecord, vhost: Vhost | undefined, way: DeadLetterRoute) {
    this.#source = source;
    this.#vhost = vhost;
    this.#way = way;
  }

  route(original: MessageView, death: Death, wallSeconds: number): Routed {
    const { bytes, propertiesAt, bodyAt, end } = original;
    scan.scan(bytes, propertiesAt, bodyAt);
    // What a quorum queue has confirmed is safe, whatever its delivery mode, and stays so.
    this.traits.persistent = scan.persistent || !behaviourOf(this.#source).keepsTransientInMemory;
    this.traits.priority = scan.priority;
    this.message.properties.set(bytes, propertiesAt, bodyAt);
    this.message.body.set(bytes, bodyAt, end);
    const isPlain = !scan.hasRoutingHeaders && scan.expirationAt === -1;
    const last = this.#precedent;
    const isAlike = isPlain && last?.death === death && last.wallSeconds === wallSeconds && hasPastOf(original, last);
    return isAlike ? last : this.#routeAfresh(original, death, wallSeconds, isPlain);
  }

  #routeAfresh(original: MessageView, death: Death, wallSeconds: number, isPlain: boolean): Routed {
    const { message } = this;
    const { address, annotations } = original;
    const keyAt = 1 + (address[0] as number);
    const ownKey = address.subarray(keyAt + 1);
    const { properties, copiedKeys, expiration } = isPlain
      ? { properties: original.properties, copiedKeys: [], expiration: undefined }
      : stripped(original.properties, this.#way);
    const deaths = withDeath(decodeAnnotations(annotations).deaths, {
      queue: this.#source.name,
      death,
      count: 1,
      wallSeconds,
      exchange: address.subarray(1, keyAt),
      routingKeys: [ownKey, ...copiedKeys],
      expiration,
    });
    const key = this.#way.routingKey === undefined ? ownKey : Buffer.from(this.#way.routingKey);
    const newAddress = Buffer.concat([shortString(Buffer.from(this.#way.exchange)), shortString(key)]);
    message.address.set(newAddress, 0, newAddress.length);
    message.properties.set(properties, 0, properties.length);
    message.annotations = encodeAnnotations({ deaths });

    const headers = (): FieldTable => addDeaths(PropertyList.decode(properties).headers, deaths);
    const keys = [losslessText(key), ...(copiedKeys.length > 0 ? routingKeysOf(headers()) : [])];
    const exchange = this.#vhost?.exchanges.get(this.#way.exchange);
    const found = this.#vhost && exchange && route(this.#vhost, exchange, keys, headers);
    const routed = { deaths, targets: found?.queues ?? [], address, annotations, death, wallSeconds };
    this.#precedent = isPlain && !found?.usedHeaders ? routed : undefined;
    return routed;
  }
}

function hasPastOf(message: MessageView, { address, annotations }: Precedent): boolean {
  if (!startsWith(message.bytes, message.addressAt, address)) return false;
  return message.isAnnotated ? message.annotations.equals(annotations) : annotations.length === 0;
}

/** A dead letter does not expire again, and a routing key of the rule's own replaces those in `CC` too. */
function stripped(
  bytes: Buffer,
  way: DeadLetterRoute,
): { properties: Buffer; copiedKeys: Buffer[]; expiration: Buffer | undefined } {
  const list = PropertyList.decode(bytes);
  const expiration = list.text("expiration");
  const headers: FieldTable = scan.hasRoutingHeaders ? list.headers : new Map();
  const copies = headers.get("CC");
  list.values.delete("expiration");
  if (way.routingKey !== undefined && headers.delete("CC")) list.headers = headers;
  const copiedKeys =
    copies?.type === "array" ? copies.value.flatMap((key) => (key.type === "longstr" ? [key.value] : [])) : [];
  return { properties: list.encode(), copiedKeys, expiration };
}
