/** No row has this number, so a cell that refers to a row can use it for "none". */
export const NO_ROW = 0;

const FIRST_CAPACITY = 8;
const GROWTH = 1.5;

type Cells = Int32Array | Float64Array;

/** Records of a few numbers each, in one typed array. Millions of objects would cost more, and stall the collector. */
export class NumberRows {
  count = 0;
  /** No row from this number on has been used. */
  end = 1;
  readonly #width: number;
  readonly #makeCells: new (
    length: number,
  ) => Cells;
  #cells: Cells;
  /** The free rows form a list through their first cells. */
  #firstFree = NO_ROW;

  constructor(makeCells: new (length: number) => Cells, width: number) {
    this.#width = width;
    this.#makeCells = makeCells;
    this.#cells = new makeCells(FIRST_CAPACITY * width);
  }

  get(row: number, column: number): number {
    return this.#cells[row * this.#width + column] as number;
  }

  set(row: number, column: number, value: number): void {
    this.#cells[row * this.#width + column] = value;
  }

  /** Returns a row whose cells are all 0. */
  allocate(): number {
    this.count++;
    const row = this.#firstFree;
    if (row !== NO_ROW) {
      this.#firstFree = this.get(row, 0) | 0;
      this.set(row, 0, 0);
      return row;
    }
    if (this.end * this.#width === this.#cells.length) {
      const cells = new this.#makeCells(Math.ceil(this.end * GROWTH) * this.#width);
      cells.set(this.#cells);
      this.#cells = cells;
    }
    return this.end++;
  }

  free(row: number): void {
    this.count--;
    for (let column = 1; column < this.#width; column++) this.set(row, column, 0);
    this.set(row, 0, this.#firstFree);
    this.#firstFree = row;
  }
}
