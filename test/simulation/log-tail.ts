import { SEGMENT_HEADER_BYTES } from "../../src/log/format.ts";
import { scanSegment } from "../../src/log/recovery/scan.ts";
import { segmentNumberOf } from "../../src/log/segment.ts";

/** The newest segment of a node that is down, unless it has no more than a header. */
function newestSegment(disk, directory) {
  const path = disk.files(directory).findLast((file) => file.endsWith(".log"));
  const bytes = path && disk.contents(path);
  if (!bytes || bytes.length <= SEGMENT_HEADER_BYTES) return undefined;
  return { path, ...scanSegment(path, segmentNumberOf(path.slice(directory.length + 1)), bytes) };
}

/** Leaves of a torn write that could pass for damage only its first byte. */
export function shortenTear(disk, directory) {
  const segment = newestSegment(disk, directory);
  if (segment?.endsInDamage) disk.truncate(segment.path, segment.intactBytes + 1);
}

/** Flips a bit in the last whole flush, after which no write has reached the disk. Returns whether there was one. */
export function flipLastFlush(disk, directory, random) {
  const { path, lastFlushAt, intactBytes } = newestSegment(disk, directory) ?? {};
  if (lastFlushAt === intactBytes) return false;
  disk.truncate(path, intactBytes);
  disk.flipBit(path, lastFlushAt + random.below(intactBytes - lastFlushAt), random.below(8));
  return true;
}
