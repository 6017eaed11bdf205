import type { FieldTable, FieldValue } from "../amqp/field-table.ts";
import { routingKeysOf } from "../amqp/headers.ts";
import { PropertyList, shortString } from "../amqp/property-list.ts";
import { losslessText } from "../amqp/wire-reader.ts";
import type { QueueRecord } from "../catalog/records.ts";
import { route } from "../catalog/routing/route.ts";
import type { ChunkPool } from "../flow/chunk-pool.ts";
import type { Groups } from "../groups/groups.ts";
import type { QueueClient } from "../groups/queue-client.ts";
import type { Clock } from "../platform/clock.ts";
import type { Courier, DeadLetter } from "../queue/disposal.ts";
import type { DeadLetterRoute, Death } from "../queue/rules.ts";
import type { Counters } from "./counters.ts";
import { queuesInCycle, recordDeath } from "./death-notice.ts";
import { Parcel, priorityIn, type Traits } from "./parcel.ts";
import { Publication } from "./publication.ts";

const RETRY_MS = 1000;
const PERSISTENT = 2;

/** A dead letter as it goes on. */
interface Forwarded extends Traits {
  readonly letter: DeadLetter;
  readonly message: Publication;
  readonly keys: readonly string[];
  readonly headers: FieldTable;
}

interface Surroundings {
  readonly groups: Groups;
  readonly counters: Counters;
  readonly chunks: ChunkPool;
  readonly options: { readonly clock: Clock };
}

/** Republishes one queue's dead letters. It acts for no user: the permissions were checked when the rule was set. */
export class DeadLetterCourier implements Courier {
  readonly #source: QueueRecord;
  readonly #groups: Groups;
  readonly #counters: Counters;
  readonly #chunks: ChunkPool;
  readonly #clock: Clock;

  constructor(source: QueueRecord, { groups, counters, chunks, options: { clock } }: Surroundings) {
    this.#source = source;
    this.#groups = groups;
    this.#counters = counters;
    this.#chunks = chunks;
    this.#clock = clock;
  }

  get routesVersion(): number {
    return this.#groups.catalog.version;
  }

  tally(death: Death, count: number, way: DeadLetterRoute | undefined): void {
    const counters = this.#counters;
    counters.deliveries[this.#source.type][way ? "deadLettered" : "discarded"][death] += count;
    if (!way) counters.dropped[death] += count;
  }

  queueExpired(messageCount: number): void {
    this.#counters.dropped.queue_expired += messageCount;
  }

  async carry(way: DeadLetterRoute, letters: readonly DeadLetter[], isWanted: () => boolean): Promise<DeadLetter[]> {
    const groups = this.#groups;
    // Without a lease the routes may be out of date, and a letter would be dropped for want of one that is there.
    await groups.peers.within(Number.POSITIVE_INFINITY, () => groups.peers.hasLease || !isWanted());
    const vhost = groups.catalog.vhost(this.#source.vhost);
    const exchange = vhost?.exchanges.get(way.exchange);
    const loads = new Map<QueueClient, Forwarded[]>();
    const unrouted = new Set<DeadLetter>();
    for (const letter of letters) {
      const forwarded = this.#readdress(letter, way);
      const { keys, headers } = forwarded;
      const routed = vhost && exchange ? route(vhost, exchange, keys, () => headers).queues : [];
      const cycle = queuesInCycle(headers);
      if (routed.length === 0) unrouted.add(letter);
      for (const record of routed) {
        const queue = groups.clientOf(record);
        if (cycle.has(record.name)) this.#counters.dropped.dead_letter_cycle++;
        else (loads.get(queue) ?? loads.set(queue, []).get(queue))?.push(forwarded);
      }
    }
    const stranded = await Promise.all([...loads].map(([queue, load]) => this.#insist(queue, load, isWanted)));
    if (!isWanted()) return [];
    for (const { letter } of stranded.flat()) unrouted.add(letter);
    this.#counters.deliveries[this.#source.type].deadLettersConfirmed += letters.length - unrouted.size;
    if (way.waitsForRoute) return [...unrouted];
    this.#counters.dropped.dead_letter_unroutable += unrouted.size;
    return [];
  }

  #readdress(letter: DeadLetter, way: DeadLetterRoute): Forwarded {
    const { death, message: original } = letter;
    const { address } = original;
    const keyAt = 1 + (address[0] as number);
    const ownKey = address.subarray(keyAt + 1);
    const properties = PropertyList.decode(original.properties);
    const { headers, values } = properties;
    const copies = headers.get("CC");
    const ownKeyField: FieldValue = { type: "longstr", value: ownKey };
    recordDeath(headers, {
      queue: this.#source.name,
      death,
      wallMs: this.#clock.wallMs(),
      exchange: address.subarray(1, keyAt),
      routingKeys: [
        ownKeyField,
        ...(copies?.type === "array" ? copies.value.filter(({ type }) => type === "longstr") : []),
      ],
      expiration: properties.text("expiration"),
    });
    if (way.routingKey !== undefined) headers.delete("CC");
    values.delete("expiration");
    properties.headers = headers;
    const key = way.routingKey === undefined ? ownKey : Buffer.from(way.routingKey);
    const newAddress = Buffer.concat([shortString(Buffer.from(way.exchange)), shortString(key)]);
    return {
      letter,
      message: Publication.of(newAddress, properties.encode(), original.body),
      keys: [losslessText(key), ...routingKeysOf(headers)],
      headers,
      // What a quorum queue has confirmed is safe, whatever its delivery mode, and stays so.
      persistent: this.#source.type === "quorum" || values.get("deliveryMode")?.[0] === PERSISTENT,
      priority: values.get("priority")?.[0] ?? 0,
      ttlMs: undefined,
    };
  }

  /** Offers them again for as long as the queue is full or away. Answers those that its deletion stranded. */
  async #insist(
    queue: QueueClient,
    load: readonly Forwarded[],
    isWanted: () => boolean,
  ): Promise<readonly Forwarded[]> {
    for (let left = load; isWanted(); ) {
      const { seat } = queue;
      const rejected = await offer(queue, left, this.#chunks);
      if (queue.isGone) return left;
      left = rejected;
      const { limit, deadLetter } = queue.rules;
      // If its node was away meanwhile, the rejection may not be the queue's own.
      const hasPassedThemOn =
        queue.leader && queue.seat === seat && deadLetter && limit.overflow === "reject-publish-dlx";
      if (left.length === 0 || hasPassedThemOn) break;
      await new Promise<void>((resolve) => this.#clock.after(RETRY_MS, resolve));
    }
    return [];
  }
}

/** Answers those that the queue has rejected. */
async function offer(queue: QueueClient, load: readonly Forwarded[], chunks: ChunkPool): Promise<Forwarded[]> {
  const parcels: { parcel: Parcel; contents: Forwarded[] }[] = [];
  for (const item of load) {
    const { sizeBytes } = item.message;
    let last = parcels.at(-1);
    if (last?.parcel.priority !== priorityIn(queue, item) || !last.parcel.takes(sizeBytes, item)) {
      last = { parcel: new Parcel(queue, item, chunks, sizeBytes), contents: [] };
      parcels.push(last);
    }
    last.parcel.add(item.message);
    last.contents.push(item);
  }
  const rejected: Forwarded[] = [];
  const send = ({ parcel, contents }: (typeof parcels)[number]): Promise<void> =>
    new Promise((resolve) =>
      parcel.send(
        () => {},
        (offsets) => resolve(offsets.forEachId((offset) => void rejected.push(contents[offset] as Forwarded))),
      ),
    );
  await Promise.all(parcels.map(send));
  return rejected;
}
