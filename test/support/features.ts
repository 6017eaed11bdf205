import { afterAll, beforeAll } from "vitest";
import { FEATURES } from "../../src/catalog/features/table.ts";

/** Replaces the table of features for the tests of one file. */
export function useFeatures(features) {
  const real = [...FEATURES];
  const fill = (rows) => void FEATURES.splice(0, FEATURES.length, ...rows);
  beforeAll(() => fill(features));
  afterAll(() => fill(real));
}
