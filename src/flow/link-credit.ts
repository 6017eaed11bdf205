import { TURN_BYTES } from "./share.ts";

/** What a link gets while the size of its messages is not known. They may be large, and their queue stuck. */
export const FIRST_CREDIT = 4;
/** What it gets then, for as long as it sends little. */
export const QUIET_CREDIT = 32;
export const MAX_CREDIT = 2048;
/** With two, the next message can be on its way while the broker grants more. */
const MIN_CREDIT = 2;
/** Enough to keep a fast link busy while a grant travels. */
export const MAX_CREDIT_BYTES: number = 1024 * 1024;
/** When publishers compete for the budget, a link can use only one turn in each round, and have the next one ready. */
export const CONTENDED_CREDIT_BYTES: number = 2 * TURN_BYTES;
/** The typical size follows a larger message at once, and falls by this part of the difference with each smaller one. */
const SIZE_DECAY = 1 / 16;

/** How the node and the link's connection are doing when the link is to get more credit. */
export type Demand = "quiet" | "busy" | "contended";

/**
 * The credit of one link on which a client publishes. A grant cannot be taken back, and it counts messages where the
 * node's bounds count bytes. So it begins small, doubles only while it is being used quickly, and is kept within a size
 * in bytes by the messages that the link has lately sent.
 */
export class LinkCredit {
  /** Never negative. */
  available = 0;
  #grantCount = 0;
  /** 0 until the first message. */
  #typicalBytes = 0;

  /** Whether half of the last grant is used, so that the next is due. */
  get isLow(): boolean {
    return 2 * this.available <= this.#grantCount;
  }

  /** Returns false if there is not that much. */
  spend(count: number): boolean {
    if (count > this.available) return false;
    this.available -= count;
    return true;
  }

  observe(messageBytes: number): void {
    this.#typicalBytes = Math.max(messageBytes, this.#typicalBytes - SIZE_DECAY * (this.#typicalBytes - messageBytes));
  }

  renew(demand: Demand): void {
    const least = this.#typicalBytes === 0 ? FIRST_CREDIT : QUIET_CREDIT;
    const wanted = demand === "quiet" ? least : Math.max(least, 2 * this.#grantCount);
    const fitting = (demand === "contended" ? CONTENDED_CREDIT_BYTES : MAX_CREDIT_BYTES) / this.#typicalBytes;
    this.#grantCount = Math.max(MIN_CREDIT, Math.min(wanted, Math.floor(fitting), MAX_CREDIT));
    this.available = Math.max(this.available, this.#grantCount);
  }
}
