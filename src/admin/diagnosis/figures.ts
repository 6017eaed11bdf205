// Figures in words, the same in a finding, a terminal and the console. It imports nothing.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

export function whole(amount: number): string {
  return (Math.round(amount) || 0).toLocaleString("en-US");
}

export function counted(count: number, noun: string): string {
  return `${whole(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
}

export function size(bytes: number): string {
  const { amount, unit } = inLargestUnit(bytes);
  return `${brief(amount)} ${unit}`;
}

export function inLargestUnit(bytes: number): { amount: number; unit: string } {
  const power = Math.min(Math.floor(Math.log2(Math.max(1, bytes)) / 10), BYTE_UNITS.length - 1);
  return { amount: bytes / 1024 ** power, unit: BYTE_UNITS[power] as string };
}

export function duration(ms: number): string {
  if (ms < 1000) return `${brief(ms)} ms`;
  return ms < 120_000 ? `${brief(ms / 1000)} s` : `${brief(ms / 60_000)} min`;
}

/** A rate with no more digits than mean anything: a trickle keeps two decimals, and a flood none. */
export function briefRate(rate: number): number {
  return (Math.abs(rate) < 10 ? Math.round(100 * rate) / 100 : Math.round(rate)) || 0;
}

function brief(amount: number): string {
  return amount < 10 ? String(Number(amount.toFixed(1))) : whole(amount);
}
