import { isDeepStrictEqual } from "node:util";
import type { Settings } from "./schema.ts";

export function changedKeys(before: Settings, after: Settings): (keyof Settings)[] {
  const keys = Object.keys({ ...before, ...after }) as (keyof Settings)[];
  return keys.filter((key) => !isDeepStrictEqual(before[key], after[key]));
}
