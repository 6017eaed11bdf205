import { expect, test, vi } from "vitest";
import { Coalescer } from "../../src/primitives/coalescer.ts";
import { ManualClock, microtasksDone } from "../flow/manual-clock.ts";

test("the requests of one turn become one run when it ends", async () => {
  const action = vi.fn();
  const gather = Coalescer.untilTurnEnds(action);
  for (const runs of [1, 2]) {
    gather.request();
    gather.request();
    expect(action).toHaveBeenCalledTimes(runs - 1);
    await Promise.resolve();
    expect(action).toHaveBeenCalledTimes(runs);
  }
});

test("the requests of many turns become one run when the loop turns", async () => {
  const [clock, action] = [new ManualClock(), vi.fn()];
  const gather = Coalescer.untilLoopTurns(clock, action);
  gather.request();
  await microtasksDone();
  gather.request();
  expect(action).not.toHaveBeenCalled();
  await clock.turnLoop();
  await clock.turnLoop();
  expect(action).toHaveBeenCalledTimes(1);
});

test("a request made by the action gets a run of its own", async () => {
  const [clock, action] = [new ManualClock(), vi.fn()];
  const gather = Coalescer.untilLoopTurns(clock, action);
  action.mockImplementationOnce(() => gather.request());
  gather.request();
  await clock.turnLoop();
  expect(action).toHaveBeenCalledTimes(1);
  await clock.turnLoop();
  expect(action).toHaveBeenCalledTimes(2);
});
