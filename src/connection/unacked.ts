import { AmqpError } from "../amqp/errors.ts";
import type { QueueClient } from "../groups/queue-client.ts";
import type { Verdict } from "../queue/attachment.ts";
import type { IdSet } from "../queue/id-set.ts";

/** In place of a message id, for a delivery that its queue no longer knows of. */
export const REVOKED = 0;

/** Who a delivery was made to. */
export interface Holder {
  readonly queue: QueueClient;
  /** Beats the queue's and the node's. */
  readonly timeoutMs?: number | undefined;
  resolve(id: number, verdict: Verdict): void;
}

const MIN_TIDY_LENGTH = 256;
const AGE_STEP_MS = 1000;

/** A channel's unacknowledged deliveries, by rising tag, in parallel arrays and with no object for each. */
export class Unacked {
  count = 0;
  readonly #tags: number[] = [];
  readonly #ids: number[] = [];
  /** Undefined once resolved. */
  readonly #holders: (Holder | undefined)[] = [];
  /** When each was delivered, by `#ageSteps`. */
  readonly #steps: number[] = [];
  #ageSteps = 0;
  #sinceStepMs = 0;
  /** All before this are resolved. */
  #first = 0;

  add(tag: number, id: number, holder: Holder): void {
    this.#tags.push(tag);
    this.#ids.push(id);
    this.#holders.push(holder);
    this.#steps.push(this.#ageSteps);
    this.count++;
  }

  /** Tag 0 with `multiple` stands for all. */
  resolve(tag: number, multiple: boolean, verdict: Verdict): void {
    const last = this.#lastOf(tag, multiple);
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

  has(tag: number): boolean {
    const index = this.#indexFrom(tag);
    return this.#tags[index] === tag && this.#holders[index] !== undefined;
  }

  /** Those above `floor` that `resolve` would resolve. */
  tags(tag: number, multiple: boolean, floor: number): number[] {
    const last = this.#lastOf(tag, multiple);
    const first = multiple ? this.#indexFrom(floor + 1) : last;
    return this.#tags.slice(first, last + 1).filter((_, i) => this.#holders[first + i]);
  }

  /** Lets time pass, and answers whether it has made the deliveries a step older. */
  age(elapsedMs: number): boolean {
    this.#sinceStepMs = (this.#sinceStepMs + elapsedMs) % AGE_STEP_MS;
    if (this.#sinceStepMs < elapsedMs) this.#ageSteps++;
    return this.#sinceStepMs < elapsedMs;
  }

  /** The timeout of a delivery that has been held for too long, if one has. None has a timeout below `shortestMs`. */
  overdue(shortestMs: number, timeoutOf: (holder: Holder) => number): number | undefined {
    for (let i = this.#first; i < this.#holders.length; i++) {
      const holder = this.#holders[i];
      // Only whole steps count, so no delivery is cut short.
      const heldMs = (this.#ageSteps - 1 - (this.#steps[i] as number)) * AGE_STEP_MS;
      if (heldMs < shortestMs) break;
      if (holder && heldMs >= timeoutOf(holder)) return timeoutOf(holder);
    }
    return undefined;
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

  #lastOf(tag: number, multiple: boolean): number {
    if (multiple && tag === 0) return this.#tags.length - 1;
    const index = this.#indexFrom(tag);
    if (this.#tags[index] === tag && this.#holders[index]) return index;
    throw unknownTag(tag);
  }

  #indexFrom(tag: number): number {
    let low = this.#first;
    let high = this.#tags[low] === tag ? low : this.#tags.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#tags[middle] as number) < tag) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #tidy(): void {
    let kept = 0;
    for (let i = this.#first; i < this.#tags.length; i++) {
      if (!this.#holders[i]) continue;
      this.#tags[kept] = this.#tags[i] as number;
      this.#ids[kept] = this.#ids[i] as number;
      this.#steps[kept] = this.#steps[i] as number;
      this.#holders[kept++] = this.#holders[i];
    }
    this.#tags.length = kept;
    this.#ids.length = kept;
    this.#steps.length = kept;
    this.#holders.length = kept;
    this.#first = 0;
  }
}

export function unknownTag(tag: number): AmqpError {
  return new AmqpError("PRECONDITION_FAILED", `unknown delivery tag ${tag}`);
}
