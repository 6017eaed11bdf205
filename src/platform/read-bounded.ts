import { closeSync, openSync, readSync } from "node:fs";

/** Counts what it reads, since a pipe has no size to ask for. */
export function readBounded(path: string, maxBytes: number): Buffer {
  const bytes = Buffer.allocUnsafe(maxBytes + 1);
  const descriptor = openSync(path, "r");
  try {
    let filledBytes = 0;
    while (filledBytes <= maxBytes) {
      const readBytes = readSync(descriptor, bytes.subarray(filledBytes));
      if (readBytes === 0) return bytes.subarray(0, filledBytes);
      filledBytes += readBytes;
    }
    throw new RangeError(`it is larger than ${maxBytes / 2 ** 20} MiB`);
  } finally {
    closeSync(descriptor);
  }
}
