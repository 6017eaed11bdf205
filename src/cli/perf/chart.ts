// Line charts as SVG: panels one above the other, over one x axis. A chart brings its own background, so it can be
// read on any page, and follows the reader's colour scheme where the viewer knows of it.

import { figure } from "./report.ts";

export interface Series {
  readonly name: string;
  /** One for each of the chart's `xs`. Null leaves a gap. */
  readonly values: readonly (number | null)[];
}

export interface Panel {
  readonly title: string;
  readonly isLogarithmic?: boolean;
  /** At most two, told apart by colour and by dashes. */
  readonly series: readonly Series[];
}

export interface LineChart {
  readonly title: string;
  readonly subtitle: string;
  readonly xTitle: string;
  /** Ascending. */
  readonly xs: readonly number[];
  readonly isLogarithmic?: boolean;
  readonly mark?: { readonly x: number; readonly label: string } | undefined;
  readonly panels: readonly Panel[];
}

type Scale = (value: number) => number;

const WIDTH = 800;
const LEFT = 84;
const RIGHT = WIDTH - 32;
const HEAD_HEIGHT = 64;
const PANEL_HEIGHT = 226;
const PLOT_HEIGHT = 156;
const X_LABELS_MAX = 16;
const STYLE = `
text{font:13px sans-serif;fill:#24292f}.title{font-size:17px}.title,.panel{font-weight:bold}.note{font-size:11px}
.card{fill:#fff;stroke:#d0d7de}.grid{stroke:#d8dee4}.mark{stroke:#6e7781;stroke-dasharray:2 3}
path{fill:none;stroke-width:2}path.s1{stroke-dasharray:6 3}
.s0{stroke:#0969da}circle.s0{fill:#0969da}.s1{stroke:#c4510a}circle.s1{fill:#c4510a}
@media(prefers-color-scheme:dark){text{fill:#e6edf3}.card{fill:#0d1117;stroke:#30363d}.grid{stroke:#30363d}
.s0{stroke:#58a6ff}circle.s0{fill:#58a6ff}.s1{stroke:#f0883e}circle.s1{fill:#f0883e}}`;

export function renderChart(chart: LineChart): string {
  const { xs, panels, mark } = chart;
  const height = HEAD_HEIGHT + panels.length * PANEL_HEIGHT + 28;
  const x = scale(xs, LEFT + 16, RIGHT - 16, chart.isLogarithmic);
  const markX = mark && x(mark.x);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    `<title>${escapeXml(chart.title)}</title><style>${STYLE}</style>`,
    `<rect class="card" x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="6"/>`,
    text(20, 30, chart.title, 'class="title"'),
    text(20, 50, chart.subtitle, 'class="note"'),
    ...panels.flatMap((panel, index) => renderPanel(panel, HEAD_HEIGHT + index * PANEL_HEIGHT, xs, x, markX)),
    text(
      (LEFT + RIGHT) / 2,
      height - 14,
      chart.xTitle + (mark ? ` (dotted: ${mark.label})` : ""),
      'text-anchor="middle"',
    ),
    "</svg>\n",
  ].join("\n");
}

function renderPanel(panel: Panel, top: number, xs: readonly number[], x: Scale, markX?: number): string[] {
  const { series, isLogarithmic } = panel;
  const plotTop = top + 40;
  const bottom = plotTop + PLOT_HEIGHT;
  const positive = series.flatMap(({ values }) => values.filter((value): value is number => (value ?? 0) > 0));
  const ticks = (isLogarithmic ? decades : evenTicks)(positive.length > 0 ? positive : [1]);
  const y = scale(ticks, bottom, plotTop, isLogarithmic);
  const labelled = xs.filter((_, index) => index % Math.ceil(xs.length / X_LABELS_MAX) === 0);
  return [
    text(20, top + 22, panel.title + (isLogarithmic ? ", log scale" : ""), 'class="panel"'),
    ...ticks.flatMap((tick) => [
      `<path class="grid" style="stroke-width:1" d="M${LEFT} ${y(tick)}H${RIGHT}"/>`,
      text(LEFT - 8, y(tick) + 4, figure(tick), 'text-anchor="end"'),
    ]),
    ...labelled.map((value) => text(x(value), bottom + 20, figure(value), 'text-anchor="middle"')),
    ...(markX === undefined ? [] : [`<path class="mark" d="M${markX} ${plotTop}V${bottom}"/>`]),
    ...series.flatMap(({ name, values }, index) => {
      const points = xs.map((at, i): ChartPoint | undefined => {
        const value = values[i] ?? null;
        return value === null || (isLogarithmic && value <= 0) ? undefined : [x(at), y(value)];
      });
      const keyX = RIGHT - 120 * (series.length - index);
      const key = [`<path class="s${index}" d="M${keyX} ${top + 18}h26"/>`, text(keyX + 32, top + 22, name)];
      return [...renderLine(points, `s${index}`), ...(series.length > 1 ? key : [])];
    }),
  ];
}

type ChartPoint = readonly [x: number, y: number];

function renderLine(points: readonly (ChartPoint | undefined)[], style: string): string[] {
  const steps = points.map((point, i) => (point ? `${points[i - 1] ? "L" : "M"}${point.join(" ")}` : ""));
  const dots = points.flatMap((point) =>
    point ? `<circle class="${style}" cx="${point[0]}" cy="${point[1]}" r="2.5"/>` : [],
  );
  return [`<path class="${style}" d="${steps.join("")}"/>`, ...dots];
}

/** Maps the span of an ascending `domain` onto pixels. */
function scale(domain: readonly number[], from: number, to: number, isLogarithmic = false): Scale {
  const warp = isLogarithmic ? Math.log : Number;
  const low = warp(domain[0] ?? 1);
  const span = warp(domain.at(-1) ?? 1) - low;
  return (value) => Math.round(10 * (from + (to - from) * (span > 0 ? (warp(value) - low) / span : 0.5))) / 10;
}

/** The ticks of an axis: from 0, in at most five steps of 1, 2 or 5 times a power of ten. */
function evenTicks(values: readonly number[]): number[] {
  const max = Math.max(...values);
  const unit = 10 ** Math.floor(Math.log10(max / 5));
  const step = unit * ([1, 2, 5].find((factor) => 5 * factor * unit >= max) ?? 10);
  return Array.from({ length: Math.ceil(max / step) + 1 }, (_, index) => index * step);
}

function decades(values: readonly number[]): number[] {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.max(low + 1, Math.ceil(Math.log10(Math.max(...values))));
  return Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index));
}

function text(x: number, y: number, words: string, attributes = ""): string {
  return `<text x="${x}" y="${y.toFixed(1)}" ${attributes}>${escapeXml(words)}</text>`;
}

/** Escapes any text, since a broker's name comes from the broker. XML has no way to write a control character. */
function escapeXml(words: string): string {
  return words.replace(/\p{Cc}/gu, " ").replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
}
