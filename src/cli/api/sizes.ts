const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"] as const;

/** In a form that the settings read back, without a space so that it stays one column. */
export function formatBytes(bytes: number | undefined): string | null {
  if (bytes === undefined) return null;
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return `${Number((bytes / 1024 ** power).toFixed(1))}${UNITS[power]}`;
}
