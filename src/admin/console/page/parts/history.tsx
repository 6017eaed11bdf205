// The broker keeps the history, so a chart is full as soon as its page opens.
import type { ComponentChildren, VNode } from "preact";
import { queryString, setParams, type UrlParams, useParam } from "../state/address.ts";

interface HistoryRange {
  readonly label: string;
  readonly seconds: number;
  readonly stepSeconds: number;
}

const DEFAULT_RANGE: HistoryRange = { label: "5 min", seconds: 300, stepSeconds: 5 };
const RANGES: readonly HistoryRange[] = [
  { label: "1 min", seconds: 60, stepSeconds: 5 },
  DEFAULT_RANGE,
  { label: "1 h", seconds: 3600, stepSeconds: 60 },
];

export function useRange(): HistoryRange {
  const wanted = Number(useParam("range"));
  return RANGES.find(({ seconds }) => seconds === wanted) ?? DEFAULT_RANGE;
}

/** The query that asks for the samples of these kinds of figures, over the chosen range. */
export function useHistoryQuery(
  kinds: readonly ("lengths" | "msg_rates" | "data_rates" | "node_stats")[],
  more: UrlParams = {},
): string {
  const { seconds, stepSeconds } = useRange();
  const pairs = kinds.flatMap((kind) => [
    [`${kind}_age`, seconds],
    [`${kind}_incr`, stepSeconds],
  ]);
  return queryString({ ...more, ...Object.fromEntries(pairs) });
}

/** Charts side by side, under one choice of their range. */
export function Charts({ children }: { children: ComponentChildren }): VNode {
  const current = useRange();
  return (
    <section class="panel charts" aria-label="Charts">
      <fieldset class="segments" aria-label="Range of the charts">
        {RANGES.map((range) => (
          <button
            key={range.label}
            type="button"
            aria-pressed={range === current}
            onClick={() => setParams({ range: range === DEFAULT_RANGE ? undefined : range.seconds })}
          >
            {range.label}
          </button>
        ))}
      </fieldset>
      <div class="columns">{children}</div>
    </section>
  );
}
