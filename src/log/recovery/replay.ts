import { Fifo } from "../../primitives/fifo.ts";
import { Checkpoints } from "../checkpoints.ts";
import { decodeReference, headSize, type Manifest, RecordKind } from "../format.ts";
import type { Place } from "../place.ts";
import type { IndexedRecord } from "../segment-index.ts";

export interface StoredEntry {
  readonly head: Buffer;
  readonly place: Place | undefined;
}

/** Sorts the last records of a log, oldest first, into the entries that follow each group's latest checkpoint. */
export class Replay {
  readonly checkpoints = new Checkpoints();
  readonly #entries = new Map<number, Fifo<StoredEntry>>();

  constructor(known: Manifest["checkpoints"] = []) {
    for (const { group, place } of known) this.checkpoints.checkpointAdded(group, place);
  }

  entriesOf(group: number): Fifo<StoredEntry> {
    return this.#entries.get(group) ?? new Fifo();
  }

  add(segment: number, records: Iterable<IndexedRecord>): void {
    const { checkpoints } = this;
    checkpoints.segmentAdded();
    for (const record of records) {
      const { kind, group, offset } = record;
      const latest = checkpoints.groups.get(group)?.checkpoint;
      checkpoints.recordAdded(record.head);
      if (latest && (segment - latest.segment || offset - latest.offset) < 0) continue;
      if (kind === RecordKind.checkpoint) {
        checkpoints.checkpointAdded(group, bodyPlaceOf(segment, record));
        this.#entries.delete(group);
      }
      // An entry without a checkpoint before it belongs to a group that is gone.
      const entry = latest && entryIn(segment, record);
      if (!entry) continue;
      const entries = this.entriesOf(group);
      entries.push(entry);
      this.#entries.set(group, entries);
      checkpoints.entryAdded(group, segment);
    }
  }
}

/** The entry that a record holds, if it holds one. */
export function entryIn(segment: number, record: IndexedRecord): StoredEntry | undefined {
  const { kind, head, hasBody } = record;
  if (kind === RecordKind.reference) return decodeReference(head);
  return kind === RecordKind.entry ? { head, place: hasBody ? bodyPlaceOf(segment, record) : undefined } : undefined;
}

export function bodyPlaceOf(segment: number, record: IndexedRecord): Place {
  return { segment, offset: record.offset + headSize(record), sizeBytes: record.bodyBytes };
}
