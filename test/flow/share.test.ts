import { expect, test } from "vitest";
import { Share, TURN_BYTES } from "../../src/flow/share.ts";
import { ManualClock } from "./manual-clock.ts";

function sendInOneTurn(share, bytes, isBudgeted = false) {
  share.beginTurn(isBudgeted);
  share.add(bytes);
  share.endTurn();
}

test("a connection is light below 16 KiB", () => {
  const share = new Share(new ManualClock());
  sendInOneTurn(share, 16 * 1024 - 1);
  expect(share.isLight).toBe(true);
  sendInOneTurn(share, 1);
  expect(share.isLight).toBe(false);
});

test.each([1, 333, 999])("what it has sent halves every half second, when it is asked every %i ms", (periodMs) => {
  const clock = new ManualClock();
  const share = new Share(clock);
  sendInOneTurn(share, 64 * 1024);
  for (; clock.timeMs < 1000; clock.timeMs += periodMs) expect(share.isLight).toBe(false);
  clock.timeMs = Math.max(clock.timeMs, 1001);
  expect(share.isLight).toBe(true);
});

test.each([
  ["a budgeted turn is good for 64 KiB", true, TURN_BYTES],
  ["any other is good for what keeps the connection light", false, 6 * 1024],
])("%s", (_, isBudgeted, assuredBytes) => {
  const share = new Share(new ManualClock());
  sendInOneTurn(share, 10 * 1024);
  expect(share.isAssured).toBe(false);
  share.beginTurn(isBudgeted);
  share.add(assuredBytes - 1);
  expect(share.isAssured).toBe(true);
  share.add(1);
  expect(share.isAssured).toBe(false);
});

test("what goes beyond its turns is debt, which a rest forgives", () => {
  const clock = new ManualClock();
  const share = new Share(clock);
  sendInOneTurn(share, TURN_BYTES + 5, true);
  sendInOneTurn(share, 7);
  expect(share.debtBytes).toBe(12);
  clock.timeMs += 5000;
  sendInOneTurn(share, TURN_BYTES, true);
  expect(share.debtBytes).toBe(0);
});
