import { MessageView } from "../message/layout.ts";
import type { Batch } from "../state/batch.ts";

/** Walking past this many messages costs less than a table does. */
const MAX_WALK = 4;

/**
 * Finds messages in cached batches in any order. Groups that take turns jump between batches, where a `Cursor` would walk
 * from the start of one for each delivery.
 */
export class IndexedCursor {
  readonly #view = new MessageView();
  /** Where each message of a batch begins in its body. */
  readonly #starts = new WeakMap<Batch, Uint32Array>();

  /** The view is valid until the next call, or the end of the turn. */
  seek(batch: Batch, id: number): MessageView {
    const view = this.#view;
    const bytes = batch.body.bytes as Buffer;
    const offset = id - batch.firstId;
    if (offset > MAX_WALK) return view.moveTo(bytes, this.#startsOf(batch, bytes)[offset] as number);
    view.moveTo(bytes, 0);
    for (let walked = 0; walked < offset; walked++) view.moveTo(bytes, view.end);
    return view;
  }

  /** Lets go of the last body. */
  rest(): void {
    this.#view.clear();
  }

  #startsOf(batch: Batch, bytes: Buffer): Uint32Array {
    let starts = this.#starts.get(batch);
    if (starts) return starts;
    starts = new Uint32Array(batch.count);
    for (let i = 1; i < batch.count; i++) starts[i] = this.#view.moveTo(bytes, starts[i - 1] as number).end;
    this.#starts.set(batch, starts);
    return starts;
  }
}
