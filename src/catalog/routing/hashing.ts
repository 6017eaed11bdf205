// The exchange types `x-consistent-hash` and `x-modulus-hash`. Every node, and every later release, must send a key to the
// same destination, so nothing here that decides a route may change.
import { refusal } from "../../amqp/errors.ts";
import { asText, type FieldTable } from "../../amqp/field-table.ts";
import { PropertyList, type PropertyName } from "../../amqp/property-list.ts";
import { fieldText } from "../arguments/equivalence.ts";
import { describe } from "../names.ts";
import { type Binding, type BindingDestination, type ExchangeRecord, isQueue } from "../records.ts";
import type { RouteInputs } from "./matcher.ts";
import type { Picker } from "./picking-matcher.ts";

const HASH_HEADER = "hash-header";
const HASH_PROPERTY = "hash-property";
export const HASH_ARGUMENTS: readonly string[] = [HASH_HEADER, HASH_PROPERTY];

const MAX_WEIGHT = 10_000;
const HASHED_PROPERTIES: ReadonlyMap<string | undefined, PropertyName> = new Map([
  ["message_id", "messageId"],
  ["correlation_id", "correlationId"],
  ["timestamp", "timestamp"],
] as const);

/** The destinations that have one weight. `seeds` has a number for each of `bindings`, made from its name. */
interface WeightClass {
  readonly weight: number;
  readonly bindings: readonly Binding[];
  readonly seeds: Int32Array;
}

export function checkHashArguments(exchange: ExchangeRecord): void {
  const [header, property] = HASH_ARGUMENTS.map((name) => exchange.arguments.get(name));
  const refuse = (name: string, fault: string): Error =>
    refusal(`invalid arg '${name}' for ${describe("exchange", exchange)}: ${fault}`);
  if (header && property) throw refuse(HASH_HEADER, `${HASH_HEADER} and ${HASH_PROPERTY} are mutually exclusive`);
  if (header && !asText(header)) throw refuse(HASH_HEADER, "it must be the name of a header");
  if (property && !HASHED_PROPERTIES.has(asText(property))) {
    throw refuse(HASH_PROPERTY, `it must be one of ${[...HASHED_PROPERTIES.keys()].join(", ")}`);
  }
}

export function checkWeight({ source, routingKey }: Binding): void {
  if (/^\+?\d+$/.test(routingKey) && Number(routingKey) >= 1 && Number(routingKey) <= MAX_WEIGHT) return;
  const invalid = `invalid binding from the x-consistent-hash ${describe("exchange", source)}`;
  throw refusal(`${invalid}: its key must be a weight from 1 to ${MAX_WEIGHT}, not '${routingKey}'`);
}

/**
 * Weighted rendezvous hashing: each destination gets a score from its name and the message's hash, and the best wins.
 * So a change of one binding moves keys only to or from that destination, and the order of the bindings has no say.
 */
export function consistentHashPicker(table: FieldTable, bindings: readonly Binding[]): Picker {
  const hashedTextOf = hashedTextFor(table);
  const classes = weightClassesOf(bindings);
  return (key, inputs) => {
    const hash = hashOf(hashedTextOf(key, inputs));
    let winner: Binding | undefined;
    let bestScore = Number.NEGATIVE_INFINITY;
    for (const { weight, bindings: members, seeds } of classes) {
      // Among equal weights the highest draw has the best score, so only that one needs a logarithm.
      let highestDraw = -1;
      let highestAt = 0;
      for (let i = 0; i < seeds.length; i++) {
        const draw = scramble(hash ^ (seeds[i] as number)) >>> 0;
        if (draw <= highestDraw) continue;
        highestDraw = draw;
        highestAt = i;
      }
      const score = Math.log((highestDraw + 0.5) / 2 ** 32) / weight;
      if (score <= bestScore) continue;
      bestScore = score;
      winner = members[highestAt];
    }
    return winner;
  };
}

/** Each binding has an equal share, so a queue that is bound twice gets two. */
export function modulusHashPicker(bindings: readonly Binding[]): Picker {
  const sorted = bindings.toSorted((a, b) => (labelOf(a.destination) < labelOf(b.destination) ? -1 : 1));
  return (key) => sorted[(hashOf(key) >>> 0) % sorted.length];
}

/** Only the first binding of each destination counts. */
function weightClassesOf(bindings: readonly Binding[]): WeightClass[] {
  const firsts = new Map<BindingDestination, Binding>();
  for (const binding of bindings) if (!firsts.has(binding.destination)) firsts.set(binding.destination, binding);
  const byWeight = new Map<number, Binding[]>();
  for (const binding of firsts.values()) {
    const members = byWeight.get(Number(binding.routingKey)) ?? [];
    byWeight.set(Number(binding.routingKey), members);
    members.push(binding);
  }
  return [...byWeight].map(([weight, members]) => ({
    weight,
    bindings: members,
    // Scrambled once more, or a key that equals a destination's label would always draw 0 there.
    seeds: Int32Array.from(members, ({ destination }) => scramble(hashOf(labelOf(destination)))),
  }));
}

/** Messages that lack the header or the property all have the same text, and so go to one destination. */
function hashedTextFor(table: FieldTable): (key: string, inputs: RouteInputs) => string {
  const header = asText(table.get(HASH_HEADER));
  const property = HASHED_PROPERTIES.get(asText(table.get(HASH_PROPERTY)));
  if (property !== undefined) {
    return (_key, inputs) => PropertyList.decode(inputs.properties()).values.get(property)?.toString("latin1") ?? "";
  }
  if (header === undefined) return (key) => key;
  return (_key, inputs) => {
    const field = inputs.headers().get(header);
    if (field?.type === "longstr" || field?.type === "binary") return field.value.toString("latin1");
    return field ? fieldText(field) : "";
  };
}

function labelOf(destination: BindingDestination): string {
  return `${isQueue(destination) ? "queue" : "exchange"} ${destination.name}`;
}

/** 32-bit FNV-1a over the UTF-16 code units, scrambled because its low bits are poor. */
function hashOf(text: string): number {
  let hash = 0x811c9dc5 | 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return scramble(hash);
}

/** MurmurHash3's finalizer: each bit of the input flips about half of the output's. */
function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}
