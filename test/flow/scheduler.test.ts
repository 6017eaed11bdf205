import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Appetite, ReadScheduler } from "../../src/flow/scheduler.ts";
import { ManualClock, microtasksDone } from "./manual-clock.ts";

/** Runs readers to their end, and answers who had the turns between one turn of the loop and the next. */
async function slicesOf(readers) {
  const clock = new ManualClock();
  const scheduler = new ReadScheduler(clock);
  const slices = [[]];
  for (const { name, isLight = false, turns = 1, costMs = 1 } of readers) {
    (async () => {
      for (let left = turns; left > 0; left--) {
        await scheduler.turn(isLight);
        slices.at(-1).push(name);
        clock.timeMs += costMs;
        scheduler.endTurn();
      }
    })();
  }
  await microtasksDone();
  do slices.push([]);
  while (await clock.turnLoop());
  return slices.filter((slice) => slice.length > 0);
}

describe("the read scheduler", () => {
  test("gives one turn at a time", async () => {
    const clock = new ManualClock();
    const scheduler = new ReadScheduler(clock);
    const begun = [];
    for (const name of ["a", "b"]) scheduler.turn(true).then(() => begun.push(name));
    await clock.turnLoop();
    expect(begun).toEqual(["a"]);
    scheduler.endTurn();
    await microtasksDone();
    expect(begun).toEqual(["a", "b"]);
  });

  test("goes round robin, and gives the loop back every 2 ms", async () => {
    const slices = await slicesOf(["a", "b", "c"].map((name) => ({ name, turns: 2 })));
    expect(slices.map((slice) => slice.join(""))).toEqual(["ab", "ca", "bc"]);
  });

  test("lets a light sender pass the heavy ones that wait", async () => {
    const heavy = ["a", "b", "c", "d"].map((name) => ({ name }));
    expect((await slicesOf([...heavy, { name: "L", isLight: true }])).flat().join("")).toBe("aLbcd");
  });

  test("opens each slice with a heavy sender, so a crowd of light ones starves nobody", async () => {
    const light = ["x", "y", "z"].map((name) => ({ name, isLight: true, turns: 20 }));
    const slices = await slicesOf([...light, { name: "H", turns: 3 }]);
    expect(slices.slice(1, 4).map(([first]) => first)).toEqual(["H", "H", "H"]);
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
});

describe("a connection's appetite", () => {
  test("is light below 16 KiB", () => {
    const appetite = new Appetite(new ManualClock());
    appetite.add(16 * 1024 - 1);
    expect(appetite.isLight).toBe(true);
    appetite.add(1);
    expect(appetite.isLight).toBe(false);
  });

  test.each([1, 333, 999])("halves every half second, when it is asked every %i ms", (periodMs) => {
    const clock = new ManualClock();
    const appetite = new Appetite(clock);
    appetite.add(64 * 1024);
    for (; clock.timeMs < 1000; clock.timeMs += periodMs) expect(appetite.isLight).toBe(false);
    clock.timeMs = Math.max(clock.timeMs, 1001);
    expect(appetite.isLight).toBe(true);
  });
});
