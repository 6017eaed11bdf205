import fc from "fast-check";
import { expect, test } from "vitest";
import { DueHeap } from "../../src/queue/delays/due-heap.ts";

test("the heap lists the entries that are due by a time, up to a limit", () => {
  const time = fc.nat(50);
  fc.assert(
    fc.property(fc.array(time), time, fc.nat(12), (times, untilMs, limit) => {
      const heap = new DueHeap();
      for (const [key, dueAtMs] of times.entries()) heap.advance(key, dueAtMs);
      const due = [...times.keys()].filter((key) => times[key] <= untilMs);
      const found = heap.entriesUntil(untilMs, limit).map(({ key }) => key);
      expect(new Set(found).size).toBe(Math.min(limit, due.length));
      expect(due).toEqual(expect.arrayContaining(found));
    }),
  );
});
