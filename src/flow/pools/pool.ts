import { broken } from "../../platform/assert.ts";
import type { PoolName } from "./sizes.ts";

/**
 * Counts one kind of buffered memory. It refuses nothing itself: users look at `isFull` first, so the last one to take
 * may go beyond the limit.
 */
export class Pool {
  readonly name: PoolName;
  readonly limitBytes: number;
  /** Never negative, and 0 when the node is at rest. */
  usedBytes = 0;

  constructor(name: PoolName, limitBytes: number) {
    this.name = name;
    this.limitBytes = limitBytes;
  }

  get isFull(): boolean {
    return this.usedBytes >= this.limitBytes;
  }

  /** A negative amount gives back. */
  add(bytes: number): void {
    this.usedBytes += bytes;
    if (this.usedBytes < 0) broken("a pool gets back no more than it gave", { ...this, bytes });
  }
}

/** A pool that knows how much each owner has. */
export class OwnedPool extends Pool {
  protected readonly owners = new Map<object, number>();

  bytesOf(owner: object): number {
    return this.owners.get(owner) ?? 0;
  }

  protected addTo(owner: object, bytes: number): void {
    const ownBytes = this.bytesOf(owner) + bytes;
    if (ownBytes < 0) broken("an owner gives back no more than it took", { pool: this.name, ownBytes, bytes });
    if (ownBytes === 0) this.owners.delete(owner);
    else this.owners.set(owner, ownBytes);
    this.add(bytes);
  }
}
