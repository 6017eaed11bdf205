// Reads which samples of the history a request asks for, from parameters such as `lengths_age` and `lengths_incr`.
import { z } from "zod";
import type { SampleGrid, SampleGrids } from "../../history/stats.ts";
import { MAX_AGE_MS, SAMPLE_PERIOD_MS } from "../../history/time-series.ts";
import { parse } from "../errors.ts";

/** How many increments the samples of one figure may span: a day by the minute, or in a list an hour by the minute. */
const MAX_STEPS = { one: 1440, list: 60 } as const;
/** Figures from other nodes arrive up to a period late. A younger sample would miss them, and show a dip. */
const MIN_AGE_MS = 1.2 * SAMPLE_PERIOD_MS;
const PREFIXES = ["lengths", "msg_rates", "data_rates", "node_stats"] as const;

const seconds = z.coerce.number().int().min(1).optional();
const gridQuery = z.object(
  Object.fromEntries(PREFIXES.flatMap((prefix) => ["age", "incr"].map((part) => [`${prefix}_${part}`, seconds]))),
);

/** As in RabbitMQ, one parameter of a pair counts for nothing without the other. */
export function sampleGridsOf(query: unknown, wallMs: number, reply: keyof typeof MAX_STEPS = "one"): SampleGrids {
  const given = parse(gridQuery, query);
  const grids: SampleGrids = {};
  for (const prefix of PREFIXES) {
    const [age, increment] = [given[`${prefix}_age`], given[`${prefix}_incr`]];
    if (age && increment) grids[prefix] = gridOf(1000 * age, 1000 * increment, wallMs, MAX_STEPS[reply]);
  }
  return grids;
}

function gridOf(ageMs: number, incrementMs: number, wallMs: number, maxSteps: number): SampleGrid {
  const spanMs = Math.min(ageMs, MAX_AGE_MS);
  const stepMs = incrementMs * Math.ceil(spanMs / incrementMs / maxSteps);
  const newestTimestamp = Math.floor((wallMs - MIN_AGE_MS) / stepMs) * stepMs;
  return { newestTimestamp, newestAgeMs: wallMs - newestTimestamp, stepMs, count: Math.floor(spanMs / stepMs) + 1 };
}
