import { expect, test } from "vitest";
import { Pacer } from "../../src/primitives/scheduling/pacer.ts";

test("thousands of tasks that come at once run in order, a few in each turn of the event loop", async () => {
  let [nowMs, loopTurn] = [0, 0];
  const soon = (action) => setImmediate(() => action(loopTurn++));
  const pacer = new Pacer({ nowMs: () => nowMs, soon });
  const order = [];
  const tasksByTurn = [];
  const task = async (_, number) => {
    await pacer.turn();
    nowMs += 0.25;
    order.push(number);
    tasksByTurn[loopTurn] = (tasksByTurn[loopTurn] ?? 0) + 1;
  };
  await Promise.all(Array.from({ length: 5000 }, task));
  expect(order).toEqual([...Array(5000).keys()]);
  expect(Math.max(...tasksByTurn)).toBe(8);
});
