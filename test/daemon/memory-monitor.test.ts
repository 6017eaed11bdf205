import { expect, test, vi } from "vitest";
import { MemoryMonitor } from "../../src/daemon/memory-monitor.ts";
import { Alarms } from "../../src/flow/alarms.ts";
import { ManualClock } from "../flow/manual-clock.ts";
import { amplePools } from "../flow/support.ts";

/** With a limit of 1000 bytes, and collections that take 100 ms. */
function setUp(liveBytes) {
  const clock = new ManualClock();
  const probe = {
    garbageBytes: 0,
    usedBytes: () => liveBytes + probe.garbageBytes,
    heapShare: () => 0,
    collectGarbage() {
      probe.garbageBytes = 0;
      clock.advance(100);
    },
  };
  const dropCache = vi.fn();
  const options = { probe, clock, alarms: new Alarms("n1"), pools: amplePools(), limitBytes: 1000, totalBytes: 2000 };
  const monitor = new MemoryMonitor({ ...options, dropCache });
  const garbageLeftOf = (bytes) => {
    probe.garbageBytes = bytes;
    monitor.check();
    return probe.garbageBytes;
  };
  return { garbageLeftOf, dropCache };
}

test.each([
  [500, 0],
  [900, 1],
])("with %i live bytes, garbage above the limit drops the cache %i times", (liveBytes, count) => {
  const { garbageLeftOf, dropCache } = setUp(liveBytes);
  expect(garbageLeftOf(600)).toBe(0);
  expect(dropCache).toHaveBeenCalledTimes(count);
});

test("the monitor rests after a collection, unless memory grows fast", () => {
  const { garbageLeftOf } = setUp(900);
  expect([200, 200, 300].map(garbageLeftOf)).toEqual([0, 200, 0]);
});
