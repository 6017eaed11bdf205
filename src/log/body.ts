import type { Place } from "./place.ts";
import type { Segment } from "./segment.ts";

/**
 * Bulk bytes that the log keeps, such as a batch of messages: in the cache, on disk or both. Its holders read `bytes`,
 * and change nothing in it.
 */
export interface Body {
  readonly sizeBytes: number;
  /** Set while it is cached. The memory is reused after this turn, so copy from it and do not keep it. */
  bytes: Buffer | undefined;
  slab: Slab | undefined;
  /**
   * Where it lies on disk. Set once, when it is appended. It can be read there while the segment lasts, even without a
   * holder.
   */
  segment: Segment | undefined;
  offset: number;
  /** Several queues may hold one body. Each releases it once. */
  holderCount: number;
}

/** Bodies are copied into slabs, since a slice of a socket's buffer would keep all of that buffer alive. */
export interface Slab {
  readonly bytes: Buffer;
  readonly bodies: Body[];
  usedBytes: number;
  cachedCount: number;
}

/** A body with one holder, and no bytes yet. */
export function createBody(sizeBytes: number): Body {
  return { sizeBytes, bytes: undefined, slab: undefined, segment: undefined, offset: 0, holderCount: 1 };
}

/**
 * Whether the body is neither in the cache nor on disk. That happens to an entry whose messages a later entry removes:
 * the leader no longer sends such a body, and compaction may have deleted it before a restart.
 */
export function isAbsent({ bytes, segment }: Body): boolean {
  return !bytes && !segment;
}

export function placeOf({ segment, offset, sizeBytes }: Body): Place {
  return { segment: segment?.number ?? 0, offset, sizeBytes };
}

/** Cuts a list into runs, each of which ends with the item whose body brings it to `chunkBytes`. */
export function* chunksOf<T extends { readonly body: Body }>(items: readonly T[], chunkBytes: number): Generator<T[]> {
  for (let from = 0, to = 0; from < items.length; from = to) {
    for (let bytes = 0; bytes < chunkBytes && to < items.length; to++) bytes += (items[to] as T).body.sizeBytes;
    yield items.slice(from, to);
  }
}
