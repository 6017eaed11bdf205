import { Fifo } from "../../primitives/fifo.ts";
import type { BrokerEvent } from "./event.ts";

/** Of the events as JSON, which is room for about 3000. */
const MAX_BYTES = 1024 * 1024;

export interface KeptEvent {
  /** Replaced only in a summary, as it counts more events. */
  event: BrokerEvent;
  /** Rises in the order in which the node recorded its events. */
  readonly sequence: number;
  readonly sizeBytes: number;
  /** Its vhost has been deleted. A later vhost of the same name may be another tenant's, who must not read it. */
  hasLostVhost: boolean;
}

/**
 * A node's latest events, within a bound. When it is full, the source that has the most events loses its oldest, so a
 * flood from one source pushes out only that source's own history.
 */
export class RecentEvents {
  /** No list in it is empty. */
  readonly #bySource = new Map<string, Fifo<KeptEvent>>();
  #bytes = 0;

  add(source: string, kept: KeptEvent): void {
    const events = this.#bySource.get(source) ?? new Fifo();
    this.#bySource.set(source, events);
    events.push(kept);
    this.#bytes += kept.sizeBytes;
    while (this.#bytes > MAX_BYTES) this.#evict();
  }

  /** In no particular order. */
  *[Symbol.iterator](): Iterator<KeptEvent> {
    for (const events of this.#bySource.values()) yield* events;
  }

  #evict(): void {
    let [largestSource, largest] = ["", new Fifo<KeptEvent>()];
    for (const [source, events] of this.#bySource) {
      if (events.length > largest.length) [largestSource, largest] = [source, events];
    }
    this.#bytes -= (largest.shift() as KeptEvent).sizeBytes;
    if (largest.length === 0) this.#bySource.delete(largestSource);
  }
}
