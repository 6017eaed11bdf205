import { test } from "vitest";
import { seededRandom } from "../raft/seeded-random.ts";
import { cases, EFFORT } from "../support/effort.ts";

const FIRST_SEED = Number(process.env.FUZZ_SEED ?? 1);
export const TIMEOUT_MS = 60_000 * Math.max(1, EFFORT);

/** Sizes and counts at their edges, fixed-width and of seven bits a byte. */
const SPLINTERS = ["00", "ff", "7f", "80", "00000000", "ffffffff", "7fffffff", "ffffffff07", "ffffffffffffff0f"].map(
  (hex) => Buffer.from(hex, "hex"),
);

export function seeds(count) {
  return Array.from({ length: cases(count) }, (_, i) => FIRST_SEED + i);
}

/** Runs `round` for each seed, and names the one that fails. */
export async function forSeeds(count, round) {
  for (const seed of seeds(count)) {
    try {
      await round(seededRandom(seed));
    } catch (cause) {
      throw new Error(`FUZZ_SEED=${seed}: ${cause.message}`, { cause });
    }
  }
}

export function fuzz(name, count, round) {
  test(name, () => forSeeds(count, round), TIMEOUT_MS);
}

/** Valid bytes with a few edits, which get much further into a parser than noise does. */
export function mutate(random, valid, splinters = SPLINTERS) {
  let bytes = Buffer.from(valid);
  for (let left = 1 + random.below(3); left > 0; left--) {
    const at = random.below(bytes.length + 1);
    const splice = (count, inserted) => Buffer.concat([bytes.subarray(0, at), inserted, bytes.subarray(at + count)]);
    const splinter = Buffer.from(random.pick(splinters));
    bytes = random.pick([
      () => splice(1, Buffer.of(bytes[at] ^ (1 << random.below(8)))),
      () => splice(splinter.length, splinter),
      () => splice(1, splinter),
      () => splice(0, bytes.subarray(random.below(bytes.length)).subarray(0, 16)),
      () => splice(random.below(8), Buffer.alloc(0)),
      () => splice(random.percent(30) ? bytes.length : 1, random.bytes(1)),
    ])();
  }
  return bytes;
}

export function chunksOf(random, bytes) {
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1).length) {
    chunks.push(bytes.subarray(at, at + 1 + random.below(random.pick([3, 40, 400]))));
  }
  return chunks;
}

/** What `parse` returns, or undefined if it refuses with one of these errors. Any other fails the test. */
export function unlessRefused(errors, parse) {
  try {
    return parse();
  } catch (error) {
    if (errors.some((type) => error instanceof type)) return undefined;
    throw error;
  }
}

/** Every copy of a JSON value in which one part is of another type, with the path to that part. */
export function* misshapings(value, path = "") {
  for (const other of [null, "text", 1.5, true, [[]], { kind: "toString" }]) {
    const isAlike = typeof other === typeof value && other !== null;
    if (!isAlike) yield [path, other];
  }
  if (typeof value !== "object" || value === null) return;
  for (const [key, part] of Object.entries(value)) {
    for (const [where, changed] of misshapings(part, `${path}.${key}`)) {
      yield [where, Object.assign(structuredClone(value), { [key]: changed })];
    }
  }
}
