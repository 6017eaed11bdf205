import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { RangeMap } from "../../primitives/ids/range-map.ts";
import { sum } from "../../primitives/sum.ts";
import type { LeaderContext } from "../leader/context.ts";
import {
  DeadLetterBuffer,
  type DeadLetterSink,
  type Refusal,
  type RefusalKeeper,
} from "../leader/dead-letter-buffer.ts";
import type { SettlementBuffer } from "../leader/settlement-buffer.ts";

/** A message that waits for two queues counts twice. */
const MAX_WAITING_COUNT = 500_000;

export interface TargetBufferParts {
  /** Sends the messages that have just come due. */
  readonly deadLetters: DeadLetterBuffer;
  readonly settlements: SettlementBuffer;
  readonly sink: DeadLetterSink;
  /** Some messages may have left. */
  relieved(): void;
}

/**
 * Gives each queue that has refused a message of a delayed exchange a buffer of its own, for as long as that has any.
 * Later messages for the queue line up there, so they keep their order and hold up no other queue.
 */
export class TargetBuffers implements RefusalKeeper {
  /** For each message, in how many buffers it is. */
  readonly ids = new RangeMap();
  readonly #context: LeaderContext;
  readonly #parts: TargetBufferParts;
  /** By the name of the queue. */
  readonly #buffers = new Map<string, DeadLetterBuffer>();
  /** The same for messages that would not fit even into the empty queue, and that nothing must wait behind. */
  readonly #buffersOfTooLarge = new Map<string, DeadLetterBuffer>();

  constructor(context: LeaderContext, parts: TargetBufferParts) {
    this.#context = context;
    this.#parts = parts;
  }

  get isFull(): boolean {
    return this.ids.size > 0 && sum(this.#all, ({ count }) => count) > MAX_WAITING_COUNT;
  }

  hasAnyFor(queue: string): boolean {
    return this.#buffers.has(queue);
  }

  keep(id: number, { queue, isTooLarge }: Refusal): void {
    const buffers = isTooLarge ? this.#buffersOfTooLarge : this.#buffers;
    const buffer = buffers.get(queue) ?? this.#open(buffers, queue);
    this.ids.increase(id, id + 1, 1);
    buffer.take("expired", new IdRanges([id, id + 1]));
  }

  purge(): number {
    const { size } = this.ids;
    for (const buffer of this.#all) buffer.purge();
    return size - this.ids.size;
  }

  stop(): void {
    for (const buffer of this.#all) buffer.stop();
  }

  get #all(): DeadLetterBuffer[] {
    return [...this.#buffers.values(), ...this.#buffersOfTooLarge.values()];
  }

  #open(buffers: Map<string, DeadLetterBuffer>, queue: string): DeadLetterBuffer {
    const { sink, relieved } = this.#parts;
    const removals: Pick<SettlementBuffer, "add" | "modified"> = {
      add: (_kind, ids) => this.#left(ids),
      modified: (_id, message) => message,
    };
    const buffer: DeadLetterBuffer = new DeadLetterBuffer(this.#context, removals, sink.onlyFor(queue), () => {
      if (buffer.count === 0) {
        buffer.stop();
        buffers.delete(queue);
      }
      relieved();
    });
    buffers.set(queue, buffer);
    return buffer;
  }

  /** They have left one buffer, and are removed unless another still has them. */
  #left(ids: IdRanges): void {
    const { deadLetters, settlements } = this.#parts;
    const finished = new IdRanges();
    ids.forEachRange((from, to) => this.ids.increase(from, to, -1));
    ids.forEachId((id) => {
      if (!deadLetters.has(id)) finished.add(id);
    });
    settlements.add("remove", finished);
  }
}
