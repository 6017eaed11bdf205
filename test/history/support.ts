import { Recorder } from "../../src/admin/history/recorder.ts";
import { SAMPLE_PERIOD_MS } from "../../src/admin/history/time-series.ts";

/** One object, whose figures a test changes, and a recorder that samples it on a clock that the test moves. */
export function recorded({ counters = [], gauges = [], budgetBytes, lateMs = 1, changed }) {
  const clock = { timeMs: 0, nowMs: () => clock.timeMs };
  const recorder = new Recorder(clock, { counters, gauges, budgetBytes, read: (source) => ({ ...source }) });
  const newSource = () => Object.fromEntries([...counters, ...gauges].map((name) => [name, 0]));
  const sources = [newSource()];
  let dueMs = SAMPLE_PERIOD_MS;

  /** Lets time pass in steps, and calls `step` with the time after each. Like a real timer, each sample is a little late. */
  async function run(durationMs, step = () => {}, stepMs = 100) {
    for (const endMs = clock.timeMs + durationMs; clock.timeMs < endMs; ) {
      clock.timeMs += stepMs;
      step(clock.timeMs);
      if (clock.timeMs < dueMs) continue;
      dueMs += SAMPLE_PERIOD_MS + lateMs;
      await recorder.sample(sources, { changed: changed?.() });
    }
  }

  /** The oldest first. */
  function samples(source, name, stepMs, count) {
    const grid = { newestTimestamp: clock.timeMs, newestAgeMs: 0, stepMs, count };
    return recorder
      .samples(source, name, grid)
      .map(({ sample }) => sample)
      .reverse();
  }

  return { clock, recorder, source: sources[0], sources, newSource, run, samples };
}
