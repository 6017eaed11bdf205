import type { FieldTable } from "../../amqp/field-table.ts";
import { routingKeysOf } from "../../amqp/headers.ts";
import { shortString } from "../../amqp/property-list.ts";
import { losslessText } from "../../amqp/wire-reader.ts";
import type { QueueRecord } from "../../catalog/records.ts";
import type { RoutingNode } from "../../catalog/routing/matcher.ts";
import { route } from "../../catalog/routing/route.ts";
import type { Vhost } from "../../catalog/topology.ts";
import { startsWith } from "../../primitives/bytes.ts";
import { type Deaths, decodeAnnotations, encodeAnnotations, withDeath } from "../../queue/message/annotations.ts";
import { addDeaths } from "../../queue/message/delivery-headers.ts";
import type { HeaderChanges } from "../../queue/message/encodings/encoding.ts";
import type { MessageView } from "../../queue/message/layout.ts";
import type { DeadLetterRoute, Death } from "../../queue/rules.ts";
import { behaviourOf } from "../../queue/types.ts";
import { type DeliveryTimeContext, dueAtMsOf } from "../delays/delivery-time.ts";
import { Publication } from "../publish/publication.ts";
import { type ReusedTraits, reusedTraits } from "../publish/traits.ts";

const CC: Buffer = Buffer.from("CC");
const WITHOUT_CC: HeaderChanges = new Map([["CC", undefined]]);

export interface Routed {
  /** The message's deaths, this one included. */
  readonly deaths: Deaths;
  readonly targets: readonly QueueRecord[];
}

/** The last route that was found, and all that it depended on. The buffers belong to that message. */
interface LastRoute extends Routed {
  readonly address: Buffer;
  readonly annotations: Buffer;
  readonly death: Death;
  readonly wallSeconds: number;
}

/**
 * Gives dead letters their new address and finds their queues. It lasts for one round, in which most letters have the
 * same address and history, and so reuse the route of the one before.
 */
export class DeadLetterRouter {
  /** The letter that was last routed, as it is to be republished. */
  readonly message = new Publication();
  readonly traits: ReusedTraits = reusedTraits({ persistent: false, isDeadLetter: true });
  readonly #source: QueueRecord;
  readonly #vhost: Vhost | undefined;
  readonly #rule: DeadLetterRoute;
  readonly #node: RoutingNode;
  readonly #times: DeliveryTimeContext;
  #lastRoute: LastRoute | undefined;

  constructor(
    source: QueueRecord,
    vhost: Vhost | undefined,
    rule: DeadLetterRoute,
    node: RoutingNode,
    times: DeliveryTimeContext,
  ) {
    this.#times = times;
    this.#node = node;
    this.#source = source;
    this.#vhost = vhost;
    this.#rule = rule;
  }

  route(original: MessageView, death: Death, wallSeconds: number): Routed {
    const { bytes, propertiesAt, bodyAt, end, encoding } = original;
    const scan = encoding.scan(bytes, propertiesAt, bodyAt);
    this.message.encoding = encoding;
    // A quorum queue stores every message, whatever its delivery mode, so its dead letters must stay persistent.
    this.traits.persistent = scan.persistent || !behaviourOf(this.#source).keepsTransientInMemory;
    this.traits.priority = scan.priority;
    this.message.properties.set(bytes, propertiesAt, bodyAt);
    this.message.body.set(bytes, bodyAt, end);
    this.traits.dueAtMs = scan.hasDeliveryTime ? dueAtMsOf(this.message, this.#times) : undefined;
    const isPlain = !scan.hasRoutingHeaders && scan.ttlMsIn(bytes) === undefined;
    const last = this.#lastRoute;
    const isAlike = isPlain && last?.death === death && last.wallSeconds === wallSeconds && hasPastOf(original, last);
    return isAlike ? last : this.#routeAfresh(original, death, wallSeconds, isPlain);
  }

  #routeAfresh(original: MessageView, death: Death, wallSeconds: number, isPlain: boolean): Routed {
    const { message } = this;
    const { address, annotations, encoding } = original;
    const keyAt = 1 + (address[0] as number);
    const ownKey = address.subarray(keyAt + 1);
    const { properties, copiedKeys, expiration } = isPlain
      ? { properties: original.properties, copiedKeys: [], expiration: undefined }
      : stripped(original, this.#rule);
    const history = withDeath(decodeAnnotations(annotations), {
      queue: this.#source.name,
      death,
      count: 1,
      wallSeconds,
      exchange: address.subarray(1, keyAt),
      routingKeys: [ownKey, ...copiedKeys],
      expiration,
    });
    const { deaths } = history;
    const key = this.#rule.routingKey === undefined ? ownKey : Buffer.from(this.#rule.routingKey);
    const newAddress = Buffer.concat([shortString(Buffer.from(this.#rule.exchange)), shortString(key)]);
    message.address.set(newAddress, 0, newAddress.length);
    message.properties.set(properties, 0, properties.length);
    message.annotations = encodeAnnotations(history);

    const headers = (): FieldTable => addDeaths(encoding.headers(properties), deaths);
    const keys = [losslessText(key), ...(copiedKeys.length > 0 ? routingKeysOf(headers()) : [])];
    const exchange = this.#vhost?.exchanges.get(this.#rule.exchange);
    const inputs = { headers, properties: () => encoding.basicProperties(properties), node: () => this.#node };
    const found = this.#vhost && exchange && route(this.#vhost, exchange, keys, inputs);
    const routed = { deaths, targets: found?.queues ?? [], address, annotations, death, wallSeconds };
    this.#lastRoute = isPlain && !found?.mayVary ? routed : undefined;
    return routed;
  }
}

function hasPastOf(message: MessageView, { address, annotations }: LastRoute): boolean {
  if (!startsWith(message.bytes, message.addressAt, address)) return false;
  return message.isAnnotated ? message.annotations.equals(annotations) : annotations.length === 0;
}

/**
 * Takes out the expiration, so that a dead letter does not expire again, and the `CC` header if the queue's rule has a
 * routing key of its own.
 */
function stripped(
  message: MessageView,
  rule: DeadLetterRoute,
): { properties: Buffer; copiedKeys: Buffer[]; expiration: Buffer | undefined } {
  const { encoding } = message;
  const { properties: rest, expiration } = encoding.withoutTtl(message.properties);
  const copies = message.header(CC);
  const properties = copies && rule.routingKey !== undefined ? encoding.withHeaders(rest, WITHOUT_CC) : rest;
  const copiedKeys =
    copies?.type === "array" ? copies.value.flatMap((key) => (key.type === "longstr" ? [key.value] : [])) : [];
  return { properties, copiedKeys, expiration };
}
