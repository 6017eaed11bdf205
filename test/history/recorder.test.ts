import { expect, test } from "vitest";
import { sampleGridsOf } from "../../src/admin/api/reports/sample-grids.ts";
import { addStats, atRest, detailsOf } from "../../src/admin/history/stats.ts";
import { recorded } from "./support.ts";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;

test.each([
  ["a steady load", 100, 100, 0.01],
  ["one message a second", 1, 1000, 0.04],
  ["a burst of 100 each second", 100, 1000, 0.04],
  ["a burst of 500 every 5 s", 500, 5000, 0.2],
])("the rate of %s is its average at every look", async (_, burst, everyMs, tolerance) => {
  const { recorder, source, run } = recorded({ counters: ["publish"], lateMs: 40 });
  const errors = [];
  // For long enough that the samples drift through every phase of the bursts.
  await run(6 * MINUTE, (nowMs) => {
    if (nowMs % everyMs === 0) source.publish += burst;
    if (nowMs > 25_000) errors.push(Math.abs(recorder.rates(source)("publish") / ((1000 * burst) / everyMs) - 1));
  });
  expect(Math.max(...errors)).toBeLessThan(tolerance);
});

test("a rate shows at once, never falls below zero, and is zero when the window has passed", async () => {
  const { recorder, source, run } = recorded({ counters: ["publish"] });
  const rate = () => recorder.stats(source).publish_details.rate;
  await run(MINUTE);
  expect(rate()).toBe(0);
  await run(100, () => source.publish++);
  expect(rate()).toBeGreaterThan(0);
  await run(23_000, () => expect(rate()).toBeGreaterThanOrEqual(0));
  expect(recorder.stats(source)).toEqual({ publish: 1, publish_details: { rate: 0 } });
});

test("what a gauge stands at when it is first seen is no growth, and it has no samples from before", async () => {
  const { recorder, source, run, samples } = recorded({ gauges: ["ready"] });
  source.ready = 1_000_000;
  await run(12_000);
  expect(recorder.rates(source)("ready")).toBe(0);
  expect(samples(source, "ready", 5000, 100)).toEqual([1_000_000, 1_000_000, 1_000_000]);
});

test("a burst after a quiet time stays where it happened, an hour later too", async () => {
  const { source, run, samples } = recorded({ counters: ["publish"], gauges: ["ready"] });
  const burst = (nowMs) => nowMs === 30.5 * MINUTE && Object.assign(source, { publish: 500, ready: 500 });
  await run(80 * MINUTE, burst, 500);
  const expected = [...Array(11).fill(0), ...Array(50).fill(500)];
  for (const name of ["publish", "ready"]) expect(samples(source, name, MINUTE, 61)).toEqual(expected);
});

test("a day of a steady load takes a bounded number of rows, and every part of it shows that load", async () => {
  const { recorder, source, run, samples } = recorded({ counters: ["publish"], lateMs: 0 });
  await run(26 * HOUR, (nowMs) => Object.assign(source, { publish: nowMs / 100 }), 2500);
  expect(recorder.record(source).rowCount).toBeLessThan(300);
  for (const [stepMs, count] of [
    [5000, 121],
    [MINUTE, 61],
    [30 * MINUTE, 49],
  ]) {
    const all = samples(source, "publish", stepMs, count);
    expect(new Set(all.slice(1).map((sample, i) => sample - all[i]))).toEqual(new Set([stepMs / 100]));
  }
});

test("a burst is not spread over the samples that skipped its source as unchanged", async () => {
  const changed = [];
  const { source, run, samples } = recorded({ counters: ["publish"], lateMs: 0, changed: () => changed.splice(0) });
  await run(50_000);
  source.publish = 500;
  changed.push(source);
  await run(5000);
  expect(samples(source, "publish", 5000, 4)).toEqual([0, 0, 0, 500]);
});

test("an idle object takes one row", async () => {
  const { recorder, source, run } = recorded({ counters: ["publish"], gauges: ["ready"] });
  await run(HOUR, undefined, 2500);
  expect(recorder.record(source).rowCount).toBe(1);
});

test("beyond the budget, what was asked for and the busiest keep their history, and the others a minute", async () => {
  const { recorder, sources, newSource, run, samples } = recorded({ gauges: ["ready"], budgetBytes: 12_000 });
  while (sources.length < 50) sources.push(newSource());
  const grow = () => {
    for (const [i, source] of sources.entries()) source.ready += i + 1;
  };
  await run(5000, grow, 2500);
  samples(sources[0], "ready", MINUTE, 1);
  await run(30 * MINUTE, grow, 2500);
  const bytes = sources.reduce((total, source) => total + recorder.record(source).bytes, 0);
  const minutes = sources.map((source) => samples(source, "ready", MINUTE, 30).length);
  expect([...minutes.keys()].filter((i) => minutes[i] === 30)).toEqual([0, 48, 49]);
  expect(Math.min(...minutes)).toBe(2);
  // Beside the budget, each has at most 32 rows of two numbers.
  expect(bytes).toBeLessThanOrEqual(12_000 + 50 * 32 * 24);
});

test("the total of a node that is away counts in every sample of a sum", () => {
  const samples = [
    { sample: 30, timestamp: 10_000 },
    { sample: 10, timestamp: 0 },
  ];
  expect(addStats([{ ack: 30, ack_details: detailsOf(2, samples) }, atRest({ ack: 100 })])).toEqual({
    ack: 130,
    ack_details: { rate: 2, avg: 120, avg_rate: 2, samples: samples.map((of) => ({ ...of, sample: of.sample + 100 })) },
  });
});

test("a request gets samples at multiples of its increment, which is widened if they would be too many", () => {
  const gridOf = (age, increment, reply) =>
    sampleGridsOf({ lengths_age: age, lengths_incr: increment }, 1_000_004_000, reply).lengths;
  expect(gridOf("60", "5")).toEqual({ newestTimestamp: 1_000_000_000, newestAgeMs: 4000, stepMs: 5000, count: 13 });
  expect(gridOf("3600", "5", "list")).toMatchObject({ stepMs: MINUTE, count: 61 });
  expect(gridOf("999999999", "1")).toMatchObject({ stepMs: MINUTE, count: 1441 });
  expect(gridOf("60", undefined)).toBeUndefined();
  for (const bad of ["0", "-5", "1.5", "soon"]) expect(() => gridOf("60", bad)).toThrow(/lengths_incr/);
});
