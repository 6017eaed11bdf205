const PAGE_BITS = 16_384;

interface BitPage {
  /** The bits are released once all of them are set. */
  bits: Uint8Array | undefined;
  count: number;
}

/** A set of sequence numbers that mostly fills from 0 upwards. It takes memory only around its gaps. */
export class SequenceSet {
  size = 0;
  readonly #pages = new Map<number, BitPage>();
  /** The pages before this one are full and forgotten. */
  #firstPage = 0;

  has(sequence: number): boolean {
    const index = Math.floor(sequence / PAGE_BITS);
    if (index < this.#firstPage) return true;
    const page = this.#pages.get(index);
    return page !== undefined && isSet(page, sequence - index * PAGE_BITS);
  }

  /** Returns whether the number was not in the set yet. */
  add(sequence: number): boolean {
    const index = Math.floor(sequence / PAGE_BITS);
    if (index < this.#firstPage) return false;
    const page = this.#pages.get(index) ?? this.#openPage(index);
    const bit = sequence - index * PAGE_BITS;
    if (page.bits === undefined || isSet(page, bit)) return false;
    page.bits[bit >>> 3] = (page.bits[bit >>> 3] as number) | (1 << (bit & 7));
    this.size++;
    if (++page.count === PAGE_BITS) {
      page.bits = undefined;
      while (this.#pages.get(this.#firstPage)?.count === PAGE_BITS) this.#pages.delete(this.#firstPage++);
    }
    return true;
  }

  #openPage(index: number): BitPage {
    const page = { bits: new Uint8Array(PAGE_BITS / 8), count: 0 };
    this.#pages.set(index, page);
    return page;
  }
}

function isSet({ bits }: BitPage, bit: number): boolean {
  return bits === undefined || ((bits[bit >>> 3] as number) & (1 << (bit & 7))) !== 0;
}
