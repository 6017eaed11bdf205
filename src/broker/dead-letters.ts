import type { FieldTable } from "../amqp/field-table.ts";
import { routingKeysOf } from "../amqp/headers.ts";
import { PropertyScan } from "../amqp/properties.ts";
import { PropertyList, shortString } from "../amqp/property-list.ts";
import { losslessText } from "../amqp/wire-reader.ts";
import type { QueueRecord } from "../catalog/records.ts";
import { route } from "../catalog/routing/route.ts";
import type { LeaderSeat, QueueClient } from "../groups/queue-client.ts";
import { type Deaths, decodeAnnotations, encodeAnnotations, isCycle, withDeath } from "../queue/annotations.ts";
import { addDeaths } from "../queue/delivery-headers.ts";
import type { Courier, DeadLetter } from "../queue/disposal.ts";
import type { IdRanges } from "../queue/id-ranges.ts";
import { IdSet } from "../queue/id-set.ts";
import type { MessageView } from "../queue/message-layout.ts";
import type { DeadLetterRoute, Death } from "../queue/rules.ts";
import { NO_TTL } from "../queue/state/batch.ts";
import type { Broker } from "./broker.ts";
import { Lanes, type Receipts } from "./lanes.ts";
import type { Parcel, Traits } from "./parcel.ts";
import { Publication } from "./publication.ts";

const scan = new PropertyScan();

/** A dead letter as it goes on. */
interface Forwarded extends Traits {
  readonly message: Publication;
  readonly deaths: Deaths;
  readonly keys: readonly string[];
  headers(): FieldTable;
}

/** One letter on its way to one queue. */
interface Copy {
  readonly letter: DeadLetter;
  readonly seat: LeaderSeat | undefined;
}

/**
 * Republishes one queue's dead letters, within the budget as any publisher. No alarm holds them, since moving them may
 * be what ends it. It acts for no user: the permissions were checked when the rule was set.
 */
export class DeadLetterCourier implements Courier, Receipts {
  readonly #source: QueueRecord;
  readonly #broker: Broker;
  /** Made at the first letter, which most queues never have. */
  #lanes: Lanes | undefined;
  /** Those of this round. A copy's tag is its index plus 1. */
  #copies: Copy[] = [];

  constructor(source: QueueRecord, broker: Broker) {
    this.#source = source;
    this.#broker = broker;
  }

  get routesVersion(): number {
    return this.#broker.catalog.version;
  }

