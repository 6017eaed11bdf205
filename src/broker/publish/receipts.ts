import type { BatchPart } from "../../groups/client/batch-builder.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import type { IdRanges } from "../../primitives/ids/id-ranges.ts";

/** Follows each message of a channel until all its queues have answered, as publisher confirms do. */
export interface Receipts {
  /** Returns a tag for a message that goes to this many queues, or 0 if it needs none. */
  expect(queueCount: number): number;
  /** A part of a batch has begun, with the message that has `tag`. */
  opened(part: BatchPart, tag: number): void;
  /** The queue has the part, but for the messages at `rejectedOffsets`. */
  answered(part: BatchPart, rejectedOffsets: IdRanges, queue: QueueClient): void;
}
