import type { Body } from "./body.ts";

const SLAB_BYTES = 1024 * 1024;
const MAX_SPARE_SLABS = 4;
/** A larger body has a slab of its own. */
const MAX_SHARING_BYTES = SLAB_BYTES / 4;

/** Bodies are copied into slabs, since a slice of a socket's buffer would keep all of that buffer alive. */
export interface Slab {
  readonly bytes: Buffer;
  readonly bodies: Body[];
  usedBytes: number;
  cachedCount: number;
}

/** The one cache of message bodies. When it is full, the oldest slab goes. */
export class Cache {
  readonly #limitBytes: number;
  readonly #spill: (body: Body) => void;
  readonly #slabs = new Set<Slab>();
  readonly #spare: Buffer[] = [];
  #open: Slab | undefined;
  #sizeBytes = 0;

  /** `spill` is called for a body that must leave the cache and is nowhere else. */
  constructor(limitBytes: number, spill: (body: Body) => void) {
    this.#limitBytes = limitBytes;
    this.#spill = spill;
  }

  get sizeBytes(): number {
    return this.#sizeBytes;
  }

  /** Always succeeds, so that a body larger than the whole cache can still be delivered. */
  put(body: Body, bytes: Buffer): void {
    const slab = this.#slabFor(bytes.length);
    slab.bytes.set(bytes, slab.usedBytes);
    this.#fill(slab, body);
  }

  /** Like `put`, for bytes that nobody else uses. If they are most of their buffer, that becomes their slab. */
  adopt(body: Body, bytes: Buffer): void {
    const fillsItsBuffer = bytes.length > SLAB_BYTES && bytes.buffer.byteLength - bytes.length < MAX_SHARING_BYTES;
    if (fillsItsBuffer) this.#fill(this.#addSlab(bytes.length, bytes), body);
    else this.put(body, bytes);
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
    if (slab.bytes.length === SLAB_BYTES && this.#spare.length < MAX_SPARE_SLABS) this.#spare.push(slab.bytes);
  }

  clear(): void {
    for (const slab of this.#slabs) this.#evict(slab);
    this.#spare.length = 0;
  }

  #fill(slab: Slab, body: Body): void {
    body.bytes = slab.bytes.subarray(slab.usedBytes, slab.usedBytes + body.sizeBytes);
    body.slab = slab;
    slab.usedBytes += body.sizeBytes;
    slab.bodies.push(body);
    slab.cachedCount++;
  }

  #slabFor(length: number): Slab {
    if (length > MAX_SHARING_BYTES) return this.#addSlab(length);
    if (!this.#open || this.#open.usedBytes + length > SLAB_BYTES) this.#open = this.#addSlab(SLAB_BYTES);
    return this.#open;
  }

  #addSlab(length: number, memory?: Buffer): Slab {
    for (const oldest of this.#slabs) {
      if (this.#sizeBytes + length <= this.#limitBytes) break;
      this.#evict(oldest);
    }
    const bytes = memory ?? ((length === SLAB_BYTES && this.#spare.pop()) || Buffer.allocUnsafeSlow(length));
    const slab: Slab = { bytes, bodies: [], usedBytes: 0, cachedCount: 0 };
    this.#slabs.add(slab);
    this.#sizeBytes += length;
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
