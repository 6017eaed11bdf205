import fc from "fast-check";
import { expect, test } from "vitest";
import { fillRegions } from "../../bench/regions.ts";
import { Latencies } from "../../src/cli/perf/latency.ts";
import { ProducerRecord } from "../../src/cli/perf/load/producer-record.ts";
import { SequenceSet } from "../../src/cli/perf/load/sequence-set.ts";
import { DEFAULT_PLAN } from "../../src/cli/perf/plan.ts";
import { recommend, sweepChart } from "../../src/cli/perf/sweep.ts";

test("a sequence set keeps a gap while the pages around it fill", () => {
  const set = new SequenceSet();
  for (let sequence = 0; sequence < 70_000; sequence++) if (sequence !== 20_000) set.add(sequence);
  const probes = [0, 19_999, 20_000, 40_000, 69_999, 70_000];
  expect(probes.map((sequence) => set.has(sequence))).toEqual([true, true, false, true, true, false]);
  expect(probes.map((sequence) => set.add(sequence))).toEqual([false, false, true, false, false, true]);
  expect([set.size, set.add(20_000), set.add(40_000)]).toEqual([70_001, false, false]);
});

test("a ledger owes what is confirmed and undelivered, in any order of events", () => {
  const event = fc.tuple(fc.constantFrom("send", "ack", "nack", "deliver"), fc.nat());
  const agrees = (events) => {
    const record = new ProducerRecord(4);
    const messages = [];
    for (const [kind, pick] of events) {
      const sequence = pick % messages.length;
      const message = messages[sequence];
      if (kind === "send" && record.inFlight < 4) {
        record.send(1, 0);
        messages.push({});
      } else if (message && kind === "deliver") {
        expect(record.deliver(sequence)).toBe(!message.isDelivered);
        message.isDelivered = true;
      } else if (message && kind !== "send") {
        expect(record.answer(sequence, kind === "ack") >= 0).toBe(!message.answer);
        message.answer ??= kind;
      }
    }
    const undelivered = messages.filter(({ isDelivered }) => !isDelivered);
    expect(record.owed).toBe(undelivered.filter(({ answer }) => answer === "ack").length);
    expect(record.outstanding).toBe(undelivered.filter(({ answer }) => answer !== "nack").length);
  };
  fc.assert(fc.property(fc.array(event, { maxLength: 100, size: "max" }), agrees));
});

test("a percentile is less than 1% too high", () => {
  const isClose = (valuesUs) => {
    const latencies = new Latencies();
    for (const value of valuesUs) latencies.record(value);
    const sorted = valuesUs.toSorted((a, b) => a - b);
    for (const [name, share] of Object.entries({ p50: 0.5, p99: 0.99, max: 1 })) {
      const exactMs = sorted[Math.ceil(share * sorted.length) - 1] / 1000;
      expect(latencies.percentilesMs()[name]).toBeGreaterThanOrEqual(exactMs);
      expect(latencies.percentilesMs()[name]).toBeLessThanOrEqual(exactMs * 1.01);
    }
  };
  fc.assert(fc.property(fc.array(fc.integer({ min: 0, max: 2 ** 32 - 1 }), { minLength: 1 }), isClose));
});

function steps(rates, broker = "") {
  return rates.map((consumedPerSecond, index) => ({
    value: 10 ** index,
    consumedPerSecond,
    plan: DEFAULT_PLAN,
    broker,
  }));
}

test("a sweep recommends the smallest value within 5% of the best rate", () => {
  expect(recommend(steps([100, 949, 950, 1000, 700])).value).toBe(100);
  expect(recommend(steps([0, 0]))).toBeUndefined();
});

test("a chart survives one empty step, and keeps a broker's name as text", () => {
  const svg = sweepChart("qos", steps([0], "<script>"));
  expect(svg).toContain("&#60;script&#62;");
  expect(svg).not.toMatch(/NaN|Infinity|undefined/);
});

test("the bench replaces its regions and nothing else", () => {
  const page = "a\n<!-- bench:x -->\nold\n<!-- /bench -->\nb";
  expect(fillRegions(page, { x: "$& new" })).toBe("a\n<!-- bench:x -->\n\n$& new\n\n<!-- /bench -->\nb");
  expect(() => fillRegions(page, {})).toThrow("no region named x");
});
