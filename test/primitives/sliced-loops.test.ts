import { expect, test } from "vitest";
import { Ticker } from "../../src/groups/host/ticker.ts";
import { SlicedLoops } from "../../src/primitives/scheduling/sliced-loops.ts";
import { range } from "../support/clients.ts";

function manualClock() {
  const clock = {
    due: [],
    soon: (action) => clock.due.push(action),
    every: (_, action) => Object.assign(clock, { fire: action }),
    runAll() {
      while (clock.due.length > 0) clock.due.shift()();
    },
  };
  return clock;
}

test("a long sweep gives the event loop back, and a later one waits for its end", () => {
  const clock = manualClock();
  const loops = new SlicedLoops(clock);
  const visited = [];
  loops.add(range(1, 1000).values(), (item) => visited.push(item));
  loops.add([1001].values(), (item) => visited.push(item));
  expect(visited).toEqual(range(1, 250));

  clock.runAll();
  expect(visited).toEqual(range(1, 1001));
});

test("a tick that finds the last one unfinished is left out", () => {
  const clock = manualClock();
  const ticker = new Ticker(clock);
  const groups = range(1, 1000).map(() => ({
    ticks: 0,
    tick() {
      this.ticks++;
    },
  }));
  for (const group of groups) ticker.set(group, true);
  clock.fire();
  clock.fire();
  clock.runAll();
  expect(new Set(groups.map(({ ticks }) => ticks))).toEqual(new Set([1]));
});
