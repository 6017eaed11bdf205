import { expect, test, vi } from "vitest";
import { Signal } from "../../src/primitives/signal.ts";
import { microtasksDone } from "../flow/manual-clock.ts";

test("a signal wakes all who wait, and is not remembered", async () => {
  const [signal, woken] = [new Signal(), vi.fn()];
  signal.notify();
  signal.next().then(woken);
  signal.next().then(woken);
  await microtasksDone();
  expect(woken).not.toHaveBeenCalled();
  signal.notify();
  await microtasksDone();
  expect(woken).toHaveBeenCalledTimes(2);
});

test("a waiter looks again at each signal until its condition holds", async () => {
  const [signal, woken] = [new Signal(), vi.fn()];
  let count = 0;
  signal.until(() => count === 2).then(() => woken(count));
  while (count < 3) {
    count++;
    signal.notify();
    await microtasksDone();
  }
  expect(woken.mock.calls).toEqual([[2]]);
});
