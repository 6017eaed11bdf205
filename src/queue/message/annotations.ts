// What the broker knows of a message. It is stored beside what the publisher wrote, which cannot forge it.
import { Decoder, Encoder } from "../../primitives/encoding.ts";
import { DEATHS, type Death } from "../rules.ts";

/** A message has one record for each queue and reason. Beyond this many, its oldest are forgotten. */
export const MAX_DEATHS = 256;

/** A new kind of annotation takes the next tag. */
const TAGS = { deaths: 1 } as const;

export interface DeathPlace {
  readonly queue: string;
  readonly death: Death;
  readonly exchange: Buffer;
}

/** How often a message has died in one queue for one reason. The rest is as it was the first time. */
export interface DeathRecord extends DeathPlace {
  readonly count: number;
  readonly wallSeconds: number;
  readonly routingKeys: readonly Buffer[];
  readonly expiration: Buffer | undefined;
}

/** A message's deaths since it was published. */
export interface Deaths {
  readonly first: DeathPlace;
  readonly last: DeathPlace;
  /** The latest first. */
  readonly records: readonly DeathRecord[];
}

export interface Annotations {
  readonly deaths?: Deaths;
}

export function withDeath(earlier: Deaths | undefined, latest: DeathRecord): Deaths {
  const others = earlier?.records ?? [];
  const same = others.find(({ queue, death }) => queue === latest.queue && death === latest.death);
  const records = [same ? { ...same, count: same.count + 1 } : latest, ...others.filter((other) => other !== same)];
  return { first: earlier?.first ?? latest, last: latest, records: records.slice(0, MAX_DEATHS) };
}

/** Whether the message has died in this queue since a consumer last rejected it. To go there again would be a cycle. */
export function isCycle({ records }: Deaths, queue: string): boolean {
  const found = records.find((record) => record.queue === queue || record.death === "rejected");
  return found !== undefined && found.death !== "rejected";
}

export function encodeAnnotations({ deaths }: Annotations): Buffer {
  const out = new Encoder();
  if (!deaths) return out.finish();
  writePlace(writePlace(out.integer(TAGS.deaths), deaths.first), deaths.last);
  out.list(deaths.records, (record) => {
    writePlace(out, record).integer(record.count).integer(record.wallSeconds);
    out.list(record.routingKeys, (key) => out.bytes(key)).flag(record.expiration !== undefined);
    if (record.expiration) out.bytes(record.expiration);
  });
  return out.finish();
}

/** The result shares the memory of `bytes`. */
export function decodeAnnotations(bytes: Buffer): Annotations {
  const input = new Decoder(bytes);
  if (input.isAtEnd) return {};
  const tag = input.integer();
  if (tag !== TAGS.deaths) throw new RangeError(`unknown annotation ${tag}`);
  const readRecord = (): DeathRecord => {
    const { queue, death, exchange } = readPlace(input);
    const [count, wallSeconds, routingKeys] = [input.integer(), input.integer(), input.list(() => input.bytes())];
    return {
      queue,
      death,
      exchange,
      count,
      wallSeconds,
      routingKeys,
      expiration: input.flag() ? input.bytes() : undefined,
    };
  };
  return { deaths: { first: readPlace(input), last: readPlace(input), records: input.list(readRecord) } };
}

function writePlace(out: Encoder, { queue, death, exchange }: DeathPlace): Encoder {
  return out.text(queue).integer(DEATHS.indexOf(death)).bytes(exchange);
}

function readPlace(input: Decoder): DeathPlace {
  return { queue: input.text(), death: DEATHS[input.integer()] as Death, exchange: input.bytes() };
}
