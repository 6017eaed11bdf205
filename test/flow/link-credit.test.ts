import fc from "fast-check";
import { expect, test } from "vitest";
import {
  CONTENDED_CREDIT_BYTES,
  LinkCredit,
  MAX_CREDIT,
  MAX_CREDIT_BYTES,
  QUIET_CREDIT,
} from "../../src/flow/link-credit.ts";

/** Uses the credit up with messages of one size, and returns the next grant. */
function round(credit, messageBytes, demand) {
  while (credit.spend(1)) credit.observe(messageBytes);
  credit.renew(demand);
  return credit.available;
}

test("credit doubles while a link is busy, and falls back when it is quiet", () => {
  const credit = new LinkCredit();
  const grants = Array.from({ length: 9 }, () => round(credit, 100, "busy"));
  expect(grants).toEqual([4, 32, 64, 128, 256, 512, 1024, 2048, 2048]);
  expect(round(credit, 100, "quiet")).toBe(QUIET_CREDIT);
});

test("a grant stays within its bytes by the latest message, and is never taken back or so small that it stalls", () => {
  const step = fc.record({
    messageBytes: fc.oneof(fc.integer({ min: 1, max: 2000 }), fc.integer({ min: 1, max: 2 ** 24 })),
    demand: fc.constantFrom("quiet", "busy", "contended"),
  });
  fc.assert(
    fc.property(fc.array(step), (steps) => {
      const credit = new LinkCredit();
      credit.renew("quiet");
      for (const { messageBytes, demand } of steps) {
        while (!credit.isLow && credit.spend(1)) credit.observe(messageBytes);
        const left = credit.available;
        credit.renew(demand);
        const fitting = (demand === "contended" ? CONTENDED_CREDIT_BYTES : MAX_CREDIT_BYTES) / messageBytes;
        expect(credit.available).toBeGreaterThanOrEqual(left);
        expect(credit.available).toBeLessThanOrEqual(Math.max(left, 2, Math.min(fitting, MAX_CREDIT)));
        expect(credit.isLow).toBe(false);
      }
    }),
  );
});
