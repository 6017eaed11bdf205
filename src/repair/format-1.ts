// A migrated log begins with segments of format 1. They have the same framing, but other heads and checkpoints.
import { decodeManifest, encodeManifest } from "../log/format.ts";
import { indexedRecords } from "../log/segment-index.ts";
import { OperatorError } from "../platform/operator-error.ts";

/** The field of a record's header that has the body's id in format 1. In format 2 it is only ever 0 or 1. */
const [BODY_ID_AT, BODY_ID_BYTES] = [15, 6];

export function notMigrated(path: string): OperatorError {
  return new OperatorError(
    `${path} is still in the format of Weir 0.1.0: start the node once to migrate it, ` +
      "or if it is damaged, run weir repair of version 0.1.0 on it first",
  );
}

/**
 * Guesses the format of a segment whose header is lost, from its manifest or else from its records. In the second case
 * `index` must have been rebuilt from `bytes`.
 */
export function looksLikeFormat1(manifest: Buffer | undefined, index: Buffer, bytes: Buffer): boolean {
  if (manifest) return !isOfFormat2(manifest);
  for (const { offset } of indexedRecords(index)) {
    if (bytes.readUIntLE(offset + BODY_ID_AT, BODY_ID_BYTES) > 1) return true;
  }
  return false;
}

/**
 * A manifest of format 1 has an even number of integers and one of format 2 an odd number, so only the latter survives
 * this.
 */
function isOfFormat2(manifest: Buffer): boolean {
  try {
    return encodeManifest(decodeManifest(manifest)).equals(manifest);
  } catch (error) {
    if (error instanceof RangeError) return false;
    throw error;
  }
}
