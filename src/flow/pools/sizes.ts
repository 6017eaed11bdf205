const MIB = 1024 * 1024;
/** A lower watermark is a way to block publishers, and says nothing of the memory that there is. */
const MIN_WATERMARK_BYTES = 64 * MIB;

/**
 * Each pool's share of the memory watermark, and the size beyond which more would be of no use. The shares add up to
 * less than 1.
 */
const POOLS = {
  /** Message bodies. `storage.cache_size` bounds it too. */
  cache: [0.12, Number.POSITIVE_INFINITY],
  /** Bodies that are being read from the log. */
  diskReads: [0.1, 128 * MIB],
  /** Publishes on their way to queues that do not answer. `flow.budget` bounds this, `arriving…` and `uploads` too. */
  stuck: [0.04, Number.POSITIVE_INFINITY],
  /** Large messages that have begun to arrive. */
  arrivingMedium: [0.02, Number.POSITIVE_INFINITY],
  arrivingHuge: [0.04, Number.POSITIVE_INFINITY],
  /** What has been read from sockets and not yet handled. */
  readBuffers: [0.2, Number.POSITIVE_INFINITY],
  /** Large bodies of HTTP requests. */
  uploads: [0.01, Number.POSITIVE_INFINITY],
  /** Open transactions, and unfinished messages beyond the first of each connection. */
  staged: [0.16, 1024 * MIB],
  /** What waits behind a channel's slow method. */
  mailboxes: [0.01, 64 * MIB],
  /** Small frames that sockets have not yet taken. */
  outboxes: [0.03, 256 * MIB],
  /** Deliveries that are too large for `outboxes`. */
  leavingMedium: [0.03, 256 * MIB],
  leavingHuge: [0.07, 1024 * MIB],
  /** Returns, replies and confirms for a client whose outbox is full. */
  unread: [0.03, 256 * MIB],
  /** The records of unacknowledged deliveries. */
  unacked: [0.02, 32 * MIB],
  /** How far leaders on other nodes may run ahead of this node's consumers. */
  windows: [0.03, 64 * MIB],
  /** Deliveries from other nodes that are too large for their consumer's window. */
  inboxMedium: [0.01, 64 * MIB],
  inboxHuge: [0.03, 256 * MIB],
} as const satisfies Record<string, readonly [share: number, maxBytes: number]>;

export type PoolName = keyof typeof POOLS;
/** In bytes. */
export type PoolSizes = Readonly<Record<PoolName, number>>;

/** The sizes of all the pools from which a node takes memory that waits. */
export function poolSizes(watermarkBytes: number): PoolSizes {
  const totalBytes = Math.max(MIN_WATERMARK_BYTES, watermarkBytes);
  const sizes = Object.entries(POOLS).map(([name, [share, maxBytes]]) => [
    name,
    Math.min(Math.floor(share * totalBytes), maxBytes),
  ]);
  return Object.fromEntries(sizes) as PoolSizes;
}
