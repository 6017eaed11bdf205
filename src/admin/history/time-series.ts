const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

export const SAMPLE_PERIOD_MS = 2500;
/** Long enough that bursts a few seconds apart give their average. */
export const RATE_WINDOW_MS = 20_000;
/** Up to this age, a series tells apart what happened 5 s apart. */
export const FINE_AGE_MS: number = 10 * MINUTE_MS;
export const MAX_AGE_MS: number = 24 * HOUR_MS;

/** Rows that are older than `ageMs` are kept only `stepMs` apart. Younger rows are all kept. */
const RESOLUTIONS = [
  { ageMs: 8 * HOUR_MS, stepMs: 30 * MINUTE_MS },
  { ageMs: HOUR_MS, stepMs: 10 * MINUTE_MS },
  { ageMs: FINE_AGE_MS, stepMs: MINUTE_MS },
  { ageMs: RATE_WINDOW_MS, stepMs: 5000 },
] as const;
/** How late a sample may be, and still count as the one that was due. */
const JITTER_MS: number = SAMPLE_PERIOD_MS / 2;
/** A rate is fitted to the middle of its window, and this many points on either side. */
const FIT_POINTS = 4;

/**
 * Some figures of one object over time. A row is stored only when a figure has changed, so an idle object has one.
 * A counter runs in a straight line from each row to the next, and a gauge keeps its value until the next.
 */
export class TimeSeries {
  /** Each row is a time, followed by a value for each column. The times never fall, and there is always a row. */
  readonly #rows: number[];
  readonly #width: number;
  /** When the values of the last row were last seen. */
  #seenMs: number;

  constructor(atMs: number, values: readonly number[]) {
    this.#rows = [atMs].concat(values);
    this.#width = values.length + 1;
    this.#seenMs = atMs;
  }

  get rowCount(): number {
    return this.#rows.length / this.#width;
  }

  /** A number takes 8 bytes, and an array that grows has up to half as much again to spare. */
  get bytes(): number {
    return 12 * this.#rows.length;
  }

  get beganMs(): number {
    return this.timeOf(0);
  }

  timeOf(row: number): number {
    return this.#rows[row * this.#width] as number;
  }

  valueIn(row: number, column: number): number {
    return this.#rows[row * this.#width + 1 + column] as number;
  }

  record(atMs: number, values: readonly number[]): void {
    const last = this.rowCount - 1;
    if (values.some((value, column) => value !== this.valueIn(last, column))) {
      // Without a row at the end of a quiet time, the change would be spread over all of that time.
      const quietUntilMs = Math.min(this.#seenMs, atMs - SAMPLE_PERIOD_MS);
      if (quietUntilMs > this.timeOf(last) + JITTER_MS)
        this.#rows.push(quietUntilMs, ...this.#rows.slice(1 - this.#width));
      this.#rows.push(atMs, ...values);
    }
    this.confirm(atMs);
  }

  /** The values of the last row still held at that time. */
  confirm(atMs: number): void {
    this.#seenMs = Math.max(this.#seenMs, atMs);
  }

  /** The last row that is not after `atMs`, or else the first. */
  rowAt(atMs: number): number {
    let [low, high] = [0, this.rowCount - 1];
    while (low < high) {
      const middle = (low + high + 1) >>> 1;
      if (this.timeOf(middle) <= atMs) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** The value of a counter. `current` is its value at `nowMs`, which no row may have yet. */
  interpolate(column: number, atMs: number, nowMs: number, current: number): number {
    const row = this.rowAt(atMs);
    const isLast = row === this.rowCount - 1;
    const fromMs = isLast ? this.#seenMs : this.timeOf(row);
    const toMs = isLast ? nowMs : this.timeOf(row + 1);
    const to = isLast ? current : this.valueIn(row + 1, column);
    const from = this.valueIn(row, column);
    if (atMs >= toMs) return to;
    return atMs <= fromMs ? from : from + ((to - from) * (atMs - fromMs)) / (toMs - fromMs);
  }

  /**
   * How much a figure grows in a second: the slope of the least-squares line through the window. The difference
   * between the window's two ends would jump by a whole burst whenever one enters or leaves it.
   */
  rate(column: number, nowMs: number, current: number): number {
    const last = this.rowCount - 1;
    const isSettled = last === 0 || this.timeOf(last) <= nowMs - RATE_WINDOW_MS;
    if (isSettled && this.valueIn(last, column) === current) return 0;
    const windowMs = Math.min(RATE_WINDOW_MS, Math.max(SAMPLE_PERIOD_MS, nowMs - this.beganMs));
    const stepMs = windowMs / (2 * FIT_POINTS);
    let [products, squares] = [0, 0];
    for (let i = -FIT_POINTS; i <= FIT_POINTS; i++) {
      products += i * (this.interpolate(column, nowMs + (i - FIT_POINTS) * stepMs, nowMs, current) - current);
      squares += i * i;
    }
    return (1000 * products) / (squares * stepMs);
  }

  /** Drops each row whose two neighbours are close enough for its age. */
  thin(nowMs: number): void {
    const { rowCount } = this;
    let kept = 0;
    for (let row = 1; row < rowCount; row++) {
      const ageMs = nowMs - this.timeOf(row);
      const stepMs = RESOLUTIONS.find((resolution) => ageMs > resolution.ageMs)?.stepMs;
      const isSpare = stepMs && row < rowCount - 1 && this.timeOf(row + 1) - this.timeOf(kept) <= stepMs + JITTER_MS;
      if (!isSpare && ++kept < row) this.#copyRow(row, kept);
    }
    this.#rows.length = (kept + 1) * this.#width;
    this.forgetBefore(nowMs - MAX_AGE_MS);
  }

  /** Keeps the row that was the last at that time. */
  forgetBefore(atMs: number): void {
    this.#rows.splice(0, this.rowAt(atMs) * this.#width);
  }

  #copyRow(from: number, to: number): void {
    const width = this.#width;
    for (let i = 0; i < width; i++) this.#rows[to * width + i] = this.#rows[from * width + i] as number;
  }
}
