import { type Body, createBody } from "../log/body.ts";
import type { Place } from "../log/place.ts";
import { readBodies } from "../log/reader.ts";
import { Segment } from "../log/segment.ts";
import { type IndexedRecord, indexedRecords } from "../log/segment-index.ts";
import type { ReadableDirectory } from "../platform/disk.ts";
import { lowerBound } from "../primitives/lower-bound.ts";
import { indexOf, type SurveyedSegment } from "./survey.ts";

/** About so many bytes of bodies are in memory at a time. */
export const READ_STEP_BYTES: number = 4 * 1024 * 1024;

/** Its arrays are indexed like `bodyOffsets`, so that a body costs a few bytes of memory and no object. */
interface OldSegment extends SurveyedSegment {
  readonly segment: Segment;
  readonly holderCounts: Uint8ClampedArray;
  /** A segment and an offset for each body, once a shared one has been copied. */
  newPlaces?: Uint32Array;
}

/** The log that is being repaired: its records, which of its bodies are intact, and how many queues keep each. */
export class OldLog {
  /** The numbers of all segments, oldest first. */
  readonly segments: readonly number[];
  /** The numbers of the segments written since the migration, oldest first. Of older ones only the bodies are used. */
  readonly format2Segments: readonly number[];
  readonly #directory: ReadableDirectory;
  readonly #byNumber = new Map<number, OldSegment>();

  constructor(directory: ReadableDirectory, surveyed: readonly SurveyedSegment[]) {
    this.#directory = directory;
    this.segments = surveyed.map(({ number }) => number);
    this.format2Segments = this.segments.slice(surveyed.findLastIndex(({ isFormat1 }) => isFormat1) + 1);
    for (const one of surveyed) {
      const holderCounts = new Uint8ClampedArray(one.bodyOffsets.length);
      this.#byNumber.set(one.number, { ...one, segment: new Segment(one.number), holderCounts });
    }
  }

  async recordsOf(segment: number): Promise<Iterable<IndexedRecord>> {
    return indexedRecords(await indexOf(this.#directory, this.#byNumber.get(segment) as OldSegment));
  }

  /** Returns a handle for the body at a place. Its `segment` is undefined if compaction has removed that segment. */
  open({ segment, offset, sizeBytes }: Place): Body {
    const body = createBody(sizeBytes);
    body.segment = this.#byNumber.get(segment)?.segment;
    body.offset = offset;
    return body;
  }

  isIntact(body: Body): boolean {
    return body.segment !== undefined && this.#segmentOf(body).bodyOffsets[this.#positionOf(body)] === body.offset;
  }

  /** This method and those below must be given intact bodies only. */
  read(bodies: readonly Body[], into?: Buffer): Promise<Buffer[]> {
    return readBodies(this.#directory, bodies, into);
  }

  async readOne(body: Body): Promise<Buffer> {
    return (await this.read([body]))[0] as Buffer;
  }

  /** Notes that one more queue keeps the body. */
  hold(body: Body): void {
    this.#segmentOf(body).holderCounts[this.#positionOf(body)] = this.holderCountOf(body) + 1;
  }

  /** How many queues keep the body. The count stops at 255. */
  holderCountOf(body: Body): number {
    return this.#segmentOf(body).holderCounts[this.#positionOf(body)] as number;
  }

  setNewPlace(body: Body, { segment, offset }: Place): void {
    const old = this.#segmentOf(body);
    old.newPlaces ??= new Uint32Array(2 * old.bodyOffsets.length);
    old.newPlaces.set([segment, offset], 2 * this.#positionOf(body));
  }

  newPlaceOf(body: Body): Place | undefined {
    const { newPlaces } = this.#segmentOf(body);
    if (!newPlaces) return undefined;
    const at = 2 * this.#positionOf(body);
    const [segment, offset] = [newPlaces[at] as number, newPlaces[at + 1] as number];
    return segment === 0 ? undefined : { segment, offset, sizeBytes: body.sizeBytes };
  }

  #segmentOf({ segment }: Body): OldSegment {
    return this.#byNumber.get(segment?.number ?? 0) as OldSegment;
  }

  #positionOf(body: Body): number {
    return lowerBound(this.#segmentOf(body).bodyOffsets, body.offset);
  }
}
