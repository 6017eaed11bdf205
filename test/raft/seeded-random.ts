import { createHash } from "node:crypto";

/** A xorshift generator. The seed is hashed first, so that neighbouring seeds start far apart. */
export function seededRandom(seed) {
  let state = createHash("sha256").update(String(seed)).digest().readInt32BE() || 1;
  const below = (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor(((state >>> 0) / 2 ** 32) * bound);
  };
  return {
    below,
    bytes: (count) => Buffer.from(Array.from({ length: count }, () => below(256))),
    percent: (chance) => below(100) < chance,
    pick: (items) => items[below(items.length)],
  };
}
