/** What is left to write of `parts` after the kernel has taken `count` bytes. */
export function withoutFirstBytes(parts: readonly Buffer[], count: number): Buffer[] {
  const rest: Buffer[] = [];
  let takenBytes = count;
  for (const part of parts) {
    if (takenBytes < part.length) rest.push(part.subarray(takenBytes));
    takenBytes = Math.max(0, takenBytes - part.length);
  }
  return rest;
}
