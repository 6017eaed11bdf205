import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { size, whole } from "../../../diagnosis/figures.ts";
import type { ApiDetails } from "../api/shapes.ts";
import { Store, useStore } from "../state/store.ts";
import { useRange } from "./history.tsx";
import { figure, rate } from "./text.tsx";

const HEIGHT_PX = 150;
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
/** The steps between an axis's ticks that give round figures. */
const WHOLE_STEPS = Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();
const BYTE_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);

/** A canvas does not follow the style sheet, so it is drawn again when the colours change. */
const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const isDark = new Store(darkScheme.matches);
darkScheme.addEventListener("change", () => isDark.set(darkScheme.matches));

export interface ChartLine {
  readonly label: string;
  readonly details: ApiDetails | undefined;
  /** The figure now. A chart of rates has it in `details`. */
  readonly now?: number;
}

interface ChartProps {
  readonly title: string;
  readonly lines: readonly ChartLine[];
  /** The samples are running totals, and the chart shows how fast they grow. */
  readonly isRate?: boolean;
  readonly isBytes?: boolean;
}

export function Chart({ title, lines, isRate = false, isBytes = false }: ChartProps): VNode {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const [pointedAt, setPointedAt] = useState<number | undefined>(undefined);
  const { seconds } = useRange();
  const isDarkNow = useStore(isDark);
  // In reverse, so that the first line is drawn last and lies on top.
  const data = useMemo(
    () => uPlot.join(lines.toReversed().map(({ details }) => pointsOf(details, isRate))),
    [lines, isRate],
  );

  useLayoutEffect(() => {
    const element = host.current as HTMLDivElement;
    const drawn = new uPlot(optionsFor(element, { seconds, isRate, isBytes }, setPointedAt), data, element);
    const resizing = new ResizeObserver(() => drawn.setSize({ width: element.clientWidth, height: HEIGHT_PX }));
    resizing.observe(element);
    plot.current = drawn;
    return () => {
      resizing.disconnect();
      drawn.destroy();
    };
  }, [isDarkNow, seconds, isRate, isBytes, lines.length]);
  useLayoutEffect(() => plot.current?.setData(data), [data]);

  const format = isBytes ? size : isRate ? rate : whole;
  const pointedSeconds = pointedAt === undefined ? undefined : data[0][pointedAt];
  const shownValue = ({ now, details }: ChartLine, i: number): number | null | undefined =>
    pointedAt === undefined ? (isRate ? details?.rate : now) : data[lines.length - i]?.[pointedAt];
  return (
    <figure class="chart" data-points={data[0].length}>
      <figcaption>
        <h2>{title}</h2>
        <div class="legend">
          {lines.map((line, i) => (
            <span key={line.label}>
              <b class={`series-${i}`}>{figure(shownValue(line, i), format)}</b> {line.label}
            </span>
          ))}
          {pointedSeconds !== undefined && <span>at {clockTime(pointedSeconds, true)}</span>}
        </div>
      </figcaption>
      <div ref={host} class="plot" aria-hidden="true" />
    </figure>
  );
}

/** Times in seconds, and the values at them, the oldest first. */
function pointsOf(details: ApiDetails | undefined, isRate: boolean): [number[], number[]] {
  const samples = details?.samples?.toReversed() ?? [];
  const points = samples.flatMap(({ sample, timestamp }, i) => {
    if (!isRate) return [{ timestamp, value: sample }];
    const before = samples[i - 1];
    // A total starts again with a node or a leader.
    return before
      ? [{ timestamp, value: (1000 * Math.max(0, sample - before.sample)) / (timestamp - before.timestamp) }]
      : [];
  });
  return [points.map(({ timestamp }) => timestamp / 1000), points.map(({ value }) => value)];
}

function clockTime(seconds: number, withSeconds: boolean): string {
  return new Date(1000 * seconds).toLocaleTimeString("sv-SE", { timeStyle: withSeconds ? "medium" : "short" });
}

/** The colours are those that the style sheet gives the legend and the plot's element. */
function optionsFor(
  host: HTMLElement,
  { seconds, isRate, isBytes }: { seconds: number; isRate: boolean; isBytes: boolean },
  onPoint: (index: number | undefined) => void,
): uPlot.Options {
  const { color, borderTopColor, fontFamily } = getComputedStyle(host);
  const colours = [...(host.parentElement?.querySelectorAll(".legend b") ?? [])].map((b) => getComputedStyle(b).color);
  const axis: uPlot.Axis = { stroke: color, font: `11px ${fontFamily}`, ticks: { show: false }, gap: 6 };
  return {
    width: host.clientWidth,
    height: HEIGHT_PX,
    padding: [8, 28, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    hooks: { setCursor: [({ cursor }): void => onPoint(cursor.idx ?? undefined)] },
    scales: {
      // By the broker's clock, which the browser's may differ from.
      x: {
        range: ({ data: [times] }) => [
          (times.at(-1) ?? Date.now() / 1000) - seconds,
          times.at(-1) ?? Date.now() / 1000,
        ],
      },
      y: { range: (_, __, max) => [0, Math.max(isRate && !isBytes ? 1 : 2, 1.1 * (max ?? 0))] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 60,
        grid: { show: false },
        values: (_, ticks, __, ___, step) => ticks.map((tick) => clockTime(tick, step < 60)),
      },
      {
        ...axis,
        size: isBytes ? 58 : 42,
        space: 26,
        grid: { stroke: borderTopColor, width: 1 },
        incrs: isBytes ? BYTE_STEPS : isRate ? [0.5, ...WHOLE_STEPS] : WHOLE_STEPS,
        values: (_, ticks) => ticks.map((tick) => (isBytes ? size(tick) : COMPACT.format(tick))),
      },
    ],
    series: [
      {},
      ...colours.toReversed().map((stroke) => ({
        stroke,
        width: 2,
        fill: stroke === colours[0] ? stroke.replace(")", ", 0.08)") : undefined,
        points: { show: ({ data: [times] }: uPlot): boolean => times.length === 1 },
      })),
    ],
  };
}
