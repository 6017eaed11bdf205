import { IdRanges } from "./id-ranges.ts";

/** A word of this many bits is a small integer to V8. */
const WORD_BITS = 30;
const FULL_WORD = 2 ** WORD_BITS - 1;

/** Message ids, as bits, since those that are held at one time lie close together. */
export class IdSet {
  size = 0;
  readonly #words = new Map<number, number>();

  static of(ids: IdRanges): IdSet {
    const set = new IdSet();
    ids.forEachId((id) => set.add(id));
    return set;
  }

  add(id: number): void {
    const index = Math.floor(id / WORD_BITS);
    const word = this.#words.get(index) ?? 0;
    const bit = 1 << (id % WORD_BITS);
    if (word & bit) return;
    this.#words.set(index, word | bit);
    this.size++;
  }

  has(id: number): boolean {
    return ((this.#words.get(Math.floor(id / WORD_BITS)) ?? 0) & (1 << (id % WORD_BITS))) !== 0;
  }

  delete(id: number): boolean {
    const index = Math.floor(id / WORD_BITS);
    const word = this.#words.get(index) ?? 0;
    const rest = word & ~(1 << (id % WORD_BITS));
    if (rest === word) return false;
    if (rest === 0) this.#words.delete(index);
    else this.#words.set(index, rest);
    this.size--;
    return true;
  }

  /** Deletes `ids`, and answers those of them that were here. */
  take(ids: IdRanges): IdRanges {
    const taken = new IdRanges();
    ids.forEachRange((from, to) => {
      for (let id = from; id < to; id++) {
        if (id % WORD_BITS === 0 && id + WORD_BITS <= to && this.#takeFullWord(id / WORD_BITS)) {
          taken.addRange(id, id + WORD_BITS);
          id += WORD_BITS - 1;
        } else if (this.delete(id)) {
          taken.add(id);
        }
      }
    });
    return taken;
  }

  /** Those that are here of the ids from `from` up to `to`, in rising order. */
  within(from: number, to: number): IdRanges {
    const ids = new IdRanges();
    for (let id = from; id < to; id++) if (this.has(id)) ids.add(id);
    return ids;
  }

  takeAll(): IdRanges {
    return this.take(this.toRanges());
  }

  toRanges(): IdRanges {
    const ids = new IdRanges();
    for (const [index, word] of this.#words) {
      for (let bit = 0; bit < WORD_BITS; bit++) if (word & (1 << bit)) ids.add(index * WORD_BITS + bit);
    }
    return ids;
  }

  #takeFullWord(index: number): boolean {
    if (this.#words.get(index) !== FULL_WORD) return false;
    this.#words.delete(index);
    this.size -= WORD_BITS;
    return true;
  }
}
