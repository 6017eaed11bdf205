import { LARGE_CHUNK_BYTES } from "../../platform/chunk-pool.ts";
import { IdRanges, NO_IDS } from "../../primitives/ids/id-ranges.ts";
import { sum } from "../../primitives/sum.ts";
import { type Column, valueAt } from "../../queue/state/batch.ts";
import type { Unstamped } from "./pending-batches.ts";

/** A batch of this size is sent as it is. Merging would copy it, and save little. */
const MERGED_BELOW_BYTES = LARGE_CHUNK_BYTES / 2;

interface Waiting {
  readonly parts: Unstamped[];
  sizeBytes: number;
}

/** Makes one batch of what all of a node's channels send to one queue while it is busy. */
export class BatchMerger {
  readonly #send: (batch: Unstamped) => void;
  readonly #byLevel = new Map<number, Waiting>();

  constructor(send: (batch: Unstamped) => void) {
    this.#send = send;
  }

  get isEmpty(): boolean {
    return this.#byLevel.size === 0;
  }

  add(part: Unstamped): void {
    const { level, bytes } = part;
    let waiting = this.#byLevel.get(level);
    if (waiting && !takes(waiting, part)) {
      this.#flushLevel(level, waiting);
      waiting = undefined;
    }
    if (!waiting) {
      waiting = { parts: [], sizeBytes: 0 };
      this.#byLevel.set(level, waiting);
    }
    waiting.parts.push(part);
    waiting.sizeBytes += bytes.length;
    if (bytes.length >= MERGED_BELOW_BYTES) this.#flushLevel(level, waiting);
  }

  flush(): void {
    if (!this.isEmpty) for (const [level, waiting] of this.#byLevel) this.#flushLevel(level, waiting);
  }

  #flushLevel(level: number, waiting: Waiting): void {
    this.#byLevel.delete(level);
    this.#send(waiting.parts.length === 1 ? (waiting.parts[0] as Unstamped) : merged(waiting));
  }
}

function takes({ parts, sizeBytes }: Waiting, { bytes, isDeadLetter }: Unstamped): boolean {
  const fits = bytes.length < MERGED_BELOW_BYTES && sizeBytes + bytes.length <= LARGE_CHUNK_BYTES;
  return fits && parts[0]?.isDeadLetter === isDeadLetter;
}

function merged({ parts, sizeBytes }: Waiting): Unstamped {
  const { level, isDeadLetter } = parts[0] as Unstamped;
  const bytes = Buffer.allocUnsafe(sizeBytes);
  const transient = new IdRanges();
  let [at, count] = [0, 0];
  for (const part of parts) {
    bytes.set(part.bytes, at);
    part.transient.forEachRange((from, to) => transient.addRange(count + from, count + to));
    at += part.bytes.length;
    count += part.shape.count;
  }
  return {
    bytes,
    shape: { count, sizes: joined(parts, "sizes"), ttlsMs: joined(parts, "ttlsMs") },
    level,
    transient,
    isDeadLetter,
    handled: (): void => {
      for (const part of parts) part.handled();
    },
    answered: (rejected): void => {
      let first = 0;
      for (const { answered, shape } of parts) {
        answered(rejected.isEmpty ? NO_IDS : offsetsWithin(rejected, first, shape.count));
        first += shape.count;
      }
    },
  };
}

function joined(parts: readonly Unstamped[], name: "sizes" | "ttlsMs"): Column {
  const first = (parts[0] as Unstamped).shape[name];
  if (typeof first === "number" && parts.every(({ shape }) => shape[name] === first)) return first;
  const values = new Array<number>(sum(parts, ({ shape }) => shape.count));
  let at = 0;
  for (const { shape } of parts) for (let i = 0; i < shape.count; i++) values[at++] = valueAt(shape[name], i);
  return values;
}

function offsetsWithin(offsets: IdRanges, first: number, count: number): IdRanges {
  const within = new IdRanges();
  offsets.forEachRange((from, to) => {
    if (from < first + count && to > first) within.addRange(Math.max(0, from - first), Math.min(count, to - first));
  });
  return within;
}
