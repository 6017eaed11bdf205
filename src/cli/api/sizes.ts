import { inLargestUnit } from "../../admin/diagnosis/figures.ts";

/** In a form that the settings read back, without a space so that it stays one column. */
export function formatBytes(bytes: number | undefined): string | null {
  if (bytes === undefined) return null;
  const { amount, unit } = inLargestUnit(bytes);
  return `${Number(amount.toFixed(1))}${unit}`;
}
