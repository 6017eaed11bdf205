import fc from "fast-check";
import { expect, test } from "vitest";
import { Credit } from "../../src/flow/credit.ts";

function spendAll(credit) {
  let count = 0;
  for (; !credit.isSpent; count++) credit.spend(1);
  return count;
}

test("a sender gets its initial credit, and then whole shares when the receiver grants them", () => {
  const credit = new Credit({ initial: 400, moreAfter: 200 });
  expect(spendAll(credit)).toBe(400);
  credit.handled(199);
  credit.grant();
  expect(spendAll(credit)).toBe(0);
  credit.handled(201);
  expect(spendAll(credit)).toBe(0);
  credit.grant();
  expect(spendAll(credit)).toBe(400);
});

test("a batch may overdraw, and the debt is paid first", () => {
  const credit = new Credit({ initial: 4, moreAfter: 2 });
  credit.spend(7);
  credit.handled(2);
  credit.grant();
  expect(credit.isSpent).toBe(true);
  credit.handled(5);
  credit.grant();
  expect(spendAll(credit)).toBe(3);
});

test("no more than the initial credit is ever under way, and none of it leaks", () => {
  const terms = fc.tuple(fc.integer({ min: 1, max: 20 }), fc.nat(20));
  const steps = fc.array(fc.tuple(fc.constantFrom("send", "handle", "grant"), fc.nat(30)), { size: "medium" });
  fc.assert(
    fc.property(terms, steps, ([moreAfter, extra], script) => {
      const initial = moreAfter + extra;
      const credit = new Credit({ initial, moreAfter });
      let [sent, handled] = [0, 0];
      for (const [step, count] of script) {
        if (step === "grant") credit.grant();
        for (let left = count; step === "send" && left > 0 && !credit.isSpent; left--, sent++) credit.spend(1);
        const taken = step === "handle" ? Math.min(count, sent - handled) : 0;
        credit.handled(taken);
        handled += taken;
        expect(sent - handled).toBeLessThanOrEqual(initial);
      }
      credit.handled(sent - handled);
      credit.grant();
      expect(spendAll(credit)).toBe(initial - (sent % moreAfter));
    }),
  );
});
