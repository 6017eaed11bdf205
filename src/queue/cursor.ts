import { MessageView } from "./message-layout.ts";
import type { Batch } from "./state/batch.ts";

/** Finds messages in cached batches. They have no table of offsets, so it walks on from the last one that it found. */
export class Cursor {
  readonly #view = new MessageView();
  #id = 0;

  /** The view is valid until the next call, or until anything else touches the cache. */
  seek(batch: Batch, id: number): MessageView {
    const view = this.#view;
    const bytes = batch.body.bytes as Buffer;
    if (view.bytes !== bytes || id < this.#id) {
      view.moveTo(bytes, 0);
      this.#id = batch.firstId;
    }
    for (; this.#id < id; this.#id++) view.moveTo(bytes, view.end);
    return view;
  }

  /** Lets go of the last batch, whose slab an idle queue would otherwise keep alive. */
  rest(): void {
    this.#view.clear();
  }
}
