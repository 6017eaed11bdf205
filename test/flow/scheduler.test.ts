import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { ReadScheduler } from "../../src/flow/scheduler.ts";
import { Share, TURN_BYTES } from "../../src/flow/share.ts";
import { ManualClock, microtasksDone } from "./manual-clock.ts";
import { budgetOf } from "./support.ts";

function setUp() {
  const clock = new ManualClock();
  const budget = budgetOf(1000);
  const scheduler = new ReadScheduler(clock, budget);
  const contender = (takeTurn = vi.fn()) => ({ share: new Share(clock), held: vi.fn(), takeTurn });
  const spendBudget = () => {
    const account = budget.open({ label: "q" });
    account.take(1000);
    return () => account.giveBack(1000);
  };
  return { clock, scheduler, contender, spendBudget };
}

/** Runs readers to their end, and returns who had the turns between one turn of the loop and the next. */
async function slicesOf(readers) {
  const { clock, scheduler, contender } = setUp();
  const slices = [[]];
  for (const { name, isLight = false, turns = 1, costMs = 1, bytes = 0, destination } of readers) {
    let left = turns;
    const reader = contender(() => {
      slices.at(-1).push(name);
      clock.timeMs += costMs;
      reader.share.add(bytes);
      if (--left > 0) scheduler.request(reader, !isLight);
    });
    reader.share.destination = destination;
    scheduler.request(reader, !isLight);
  }
  await microtasksDone();
  do slices.push([]);
  while (await clock.turnLoop());
  return slices.filter((slice) => slice.length > 0);
}

describe("the read scheduler", () => {
  test("begins a turn only when what the last has set off is done", async () => {
    const { scheduler, contender } = setUp();
    const events = [];
    for (const name of ["a", "b"]) {
      const takeTurn = () => {
        events.push(name);
        queueMicrotask(() => events.push(`${name}'s batch`));
      };
      scheduler.request(contender(takeTurn), false);
    }
    await microtasksDone();
    expect(events).toEqual(["a", "a's batch", "b", "b's batch"]);
  });

  test("goes round robin, and gives the loop back every millisecond", async () => {
    const slices = await slicesOf(["a", "b", "c"].map((name) => ({ name, turns: 2, costMs: 0.5 })));
    expect(slices.map((slice) => slice.join(""))).toEqual(["ab", "ca", "bc"]);
  });

  test("lets a light sender pass the heavy ones that wait", async () => {
    const heavy = ["a", "b", "c", "d"].map((name) => ({ name }));
    expect((await slicesOf([...heavy, { name: "L", isLight: true }])).flat().join("")).toBe("Labcd");
  });

  test("serves a heavy sender every 20 ms, so a crowd of light ones starves nobody", async () => {
    const light = ["x", "y", "z"].map((name) => ({ name, isLight: true, turns: 30 }));
    const turns = (await slicesOf([...light, { name: "H", turns: 3 }])).flat();
    expect(turns.flatMap((name, atMs) => (name === "H" ? [atMs] : []))).toEqual([20, 41, 62]);
  });

  test("serves the senders of one queue together, and each once a round", async () => {
    const [first, second] = [{}, {}];
    const readers = ["a", "X", "b", "Y", "c"].map((name, i) => ({
      name,
      turns: 2,
      destination: i % 2 ? second : first,
    }));
    expect((await slicesOf(readers)).flat().join("")).toBe("abcXYabcXY");
  });

  test("serves every turn, evenly within a class, and begins none after a slice's end", async () => {
    const reader = fc.record({ isLight: fc.boolean(), costMs: fc.constantFrom(0, 0.25, 1, 5) });
    await fc.assert(
      fc.asyncProperty(fc.array(reader), fc.integer({ min: 1, max: 6 }), async (readers, turns) => {
        const named = readers.map((traits, name) => ({ ...traits, name, turns }));
        const slices = await slicesOf(named);
        for (const isLight of [true, false]) {
          const round = named.filter((one) => one.isLight === isLight).map(({ name }) => name);
          expect(slices.flat().filter((name) => round.includes(name))).toEqual(Array(turns).fill(round).flat());
        }
        for (const slice of slices) {
          expect(slice.slice(0, -1).reduce((sum, name) => sum + readers[name].costMs, 0)).toBeLessThan(2);
        }
      }),
    );
  });

  test("shares by bytes: no heavy sender gets ahead by more than its largest turn and a round", async () => {
    const sizes = fc.array(fc.integer({ min: TURN_BYTES, max: 8 * TURN_BYTES }), { minLength: 2, maxLength: 5 });
    await fc.assert(
      fc.asyncProperty(sizes, async (bytesOf) => {
        const readers = bytesOf.map((bytes, name) => ({ name, bytes, turns: 40, costMs: 0 }));
        const taken = bytesOf.map(() => 0);
        let widestGap = 0;
        // In the first 40 turns, nobody has finished.
        for (const name of (await slicesOf(readers)).flat().slice(0, 40)) {
          taken[name] += bytesOf[name];
          widestGap = Math.max(widestGap, Math.max(...taken) - Math.min(...taken));
        }
        expect(widestGap).toBeLessThanOrEqual(Math.max(...bytesOf) + TURN_BYTES);
      }),
    );
  });

  test("holds only heavy senders while the budget is spent, and serves them when it has room", async () => {
    const { scheduler, contender, spendBudget } = setUp();
    const [heavy, light] = [contender(), contender()];
    const refund = spendBudget();
    scheduler.request(heavy, true);
    scheduler.request(light, false);
    await microtasksDone();
    expect(light.takeTurn).toHaveBeenCalledOnce();
    expect(light.held).not.toHaveBeenCalled();
    expect(heavy.takeTurn).not.toHaveBeenCalled();
    expect(heavy.held).toHaveBeenCalled();
    refund();
    await microtasksDone();
    expect(heavy.takeTurn).toHaveBeenCalledOnce();
  });

  test("gives one turn to a sender that stops needing the budget while it waits", async () => {
    const { scheduler, contender, spendBudget } = setUp();
    const reader = contender();
    const refund = spendBudget();
    for (const needsBudget of [true, true, false]) scheduler.request(reader, needsBudget);
    await microtasksDone();
    expect(reader.takeTurn).toHaveBeenCalledOnce();
    refund();
    await microtasksDone();
    expect(reader.takeTurn).toHaveBeenCalledOnce();
  });
});

test("a crowd of heavy readers counts as one while the budget has room, and light ones make none", async () => {
  const { clock, scheduler, contender } = setUp();
  for (const needsBudget of [false, true]) {
    expect(scheduler.isCrowded).toBe(false);
    for (let i = 0; i < 16; i++) scheduler.request(contender(), needsBudget);
  }
  expect(scheduler.isCrowded).toBe(true);
  await microtasksDone();
  while (await clock.turnLoop());
  expect(scheduler.isCrowded).toBe(false);
});
