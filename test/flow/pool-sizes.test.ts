import { expect, test } from "vitest";
import { poolSizes } from "../../src/flow/pools/sizes.ts";
import { sum } from "../../src/primitives/sum.ts";

const MiB = 1024 * 1024;

test.each([64, 153, 307, 5000, 100_000])("under a watermark of %i MiB the pools together stay below it", (mib) => {
  expect(sum(Object.values(poolSizes(mib * MiB)), (bytes) => bytes)).toBeLessThan(mib * MiB);
});

test("a watermark of 0, which blocks publishers, leaves consumers their pools", () => {
  expect(poolSizes(0)).toEqual(poolSizes(64 * MiB));
});
