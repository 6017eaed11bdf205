// The judges, over histories that are played on a clock that the test moves. Each is asked ten times a second.
import { describe, expect, test } from "vitest";
import { judgeConsumer } from "../../src/admin/diagnosis/consumer-symptoms.ts";
import { judgeQueue } from "../../src/admin/diagnosis/queue-symptoms.ts";
import { RequeueLoops } from "../../src/broker/requeue-loops.ts";
import { recorded } from "../history/support.ts";

const MINUTE = 60_000;

/** Returns what plays a load for a time, and resolves to the verdicts in their order, each once while it lasts. */
function player(run, judge) {
  return async (durationMs, load = () => {}, stepMs = 100) => {
    const verdicts = [];
    const step = (nowMs) => {
      load(nowMs);
      const verdict = judge(nowMs) ?? "fine";
      if (verdict !== verdicts.at(-1)) verdicts.push(verdict);
    };
    await run(durationMs, step, stepMs);
    return verdicts;
  };
}

const every = (periodMs, action) => (nowMs) => nowMs % periodMs === 0 && action(nowMs);
const both = (first, second) => (nowMs) => [first(nowMs), second(nowMs)];

describe("a queue", () => {
  function queueWith(consumers) {
    const { recorder, source, run } = recorded({
      counters: ["publish", "deliver_get"],
      gauges: ["ready", "consumers"],
    });
    const symptom = () => judgeQueue(source, (spanMs) => recorder.points(source, spanMs));
    const put = (count) => () =>
      Object.assign(source, { ready: source.ready + count, publish: source.publish + count });
    const take = (most) => () => {
      source.deliver_get += Math.min(most, source.ready);
      source.ready -= Math.min(most, source.ready);
    };
    source.consumers = consumers;
    return { source, symptom, put, take, play: player(run, () => symptom()?.kind) };
  }

  test.each([
    [10, 100],
    [1, 1000],
    [100, 1000],
    [500, 5000],
    [1, 10_000],
    [500, 25_000],
  ])(
    "without consumers that gets %i every %i ms is named within a minute, for as long as that lasts",
    async (count, ms) => {
      const { symptom, put, play } = queueWith(0);
      expect(await play(MINUTE, every(ms, put(count)))).toEqual(["fine", "unconsumed"]);
      expect(await play(11 * MINUTE, every(ms, put(count)), 500 % ms === 0 ? ms : 500)).toEqual(["unconsumed"]);
      expect(symptom().growthRate / ((1000 * count) / ms)).toBeCloseTo(1, 1);
      expect(await play(MINUTE)).toEqual(["unconsumed", "fine"]);
    },
  );

  test("without consumers is cleared at once by a consumer, and by a purge", async () => {
    const { source, put, play } = queueWith(0);
    for (const remedy of [{ ready: 0 }, { consumers: 1 }]) {
      expect((await play(MINUTE, every(1000, put(5)))).at(-1)).toBe("unconsumed");
      Object.assign(source, remedy);
      expect(await play(5000)).toEqual(["fine"]);
    }
  });

  test("that was filled once, or that is polled, is fine without consumers", async () => {
    const parked = queueWith(0);
    expect(await parked.play(5000, parked.put(100))).toEqual(["fine"]);
    expect(await parked.play(2 * MINUTE)).toEqual(["fine"]);
    const polled = queueWith(0);
    expect(await polled.play(3 * MINUTE, both(polled.put(1), every(4000, polled.take(39))))).toEqual(["fine"]);
  });

  test.each([
    [5000, 500, 12],
    [30_000, 3000, 12],
  ])("whose consumers keep up with a burst every %i ms is fine", async (ms, count, perStep) => {
    const { put, take, play } = queueWith(2);
    expect(await play(5 * MINUTE, both(every(ms, put(count)), take(perStep)))).toEqual(["fine"]);
  });

  test.each([
    [100, 10],
    [5000, 500],
    [20_000, 2000],
  ])("whose consumers are too slow for a burst every %i ms is behind until they catch up", async (ms, count) => {
    const { put, take, play } = queueWith(2);
    const load = (perStep) => both(every(ms, put(count)), take(perStep));
    expect((await play(MINUTE, load(5))).at(-1)).toBe("behind");
    expect(await play(3 * MINUTE, load(5))).toEqual(["behind"]);
    expect(await play(MINUTE, load(20))).toEqual(["behind", "fine"]);
  });

  test("whose consumers take nothing is behind with a single message", async () => {
    const { put, play } = queueWith(1);
    put(1)();
    expect(await play(3 * MINUTE)).toEqual(["fine", "behind"]);
  });
});

