import type { FlowTotals } from "../../diagnosis/body.ts";
import { duration, whole } from "../../diagnosis/figures.ts";
import { el, fill, svg } from "./dom.ts";

const MAX_SPAN_MS = 300_000;
const MIN_SPAN_MS = 20_000;
/** Across a longer gap, as when the tab was hidden, nothing is known. */
const MAX_GAP_MS = 10_000;

type Figure = Exclude<keyof FlowTotals, "stale">;

interface Point {
  readonly atMs: number;
  readonly totals: FlowTotals;
}

/** Some of the totals over the last five minutes. The history is the page's own, and begins when it is opened. */
export class Chart {
  readonly #host: HTMLElement;
  readonly #series: [Figure, string][];
  #points: Point[] = [];

  constructor(host: HTMLElement, labels: Partial<Record<Figure, string>>) {
    this.#host = host;
    this.#series = Object.entries(labels) as [Figure, string][];
  }

  add(totals: FlowTotals): void {
    const nowMs = performance.now();
    const points = [...this.#points.filter(({ atMs }) => nowMs - atMs <= MAX_SPAN_MS), { atMs: nowMs, totals }];
    this.#points = points;
    const spanMs = Math.max(MIN_SPAN_MS, nowMs - (points[0]?.atMs ?? nowMs));
    const top = roundUp(
      Math.max(2, ...points.flatMap((point) => this.#series.map(([figure]) => point.totals[figure]))),
    );
    const lines = this.#series.map(([figure], i) => {
      const steps = points.map(({ atMs, totals: of }, at) => {
        const isJoined = atMs - (points[at - 1]?.atMs ?? Number.NEGATIVE_INFINITY) < MAX_GAP_MS;
        return `${isJoined ? "L" : "M"}${100 - (100 * (nowMs - atMs)) / spanMs} ${100 - (100 * of[figure]) / top} h0`;
      });
      return svg("path", { class: `series-${i}`, d: steps.join("") });
    });
    const grid = svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" });
    const legend = this.#series.map(([figure, label], i) =>
      el("span", `series-${i}`, el("b", "", whole(totals[figure])), label),
    );
    fill(
      this.#host,
      el("div", "legend", ...legend),
      el("div", "axis-y", ...[top, top / 2, 0].map((tick) => el("span", "", whole(tick)))),
      svg(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        grid,
        ...lines.reverse(),
      ),
      el("div", "axis-x", el("span", "", `${duration(spanMs)} ago`), el("span", "", "now")),
    );
  }
}

/** To a figure whose half is round too. */
function roundUp(amount: number): number {
  const step = 2 * 10 ** Math.floor(Math.log10(amount / 2));
  return Math.ceil(amount / step) * step;
}
