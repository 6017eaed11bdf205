import { MessageView } from "../message/layout.ts";
import type { Batch } from "../state/batch.ts";

/** Finds messages in cached batches. They have no table of offsets, so it walks on from the last one that it found. */
export class Cursor {
  readonly #view = new MessageView();
  #batch: Batch | undefined;
  #id = 0;
  /** Where the message with that id begins in the batch's body. */
  #start = 0;

  /** The view is valid until the next call, or the end of the turn. */
  seek(batch: Batch, id: number): MessageView {
    const view = this.#view;
    const bytes = batch.body.bytes as Buffer;
    if (batch !== this.#batch || id < this.#id) {
      this.#batch = batch;
      this.#id = batch.firstId;
      this.#start = 0;
    }
    if (view.bytes !== bytes || view.start !== this.#start) view.moveTo(bytes, this.#start);
    for (; this.#id < id; this.#id++) view.moveTo(bytes, view.end);
    this.#start = view.start;
    return view;
  }

  /** Lets go of the last body, which a waiting queue would otherwise keep alive outside the cache. It keeps its place. */
  rest(): void {
    this.#view.clear();
  }
}
