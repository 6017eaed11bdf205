import { expect, test } from "vitest";
import { Window, WindowPool } from "../../src/groups/remote/window.ts";
import { ManualClock } from "../flow/manual-clock.ts";
import { amplePools } from "../flow/support.ts";

const [KIB, MIB] = [2 ** 10, 2 ** 20];

/** The window of a consumer that has taken all that it was sent for so many round trips. */
function windowAfter(roundTrips, pool, { isStalled = false } = {}) {
  const window = new Window(pool, { waitingBytes: () => (isStalled ? window.bytes : 0), shrunk() {} });
  for (let i = 0; i < roundTrips; i++) window.drained(window.bytes);
  return window;
}

test("a quick consumer soon has the widest window, and keeps it only while it is quick", () => {
  const clock = new ManualClock();
  const pool = new WindowPool(clock, amplePools());
  const window = windowAfter(25, pool);
  for (let second = 0; second < 5; second++) {
    window.drained(window.bytes);
    clock.advance(1000);
  }
  expect(window.bytes).toBe(MIB);
  clock.advance(1000);
  expect(window.bytes).toBe(256 * KIB);
});

test("idle consumers, however many, leave a quick one its widest window", () => {
  const pool = new WindowPool(new ManualClock(), amplePools());
  for (let i = 0; i < 10_000; i++) windowAfter(0, pool);
  expect(windowAfter(60, pool).bytes).toBe(MIB);
});

test("consumers that were quick and then stall share one pool, until they end", () => {
  const clock = new ManualClock();
  const pool = new WindowPool(clock, amplePools());
  const windows = Array.from({ length: 1000 }, () => windowAfter(60, pool, { isStalled: true }));
  clock.advance(5000);
  expect(windows.reduce((sum, { bytes }) => sum + bytes, 0)).toBe(64 * MIB + 1000 * 32 * KIB);
  expect(windowAfter(60, pool).bytes).toBe(32 * KIB);
  for (const window of windows) window.close();
  expect(windowAfter(60, pool).bytes).toBe(MIB);
});
