import type { Slab } from "./cache.ts";
import type { Segment } from "./segment.ts";

/**
 * Bulk bytes that the log keeps for a group, such as a batch of messages: in the cache, on disk or both.
 * Its holder keeps this handle, reads `bytes`, and changes nothing in it.
 */
export interface Body {
  /** Stays the same when the body moves, so a snapshot can name it. */
  readonly id: number;
  readonly sizeBytes: number;
  /** Set while it is cached. The memory is reused, so copy from it and do not keep it. */
  bytes: Buffer | undefined;
  slab: Slab | undefined;
  segment: Segment | undefined;
  offset: number;
  isLive: boolean;
}

/** Stands for a body that its group let go of before this node got it. A later entry lets go of this one too. */
export function absentBody(sizeBytes: number): Body {
  return createBody(0, sizeBytes);
}

export function isAbsent({ isLive, bytes, segment }: Body): boolean {
  return !isLive || (!bytes && !segment);
}

export function createBody(id: number, sizeBytes: number): Body {
  return { id, sizeBytes, bytes: undefined, slab: undefined, segment: undefined, offset: 0, isLive: false };
}

/** Cuts bodies into runs, each of which ends with the body that brings it to `chunkBytes`. */
export function* chunksOf(bodies: readonly Body[], chunkBytes: number): Generator<Body[]> {
  for (let from = 0, to = 0; from < bodies.length; from = to) {
    for (let bytes = 0; bytes < chunkBytes && to < bodies.length; to++) bytes += (bodies[to] as Body).sizeBytes;
    yield bodies.slice(from, to);
  }
}
