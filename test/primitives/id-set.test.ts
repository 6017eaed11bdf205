import fc from "fast-check";
import { expect, test } from "vitest";
import { IdRanges } from "../../src/primitives/ids/id-ranges.ts";
import { IdSet } from "../../src/primitives/ids/id-set.ts";

const runs = fc.array(fc.tuple(fc.nat(300), fc.integer({ min: 1, max: 100 })), { maxLength: 5 });

function idsOf(ranges) {
  const ids = [];
  ranges.forEachId((id) => ids.push(id));
  return ids;
}

test("taking ids out of a set agrees with a plain Set, at any priority", () => {
  fc.assert(
    fc.property(fc.constantFrom(0, 2 ** 44), runs, runs, (base, added, asked) => {
      const rangesOf = (list) => new IdRanges(list.flatMap(([from, count]) => [base + from, base + from + count]));
      const set = IdSet.of(rangesOf(added));
      const model = new Set(idsOf(rangesOf(added)));
      expect(idsOf(set.take(rangesOf(asked)))).toEqual(idsOf(rangesOf(asked)).filter((id) => model.delete(id)));
      expect(set.size).toBe(model.size);
      expect(new Set(idsOf(set.toRanges()))).toEqual(model);
    }),
  );
});
