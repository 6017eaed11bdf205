import { inLargestUnit } from "../../admin/diagnosis/figures.ts";

/** A size as the settings accept it, such as 1.5GiB. It has no space, so that it stays one column of a table. */
export function formatBytes(bytes: number | undefined): string | null {
  if (bytes === undefined) return null;
  const { amount, unit } = inLargestUnit(bytes);
  return `${Number(amount.toFixed(1))}${unit}`;
}
