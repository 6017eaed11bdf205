import type { ChunkPool } from "../../platform/chunk-pool.ts";
import type { Histogram } from "../../primitives/histogram.ts";
import type { OutgoingMessage, Traits } from "./batch-builder.ts";
import { BatchBuilder } from "./batch-builder.ts";

export interface BatchContext {
  readonly chunks: ChunkPool;
  /** Counts the messages of each batch that is sent. */
  readonly batchMessages: Histogram;
}

/** The batches for one queue that are still being filled: at most one for each priority, and none is empty. */
export class OpenBatches {
  readonly #context: BatchContext;
  readonly #send: (batch: BatchBuilder) => void;
  /** Oldest first. */
  #batches: BatchBuilder[] = [];
  /** The next batch tends to be like the last, and then need not grow. */
  #expectedBytes = 0;

  constructor(context: BatchContext, send: (batch: BatchBuilder) => void) {
    this.#context = context;
    this.#send = send;
  }

  get isEmpty(): boolean {
    return this.#batches.length === 0;
  }

  /** Sends the batch of a level, if such a message could not join it. */
  makeRoomFor(level: number, sizeBytes: number, traits: Traits): void {
    const batch = this.#find(level);
    if (!batch || batch.takes(sizeBytes, traits)) return;
    this.#batches = this.#batches.filter((other) => other !== batch);
    this.#finish(batch);
  }

  /** The batch that a message joins, once there is room for it. */
  batchFor(level: number, message: OutgoingMessage, traits: Traits): BatchBuilder {
    let batch = this.#find(level);
    if (batch) return batch;
    const { chunks } = this.#context;
    const expectedBytes = Math.max(message.sizeBytes, this.isEmpty ? this.#expectedBytes : 0);
    batch = new BatchBuilder(level, traits, chunks, message.takeChunk(chunks, expectedBytes));
    if (this.isEmpty) this.#batches = [batch];
    else this.#batches.push(batch);
    return batch;
  }

  sendAll(): void {
    for (let batch = this.#batches.shift(); batch; batch = this.#batches.shift()) this.#finish(batch);
  }

  #find(level: number): BatchBuilder | undefined {
    for (const batch of this.#batches) if (batch.level === level) return batch;
    return undefined;
  }

  #finish(batch: BatchBuilder): void {
    this.#expectedBytes = batch.count > 1 ? batch.sizeBytes : 0;
    this.#context.batchMessages.observe(batch.count);
    this.#send(batch);
  }
}
