import { AmqpError } from "../amqp/errors.ts";
import type { QueueClient } from "../groups/queue-client.ts";
import type { Verdict } from "../queue/attachment.ts";
import type { IdSet } from "../queue/id-set.ts";

/** In place of a message id, for a delivery that its queue no longer knows of. */
export const REVOKED = 0;

/** Who a delivery was made to. */
export interface Holder {
  readonly queue: QueueClient;
  resolve(id: number, verdict: Verdict): void;
}

const MIN_TIDY_LENGTH = 256;

/** A channel's unacknowledged deliveries, by rising tag, in three arrays and with no object for each. */
export class Unacked {
  count = 0;
  readonly #tags: number[] = [];
  readonly #ids: number[] = [];
  /** Undefined once resolved. */
  readonly #holders: (Holder | undefined)[] = [];
  /** All before this are resolved. */
  #first = 0;

  add(tag: number, id: number, holder: Holder): void {
    this.#tags.push(tag);
    this.#ids.push(id);
    this.#holders.push(holder);
    this.count++;
  }

  /** Tag 0 with `multiple` stands for all. */
  resolve(tag: number, multiple: boolean, verdict: Verdict): void {
    const last = multiple && tag === 0 ? this.#tags.length - 1 : this.#indexOf(tag);
    for (let i = multiple ? this.#first : last; i <= last; i++) {
      const holder = this.#holders[i];
      if (!holder) continue;
      this.#holders[i] = undefined;
      this.count--;
      holder.resolve(this.#ids[i] as number, verdict);
    }
    while (this.#first < this.#holders.length && !this.#holders[this.#first]) this.#first++;
    if (this.#tags.length > MIN_TIDY_LENGTH && this.#tags.length > 4 * this.count) this.#tidy();
  }

  /** Leaves the tags for the client to resolve, to no effect. Answers whether any of the messages was here. */
  revoke(queue: QueueClient, ids: IdSet): boolean {
    let wasAnyHere = false;
    for (let i = this.#first; i < this.#ids.length; i++) {
      if (this.#holders[i]?.queue !== queue || !ids.has(this.#ids[i] as number)) continue;
      this.#ids[i] = REVOKED;
      wasAnyHere = true;
    }
    return wasAnyHere;
  }

  #indexOf(tag: number): number {
    let low = this.#first;
    let high = this.#tags[low] === tag ? low : this.#tags.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#tags[middle] as number) < tag) low = middle + 1;
      else high = middle;
    }
    if (this.#tags[low] === tag && this.#holders[low]) return low;
    throw new AmqpError("PRECONDITION_FAILED", `unknown delivery tag ${tag}`);
  }

  #tidy(): void {
    let kept = 0;
    for (let i = this.#first; i < this.#tags.length; i++) {
      if (!this.#holders[i]) continue;
      this.#tags[kept] = this.#tags[i] as number;
      this.#ids[kept] = this.#ids[i] as number;
      this.#holders[kept++] = this.#holders[i];
    }
    this.#tags.length = kept;
    this.#ids.length = kept;
    this.#holders.length = kept;
    this.#first = 0;
  }
}
