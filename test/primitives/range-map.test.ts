import fc from "fast-check";
import { expect, test } from "vitest";
import { Decoder, Encoder } from "../../src/primitives/encoding.ts";
import { IdSet } from "../../src/primitives/ids/id-set.ts";
import { RangeMap } from "../../src/primitives/ids/range-map.ts";

const IDS = 4000;
const change = fc.record({
  from: fc.nat(IDS - 1),
  length: fc.oneof({ weight: 9, arbitrary: fc.nat(3) }, { weight: 1, arbitrary: fc.nat(IDS) }),
  value: fc.integer({ min: -1, max: 2 }),
  isIncrease: fc.boolean(),
});

function encoded(map) {
  const out = new Encoder();
  map.encode(out);
  return out.finish();
}

function valuesOf(map) {
  const values = Array(IDS).fill(0);
  map.forEachRun(0, IDS, (from, to, value) => values.fill(value, from, to));
  return values;
}

test("it agrees with an array, also when its runs fill many blocks", () => {
  fc.assert(
    fc.property(fc.boolean(), fc.array(change, { maxLength: 60 }), (isFragmented, changes) => {
      const [map, model] = [new RangeMap(), Array.from({ length: IDS }, (_, id) => (isFragmented ? id % 3 : 0))];
      for (const [id, value] of model.entries()) map.set(id, id + 1, value);
      for (const { from, length, value, isIncrease } of changes) {
        const to = Math.min(IDS, from + length);
        if (isIncrease) map.increase(from, to, value);
        else map.set(from, to, Math.max(0, value));
        for (let id = from; id < to; id++) model[id] = Math.max(0, value + (isIncrease ? model[id] : 0));
        const next = model.findIndex((held, id) => held > 0 && id >= from);
        expect([map.get(from), map.lowestFrom(from) ?? -1]).toEqual([model[from], next]);
      }
      const rebuilt = new RangeMap().decode(new Decoder(encoded(map)));
      expect(valuesOf(map).join()).toBe(model.join());
      expect(valuesOf(rebuilt).join()).toBe(model.join());
      expect(encoded(rebuilt).equals(encoded(map))).toBe(true);
      expect(map.size).toBe(model.filter(Boolean).length);
    }),
  );
});

test("more ids than a Map can have are one run", () => {
  const ids = new IdSet();
  ids.addRange(1, 2 ** 30);
  ids.add(2 ** 30);
  expect([ids.size, ids.runCount, ids.takeAll().toJSON()]).toEqual([2 ** 30, 1, [1, 2 ** 30 + 1]]);
});
