import type { ChunkPool } from "../platform/chunk-pool.ts";
import { SHARED_ABOVE_BYTES } from "../platform/chunk-pool.ts";
import { Coalescer } from "../primitives/coalescer.ts";
import type { Body, Slab } from "./body.ts";

const SLAB_BYTES = 1024 * 1024;
/** A larger body has a slab of its own. */
export const MAX_SHARING_BYTES = SHARED_ABOVE_BYTES;

/** The one cache of message bodies. When it is full, the oldest slab goes. */
export class Cache {
  readonly #limitBytes: number;
  readonly #spill: (body: Body) => void;
  readonly #slabs = new Set<Slab>();
  readonly #chunks: ChunkPool;
  /** Reused only after the turn, since whoever is copying from a body may cause its eviction. */
  readonly #emptied: Buffer[] = [];
  readonly #giveBackSoon: Coalescer = Coalescer.untilTurnEnds(() => {
    for (let chunk = this.#emptied.pop(); chunk; chunk = this.#emptied.pop()) this.#chunks.giveBack(chunk);
  });
  #open: Slab | undefined;
  #sizeBytes = 0;

  /** `spill` is called for a body that must leave the cache and is nowhere else. */
  constructor(limitBytes: number, chunks: ChunkPool, spill: (body: Body) => void) {
    this.#limitBytes = limitBytes;
    this.#chunks = chunks;
    this.#spill = spill;
  }

  get sizeBytes(): number {
    return this.#sizeBytes;
  }

  /** Always succeeds, so that a body larger than the whole cache can still be delivered. */
  put(body: Body, bytes: Buffer): void {
    const shared = this.#chunks.share(bytes);
    if (shared) {
      this.adopt(body, bytes, shared);
      return;
    }
    const slab = this.#slabFor(bytes.length);
    slab.bytes.set(bytes, slab.usedBytes);
    this.#fill(slab, body, slab.bytes.subarray(slab.usedBytes, slab.usedBytes + bytes.length));
  }

  /** Like `put`, without the copy: `bytes` lie in a chunk of the pool, which becomes their slab. */
  adopt(body: Body, bytes: Buffer, chunk: Buffer): void {
    this.#fill(this.#addSlab(chunk), body, bytes);
  }

  remove(body: Body): void {
    const { slab } = body;
    if (!slab) return;
    body.bytes = undefined;
    body.slab = undefined;
    if (--slab.cachedCount > 0) return;
    if (slab === this.#open) this.#open = undefined;
    this.#slabs.delete(slab);
    this.#sizeBytes -= slab.bytes.length;
    this.#emptied.push(slab.bytes);
    this.#giveBackSoon.request();
  }

  clear(): void {
    for (const slab of this.#slabs) this.#evict(slab);
    this.#emptied.length = 0;
    this.#chunks.clear();
  }

  #fill(slab: Slab, body: Body, bytes: Buffer): void {
    body.bytes = bytes;
    body.slab = slab;
    slab.usedBytes += bytes.length;
    slab.bodies.push(body);
    slab.cachedCount++;
  }

  #slabFor(length: number): Slab {
    if (length > MAX_SHARING_BYTES) return this.#addSlab(this.#chunks.take(length));
    if (this.#open && this.#open.usedBytes + length <= SLAB_BYTES) return this.#open;
    this.#open = this.#addSlab(this.#chunks.take(SLAB_BYTES));
    return this.#open;
  }

  #addSlab(bytes: Buffer): Slab {
    for (const oldest of this.#slabs) {
      if (this.#sizeBytes + bytes.length <= this.#limitBytes) break;
      this.#evict(oldest);
    }
    const slab: Slab = { bytes, bodies: [], usedBytes: 0, cachedCount: 0 };
    this.#slabs.add(slab);
    this.#sizeBytes += bytes.length;
    return slab;
  }

  #evict(slab: Slab): void {
    for (const body of slab.bodies) {
      if (body.slab !== slab) continue;
      if (!body.segment) this.#spill(body);
      this.remove(body);
    }
  }
}
