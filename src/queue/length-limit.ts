import { IdRanges, NO_IDS } from "../primitives/ids/id-ranges.ts";
import { type BatchShape, valueAt } from "./state/batch.ts";

/** Bounds the ready messages of a queue. Those that consumers hold do not count. */
export interface LengthLimit {
  readonly maxMessages: number;
  readonly maxBytes: number;
  readonly overflow: "drop-head" | "reject-publish" | "reject-publish-dlx";
}

export interface Length {
  readonly count: number;
  readonly bodyBytes: number;
}

export const NO_LENGTH: Length = { count: 0, bodyBytes: 0 };

/** What is left of a limit beside the messages that wait for a time, which count towards it too. */
export function limitBeside(delayed: Length, limit: LengthLimit): LengthLimit {
  if (delayed.count === 0) return limit;
  return {
    maxMessages: Math.max(0, limit.maxMessages - delayed.count),
    maxBytes: Math.max(0, limit.maxBytes - delayed.bodyBytes),
    overflow: limit.overflow,
  };
}

export function exceeds({ count, bodyBytes }: Length, limit: LengthLimit): boolean {
  return count > limit.maxMessages || bodyBytes > limit.maxBytes;
}

/** Whether a message of this size would not fit even into the empty queue. */
export function isTooLarge(bodyBytes: number, limit: LengthLimit): boolean {
  return bodyBytes > limit.maxBytes;
}

/**
 * For messages that are offered again when they are rejected: rejects also the smaller ones that would overtake them.
 * Nothing waits behind a message that never fits.
 */
export function withOvertakers(rejected: IdRanges, { count, sizes }: BatchShape, limit: LengthLimit): IdRanges {
  const all = new IdRanges();
  let isEnded = false;
  rejected.forEachId((offset) => {
    if (isEnded) return;
    isEnded = !isTooLarge(valueAt(sizes, offset), limit);
    all.addRange(offset, isEnded ? count : offset + 1);
  });
  return all;
}

/** The offsets of the messages that find no room, when consumers can take `consumerRoom` messages at once. */
export function overflowOf(batch: BatchShape, ahead: Length, consumerRoom: number, limit: LengthLimit): IdRanges {
  const rejected = new IdRanges();
  let passing = consumerRoom - ahead.count;
  const length = { count: Math.max(0, -passing), bodyBytes: 0 };
  if (length.count > 0) length.bodyBytes = (ahead.bodyBytes * length.count) / ahead.count;
  for (let offset = 0; offset < batch.count; offset++) {
    const sizeBytes = valueAt(batch.sizes, offset);
    if (exceeds({ count: length.count + 1, bodyBytes: length.bodyBytes + sizeBytes }, limit)) {
      rejected.add(offset);
    } else if (passing-- <= 0) {
      length.count++;
      length.bodyBytes += sizeBytes;
    }
  }
  return rejected.isEmpty ? NO_IDS : rejected;
}
