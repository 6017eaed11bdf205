import { onTestFinished, vi } from "vitest";
import { nodeClock } from "../../src/platform/clock.ts";

/**
 * Shortens one of the broker's pauses from now on, and leaves its time limits as they are, which a faster clock would
 * not. Returns the spy on `Clock.after`.
 */
export function shortenPause(realMs, shortMs) {
  const { after } = nodeClock;
  const spy = vi
    .spyOn(nodeClock, "after")
    .mockImplementation((ms, action) => after(ms === realMs ? shortMs : ms, action));
  onTestFinished(() => spy.mockRestore());
  return spy;
}
