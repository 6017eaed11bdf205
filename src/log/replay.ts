import { Fifo } from "../flow/fifo.ts";
import { absentBody, type Body, createBody } from "./body.ts";
import { headSize, RecordKind } from "./format.ts";
import type { Segment } from "./segment.ts";
import type { IndexedRecord } from "./segment-index.ts";

export interface StoredEntry {
  readonly head: Buffer;
  readonly body: Body | undefined;
}

export interface StoredGroup {
  readonly snapshot: Body;
  /** Those after the snapshot. */
  readonly entries: Fifo<StoredEntry>;
}

/** One Map holds at most 2^24 items, and a log may have more bodies. */
const BODIES_PER_PAGE = 2 ** 20;

/** Sorts the records of a log, oldest first, into what each group last stored. No body in it is live yet. */
export class Replay {
  readonly groups = new Map<number, StoredGroup>();
  nextBodyId = 1;
  readonly #pages = new Map<number, Map<number, Body>>();

  add(segment: Segment, records: Iterable<IndexedRecord>): void {
    for (const record of records) {
      const { kind, group, head } = record;
      const body = record.bodyId === 0 ? undefined : this.#locate(segment, record);
      if (kind === RecordKind.snapshot && body) this.groups.set(group, { snapshot: body, entries: new Fifo() });
      // An entry without a snapshot before it is older than its group's snapshot, or its group is gone.
      if (kind === RecordKind.entry) this.groups.get(group)?.entries.push({ head, body });
      if (kind === RecordKind.snapshot || kind === RecordKind.entry) segment.groups.add(group);
    }
  }

  /**
   * The body that a snapshot names. If its segment is gone it has no place, and an entry after the snapshot lets it go.
   */
  body(id: number, sizeBytes: number): Body {
    if (id === 0) return absentBody(sizeBytes);
    const pageNumber = Math.floor(id / BODIES_PER_PAGE);
    const page = this.#pages.get(pageNumber) ?? new Map<number, Body>();
    const body = page.get(id) ?? createBody(id, sizeBytes);
    this.#pages.set(pageNumber, page.set(id, body));
    return body;
  }

  #locate(segment: Segment, record: IndexedRecord): Body {
    const body = this.body(record.bodyId, record.bodyBytes);
    body.segment = segment;
    body.offset = record.offset + headSize(record);
    this.nextBodyId = Math.max(this.nextBodyId, record.bodyId + 1);
    return body;
  }
}