  tally(death: Death, count: number, way: DeadLetterRoute | undefined): void {
    const { counters } = this.#broker;
    counters.deliveries[this.#source.type][way ? "deadLettered" : "discarded"][death] += count;
    if (!way) counters.dropped[death] += count;
  }

  settled(forwardedCount: number, droppedCount: number): void {
    const { counters } = this.#broker;
    counters.deliveries[this.#source.type].deadLettersConfirmed += forwardedCount;
    counters.dropped.dead_letter_unroutable += droppedCount;
  }

  queueExpired(messageCount: number): void {
    this.#broker.counters.dropped.queue_expired += messageCount;
  }

  obstacle(isWanted: () => boolean): Promise<unknown> | undefined {
    const { groups, budget } = this.#broker;
    const { peers } = groups;
    // Without a lease the routes may be out of date, and a letter would be dropped for want of one that is there.
    if (!peers.hasLease) return peers.within(Number.POSITIVE_INFINITY, () => peers.hasLease || !isWanted());
    return budget.isSpent ? budget.room() : undefined;
  }

  offer(way: DeadLetterRoute, letter: DeadLetter, original: MessageView): boolean {
    const { groups, catalog, budget, counters } = this.#broker;
    const wallSeconds = letter.fanout?.wallSeconds ?? Math.floor(this.#broker.options.clock.wallMs() / 1000);
    const forwarded = this.#readdress(original, letter.death, wallSeconds, way);
    const vhost = catalog.vhost(this.#source.vhost);
    const exchange = vhost?.exchanges.get(way.exchange);
    const targets = vhost && exchange ? route(vhost, exchange, forwarded.keys, forwarded.headers).queues : [];
    if (targets.length === 0 && !letter.fanout?.reached.size) letter.outcome = "unrouted";
    if (targets.length > 1) letter.fanout ??= { wallSeconds, reached: new Set() };
    for (const record of targets) {
      if (letter.fanout?.reached.has(record.id)) continue;
      const queue = groups.clientOf(record);
      if (isCycle(forwarded.deaths, record.name)) {
        counters.dropped.dead_letter_cycle++;
        letter.fanout?.reached.add(record.id);
      } else if (!queue.leader) {
        // It waits on its own queue's disk, and not in this node's memory.
        letter.outcome = "refused";
      } else if (budget.isSpent) {
        if (letter.outcome === "forwarded") letter.outcome = "unfinished";
        break;
      } else {
        this.#copies.push({ letter, seat: queue.seat });
        this.#openLanes().send([queue], forwarded.message, forwarded);
      }
    }
    return !budget.isSpent;
  }

  async finishRound(): Promise<void> {
    await this.#lanes?.allArrived();
    this.#copies = [];
  }

  expect(): number {
    return this.#copies.length;
  }

  opened(): void {}

  answered({ queue, tags }: Parcel, rejectedOffsets: IdRanges): void {
    const rejected = IdSet.of(rejectedOffsets);
    let offset = 0;
    tags.forEachId((tag) => {
      const { letter, seat } = this.#copies[tag - 1] as Copy;
      const isRefused = rejected.has(offset++) && !passesRefusedOn(queue, seat);
      if (isRefused) letter.outcome = "refused";
      else if (!queue.isGone) letter.fanout?.reached.add(queue.record.id);
      // The next round routes it afresh.
      else if (letter.outcome === "forwarded") letter.outcome = "unfinished";
    });
  }

  #openLanes(): Lanes {
    this.#lanes ??= Object.assign(new Lanes(this.#broker, new Set(), () => {}), { receipts: this });
    return this.#lanes;
  }

  #readdress(original: MessageView, death: Death, wallSeconds: number, way: DeadLetterRoute): Forwarded {
    const { address } = original;
    const keyAt = 1 + (address[0] as number);
    const ownKey = address.subarray(keyAt + 1);
    scan.scan(original.bytes, original.propertiesAt, original.bodyAt);
    const { persistent, priority } = scan;
    const { properties, copiedKeys, expiration } =
      scan.hasRoutingHeaders || scan.expirationAt !== -1
        ? stripped(original.properties, way)
        : { properties: original.properties, copiedKeys: [], expiration: undefined };
    const deaths = withDeath(decodeAnnotations(original.annotations).deaths, {
      queue: this.#source.name,
      death,
      count: 1,
      wallSeconds,
      exchange: address.subarray(1, keyAt),
      routingKeys: [ownKey, ...copiedKeys],
      expiration,
    });
    const key = way.routingKey === undefined ? ownKey : Buffer.from(way.routingKey);
    const newAddress = Buffer.concat([shortString(Buffer.from(way.exchange)), shortString(key)]);
    const message = Publication.of(newAddress, properties, original.body);
    const headers = (): FieldTable => addDeaths(PropertyList.decode(properties).headers, deaths);
    message.annotations = encodeAnnotations({ deaths });
    return {
      message,
      deaths,
      keys: [losslessText(key), ...(copiedKeys.length > 0 ? routingKeysOf(headers()) : [])],
      headers,
      // What a quorum queue has confirmed is safe, whatever its delivery mode, and stays so.
      persistent: persistent || this.#source.type === "quorum",
      priority,
      ttlMs: NO_TTL,
      isDeadLetter: true,
    };
  }
}

/** If its node was away meanwhile, a rejection may not be the queue's own. */
function passesRefusedOn(queue: QueueClient, seatAtOffer: LeaderSeat | undefined): boolean {
  const { limit, deadLetter } = queue.rules;
  const isSameLeader = queue.leader !== undefined && queue.seat === seatAtOffer;
  return isSameLeader && deadLetter !== undefined && limit.overflow === "reject-publish-dlx";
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
