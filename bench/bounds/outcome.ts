import { figure } from "../../src/cli/perf/report.ts";

export const MIB = 2 ** 20;

/** A table for the page, and the bounds that were missed. */
export interface Outcome {
  readonly head: readonly string[];
  readonly rows: readonly (readonly string[])[];
  readonly misses: readonly string[];
}

/** `scale` multiplies its sizes. */
export type Scenario = (scale: number) => Promise<Outcome>;

export function mebibytes(bytes: number): string {
  return figure(bytes / MIB);
}