describe("a consumer", () => {
  /** It acknowledges in the order of delivery, after the `skipped` oldest. */
  function consumerWith(hasPrefetch) {
    const { clock, recorder, source, run } = recorded({ counters: ["ack"], gauges: ["unacknowledged"] });
    const deliveredMs = [];
    let longestSettledMs = 0;
    const get = (count) => () => {
      source.unacknowledged = deliveredMs.push(...Array(count).fill(clock.timeMs));
    };
    const ack =
      (count, skipped = 0) =>
      () => {
        const settled = deliveredMs.splice(skipped, count);
        longestSettledMs = Math.max(longestSettledMs, clock.timeMs - (settled[0] ?? clock.timeMs));
        source.ack += settled.length;
        source.unacknowledged = deliveredMs.length;
      };
    const judge = (nowMs) =>
      judgeConsumer({ hasPrefetch, oldestMs: nowMs - (deliveredMs[0] ?? nowMs), longestSettledMs }, (ms) =>
        recorder.points(source, ms),
      );
    return { get, ack, play: player(run, judge) };
  }

  test("without a prefetch hoards while it holds a backlog, though it acknowledges", async () => {
    const { get, ack, play } = consumerWith(false);
    get(4000)();
    expect(await play(MINUTE, ack(1))).toEqual(["fine", "consumer_hoards"]);
    expect(await play(4 * MINUTE, ack(1))).toEqual(["consumer_hoards"]);
    expect(await play(MINUTE, ack(10))).toEqual(["consumer_hoards", "fine"]);
  });

  test("without a prefetch is fine if it is quick, with bursts or with much on the wire", async () => {
    const bursts = consumerWith(false);
    expect(await bursts.play(2 * MINUTE, both(every(10_000, bursts.get(4000)), bursts.ack(70)))).toEqual(["fine"]);
    const steady = consumerWith(false);
    steady.get(1000)();
    expect(await steady.play(2 * MINUTE, both(steady.get(100), steady.ack(100)))).toEqual(["fine"]);
  });

  test.each([true, false])("that never acknowledges is stuck until it does (prefetch: %s)", async (hasPrefetch) => {
    const { get, ack, play } = consumerWith(hasPrefetch);
    get(10)();
    expect(await play(MINUTE)).toEqual(["fine", "consumer_stuck"]);
    expect(await play(90 * MINUTE, undefined, 2500)).toEqual(["consumer_stuck"]);
    ack(10)();
    expect(await play(MINUTE)).toEqual(["fine"]);
  });

  test("that has worked for an hour and then hangs is stuck within a minute", async () => {
    const { get, ack, play } = consumerWith(true);
    get(10)();
    expect(await play(60 * MINUTE, both(ack(5), get(5)), 2500)).toEqual(["fine"]);
    expect(await play(MINUTE)).toEqual(["fine", "consumer_stuck"]);
  });

  test("whose jobs are known to take minutes is stuck only when one takes twice as long", async () => {
    const { get, ack, play } = consumerWith(true);
    const work = every(3 * MINUTE, both(ack(1), get(1)));
    get(1)();
    await play(3 * MINUTE, work, 500);
    expect(await play(30 * MINUTE, work, 500)).toEqual(["fine"]);
    expect(await play(7 * MINUTE, undefined, 500)).toEqual(["fine", "consumer_stuck"]);
  });

  test.each([100, 5000])(
    "that skips a message, and acknowledges one every %i ms, leaks until it settles it",
    async (ms) => {
      const { get, ack, play } = consumerWith(true);
      const work = every(ms, both(ack(1, 1), get(1)));
      get(2)();
      expect(await play(MINUTE, work)).toEqual(["fine", "consumer_leaks"]);
      expect(await play(4 * MINUTE, work)).toEqual(["consumer_leaks"]);
      ack(1)();
      get(1)();
      // Its jobs are now known to take five minutes.
      expect(await play(6 * MINUTE, work)).toEqual(["fine"]);
    },
  );

  test("that is slow behind a large prefetch, or that rests between messages, is fine", async () => {
    const slow = consumerWith(true);
    slow.get(500)();
    expect(await slow.play(3 * MINUTE, every(2000, slow.ack(1)))).toEqual(["fine"]);
    const rested = consumerWith(true);
    await rested.play(5 * MINUTE, undefined, 2500);
    rested.get(1)();
    expect(await rested.play(25_000)).toEqual(["fine"]);
  });
});

describe("a message", () => {
  function tracked() {
    const { clock, run } = recorded({});
    const loops = new RequeueLoops(clock);
    const requeue = (id, count = 1, connectionName = "worker") => loops.note(1, id, count, { connectionName });
    return { loops, requeue, play: player(run, () => loops.current[0]?.id) };
  }

  test.each([100, 1000, 5000])(
    "that is requeued every %i ms is named within a minute, until it is gone",
    async (ms) => {
      const { loops, requeue, play } = tracked();
      const load = every(ms, () => requeue(7));
      expect(await play(MINUTE, load)).toEqual(["fine", 7]);
      expect(await play(4 * MINUTE, load)).toEqual([7]);
      expect(loops.current).toMatchObject([{ times: (5 * MINUTE) / ms, hasOtherClients: false }]);
      expect(await play(20_000)).toEqual([7, "fine"]);
    },
  );

  test("is found among others that are each requeued a few times, which are no loop", async () => {
    const { requeue, play } = tracked();
    const retries = (nowMs) => requeue(Math.floor(nowMs / 300));
    expect(await play(2 * MINUTE, retries)).toEqual(["fine"]);
    const poison = every(1000, () => requeue(400));
    expect(await play(MINUTE, both(retries, poison))).toEqual(["fine", 400]);
  });

  test("is found when all messages go round, and when clients take turns at giving it back", async () => {
    const { loops, requeue, play } = tracked();
    const load = (nowMs) => requeue(1 + (((nowMs / 100) * 50) % 1000), 50, `worker-${nowMs % 3}`);
    expect(await play(MINUTE, load)).toEqual(["fine", 1]);
    expect(loops.current[0].hasOtherClients).toBe(true);
  });
});
