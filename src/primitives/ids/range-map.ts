import type { Decoder, Encoder } from "../encoding.ts";
import { sum } from "../sum.ts";

/** A run is three numbers in a block: its first id, the id after its last, and its value. */
const RUN = 3;
/** A larger block is split, so that a change moves few numbers however many runs there are. */
const MAX_BLOCK = 256 * RUN;

type Block = number[];

/**
 * Maps message ids to positive numbers. It stores *runs* of consecutive ids with the same value, so memory grows with
 * the runs and not with the ids.
 */
export class RangeMap {
  /** How many ids have a value. */
  size = 0;
  /** No block is empty. The runs are in rising order, within a block and across blocks, and do not overlap. */
  readonly #blocks: Block[] = [];

  get lowest(): number | undefined {
    return this.#blocks[0]?.[0];
  }

  get runCount(): number {
    return sum(this.#blocks, (block) => block.length) / RUN;
  }

  /** 0 for an id that has no value. */
  get(id: number): number {
    const block = this.#blocks[this.#blockAfter(id)];
    if (!block) return 0;
    const at = runAfter(block, id);
    return (block[at] as number) <= id ? (block[at + 2] as number) : 0;
  }

  /** The lowest id that has a value and is not below `id`. */
  lowestFrom(id: number): number | undefined {
    const block = this.#blocks[this.#blockAfter(id)];
    return block && Math.max(id, block[runAfter(block, id)] as number);
  }

  /** For the ids from `from` up to, and without, `to`. The value 0 deletes them. */
  set(from: number, to: number, value: number): void {
    if (from >= to || this.#setAtEitherEnd(from, to, value)) return;
    this.#cut(from, to);
    if (value !== 0) this.#insert(from, to, value);
  }

  /** Adds `amount` to the value of each id in the range, with or without one. */
  increase(from: number, to: number, amount: number): void {
    const runs: [from: number, to: number, value: number][] = [];
    this.forEachRun(from, to, (...run) => void runs.push(run));
    this.set(from, to, Math.max(0, amount));
    for (const [runFrom, runTo, value] of runs) this.set(runFrom, runTo, Math.max(0, value + amount));
  }

  /** Visits the parts of runs that lie in the range, lowest first. `visit` must not change this map. */
  forEachRun(from: number, to: number, visit: (from: number, to: number, value: number) => void): void {
    if (from >= to) return;
    for (let i = this.#blockAfter(from); i < this.#blocks.length; i++) {
      const block = this.#blocks[i] as Block;
      for (let at = runAfter(block, from); at < block.length; at += RUN) {
        if ((block[at] as number) >= to) return;
        visit(Math.max(from, block[at] as number), Math.min(to, block[at + 1] as number), block[at + 2] as number);
      }
    }
  }

  /** Equal maps give equal bytes, however their blocks were split. */
  encode(out: Encoder): void {
    let [writtenId, runFrom, runTo, runValue] = [0, 0, 0, 0];
    const write = (): void => {
      if (runValue > 0)
        out
          .integer(runValue)
          .integer(runFrom - writtenId)
          .integer(runTo - runFrom);
      writtenId = runTo;
    };
    this.forEachRun(0, Number.POSITIVE_INFINITY, (from, to, value) => {
      if (from !== runTo || value !== runValue) {
        write();
        runFrom = from;
        runValue = value;
      }
      runTo = to;
    });
    write();
    out.integer(0);
  }

  /** Adds what `encode` wrote. */
  decode(input: Decoder): this {
    for (let to = 0, value = input.integer(); value > 0; value = input.integer()) {
      const from = to + input.integer();
      to = from + input.integer();
      this.set(from, to, value);
    }
    return this;
  }

  /**
   * The fast path, since a queue mostly lengthens its last run or shortens its first. Returns whether it made the
   * change.
   */
  #setAtEitherEnd(from: number, to: number, value: number): boolean {
    if (this.size === 0) return value === 0;
    if (value === 0) {
      const first = this.#blocks[0] as Block;
      if (first[0] !== from || (first[1] as number) <= to) return false;
      first[0] = to;
      this.size -= to - from;
    } else {
      const last = this.#blocks[this.#blocks.length - 1] as Block;
      if (last[last.length - 2] !== from || last[last.length - 1] !== value) return false;
      last[last.length - 2] = to;
      this.size += to - from;
    }
    return true;
  }

  #cut(from: number, to: number): void {
    const blocks = this.#blocks;
    for (let i = this.#blockAfter(from); i < blocks.length; ) {
      const block = blocks[i] as Block;
      let at = runAfter(block, from);
      if ((block[at] as number) >= to) return;
      if ((block[at] as number) < from) {
        const end = block[at + 1] as number;
        block[at + 1] = from;
        this.size -= end - from;
        if (end > to) {
          this.#insert(to, end, block[at + 2] as number);
          return;
        }
        at += RUN;
      }
      let stop = at;
      for (; stop < block.length && (block[stop + 1] as number) <= to; stop += RUN) {
        this.size -= (block[stop + 1] as number) - (block[stop] as number);
      }
      const endsHere = stop < block.length;
      if (endsHere && (block[stop] as number) < to) {
        this.size -= to - (block[stop] as number);
        block[stop] = to;
      }
      if (stop - at === block.length) {
        blocks.splice(i, 1);
        continue;
      }
      if (stop > at) block.splice(at, stop - at);
      if (endsHere) return;
      i++;
    }
  }

  /** Adds a run. No id in its range may have a value yet. */
  #insert(from: number, to: number, value: number): void {
    const i = Math.min(this.#blockAfter(from - 1), this.#blocks.length - 1);
    this.size += to - from;
    if (i < 0) {
      this.#blocks.push([from, to, value]);
      return;
    }
    const block = this.#blocks[i] as Block;
    const at = runAfter(block, from);
    const joinsLower = at > 0 && block[at - 2] === from && block[at - 1] === value;
    const joinsHigher = at < block.length && block[at] === to && block[at + 2] === value;
    if (joinsLower && joinsHigher) block.splice(at - 2, RUN);
    else if (joinsLower) block[at - 2] = to;
    else if (joinsHigher) block[at] = from;
    else block.splice(at, 0, from, to, value);
    if (block.length > MAX_BLOCK) this.#blocks.splice(i + 1, 0, block.splice(MAX_BLOCK / 2));
  }

  /** The index of the first block with a run that ends after `id`. */
  #blockAfter(id: number): number {
    let low = 0;
    let high = this.#blocks.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      const block = this.#blocks[middle] as Block;
      if ((block[block.length - 2] as number) <= id) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** Where the block's first run that ends after `id` starts. */
function runAfter(block: Block, id: number): number {
  let low = 0;
  let high = (block.length / RUN) | 0;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((block[middle * RUN + 1] as number) <= id) low = middle + 1;
    else high = middle;
  }
  return low * RUN;
}
