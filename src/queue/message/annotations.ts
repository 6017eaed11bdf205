// What the broker knows of a message. It is stored beside what the publisher wrote, which cannot forge it.
import { Decoder, Encoder } from "../../primitives/encoding.ts";
import { DEATHS, type Death } from "../rules.ts";

/** A message has one record for each queue and reason. Beyond this many, its oldest are forgotten. */
export const MAX_DEATHS = 256;

/** A new kind of annotation takes the next tag. */
const TAGS = { deaths: 1, lastDeathSeconds: 2, failedCount: 3, earlierDeathSeconds: 4 } as const;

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
  readonly deaths?: Deaths | undefined;
  /** When it last died, for each record of its deaths. Left out while those are the times that the records have. */
  readonly lastDeathSeconds?: readonly number[] | undefined;
  /** The same for each entry of its stored `x-death`, which has only the first times. A move sets it. */
  readonly earlierDeathSeconds?: readonly number[] | undefined;
  /** How many consumers have said that its delivery failed. Only a message on its way to a consumer has it. */
  readonly failedCount?: number | undefined;
}

export function withDeath(
  { deaths: earlier, lastDeathSeconds, earlierDeathSeconds }: Annotations,
  latest: DeathRecord,
): Annotations & { readonly deaths: Deaths } {
  const others = earlier?.records ?? [];
  const sameAt = others.findIndex(({ queue, death }) => queue === latest.queue && death === latest.death);
  const same = others[sameAt];
  const putFirst = <T>(first: T, rest: readonly T[]): T[] =>
    [first, ...rest.filter((_, i) => i !== sameAt)].slice(0, MAX_DEATHS);
  const records = putFirst(same ? { ...same, count: same.count + 1 } : latest, others);
  const lastSeconds = putFirst(latest.wallSeconds, lastDeathSeconds ?? others.map(({ wallSeconds }) => wallSeconds));
  return {
    deaths: { first: earlier?.first ?? latest, last: latest, records },
    lastDeathSeconds: records.some(({ wallSeconds }, i) => wallSeconds !== lastSeconds[i]) ? lastSeconds : undefined,
    earlierDeathSeconds,
  };
}

/** Whether the message has died in this queue since a consumer last rejected it. To go there again would be a cycle. */
export function isCycle({ records }: Deaths, queue: string): boolean {
  const found = records.find((record) => record.queue === queue || record.death === "rejected");
  return found !== undefined && found.death !== "rejected";
}

export function encodeAnnotations({ deaths, lastDeathSeconds, failedCount, earlierDeathSeconds }: Annotations): Buffer {
  const out = new Encoder();
  if (deaths) writeDeaths(out.integer(TAGS.deaths), deaths);
  if (lastDeathSeconds) out.integer(TAGS.lastDeathSeconds).list(lastDeathSeconds, (seconds) => out.integer(seconds));
  if (failedCount) out.integer(TAGS.failedCount).integer(failedCount);
  if (earlierDeathSeconds)
    out.integer(TAGS.earlierDeathSeconds).list(earlierDeathSeconds, (seconds) => out.integer(seconds));
  return out.finish();
}

/** The result shares the memory of `bytes`. */
export function decodeAnnotations(bytes: Buffer): Annotations {
  const input = new Decoder(bytes);
  const annotations: { -readonly [Name in keyof Annotations]: Annotations[Name] } = {};
  while (!input.isAtEnd) {
    const tag = input.integer();
    if (tag === TAGS.deaths) annotations.deaths = readDeaths(input);
    else if (tag === TAGS.lastDeathSeconds) annotations.lastDeathSeconds = input.list(() => input.integer());
    else if (tag === TAGS.failedCount) annotations.failedCount = input.integer();
    else if (tag === TAGS.earlierDeathSeconds) annotations.earlierDeathSeconds = input.list(() => input.integer());
    else throw new RangeError(`unknown annotation ${tag}`);
  }
  return annotations;
}

function writeDeaths(out: Encoder, { first, last, records }: Deaths): void {
  writePlace(writePlace(out, first), last).list(records, (record) => {
    writePlace(out, record).integer(record.count).integer(record.wallSeconds);
    out.list(record.routingKeys, (key) => out.bytes(key)).flag(record.expiration !== undefined);
    if (record.expiration) out.bytes(record.expiration);
  });
}

function readDeaths(input: Decoder): Deaths {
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
  return { first: readPlace(input), last: readPlace(input), records: input.list(readRecord) };
}

function writePlace(out: Encoder, { queue, death, exchange }: DeathPlace): Encoder {
  return out.text(queue).integer(DEATHS.indexOf(death)).bytes(exchange);
}

function readPlace(input: Decoder): DeathPlace {
  return { queue: input.text(), death: DEATHS[input.integer()] as Death, exchange: input.bytes() };
}
