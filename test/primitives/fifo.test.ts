import fc from "fast-check";
import { expect, test } from "vitest";
import { Fifo } from "../../src/primitives/fifo.ts";

test("a fifo behaves like an array, also in runs long enough to be trimmed", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(200), fc.nat(200))), (runs) => {
      const [fifo, model] = [new Fifo(), []];
      let next = 0;
      for (const [pushes, shifts] of runs) {
        for (let left = pushes; left > 0; left--, next++) for (const list of [fifo, model]) list.push(next);
        const shifted = (list) => Array.from({ length: shifts }, () => list.shift());
        expect(shifted(fifo)).toEqual(shifted(model));
        expect([fifo.length, fifo.first, [...fifo]]).toEqual([model.length, model[0], model]);
      }
    }),
  );
});
