// Writes the two sections that the broker may change. The bare message, which follows them, it never does.
import { ValueDecoder } from "../types/decoder.ts";
import { DESCRIPTORS } from "../types/descriptors.ts";
import { ValueEncoder } from "../types/encoder.ts";
import type { AmqpValue } from "../types/value.ts";
import { unlessMalformed } from "./payload.ts";
import { entriesAt, hasRead, SectionScan } from "./sections.ts";

/** By key, each new value, or undefined for an annotation that is to be removed. */
export type AnnotationChanges = ReadonlyMap<string, AmqpValue | undefined>;

export interface HeaderFields {
  readonly persistent: boolean;
  readonly priority: number | undefined;
  readonly ttlMs: number | undefined;
}

export const UINT_MAX = 0xffff_ffff;

const scan = new SectionScan();

export function writeHeader(
  out: ValueEncoder,
  { persistent, priority, ttlMs }: HeaderFields,
  isFirstAcquirer: boolean,
  deliveryCount: number,
): void {
  const mark = out.descriptor(DESCRIPTORS.header).beginList();
  out.boolean(persistent);
  if (priority === undefined) out.null();
  else out.ubyte(priority);
  if (ttlMs === undefined) out.null();
  else out.uint(Math.min(ttlMs, UINT_MAX));
  out.boolean(isFirstAcquirer).uint(deliveryCount).endList(mark, 5);
}

/** Copies the entries of the map at `mapAt` as they are, but for those with `omittedKeys`. Returns how many it copied. */
export function copyEntries(out: ValueEncoder, bytes: Buffer, mapAt: number, omittedKeys: readonly Buffer[]): number {
  if (mapAt === -1) return 0;
  let count = 0;
  for (const input = entriesAt(bytes, mapAt); !input.isAtEnd; ) {
    const entryAt = input.at;
    const keyAt = input.contentAt();
    let isOmitted = false;
    for (const key of omittedKeys) isOmitted ||= hasRead(input, keyAt, key);
    input.skip();
    if (isOmitted) continue;
    out.raw(bytes, entryAt, input.at);
    count++;
  }
  return count;
}

/** Writes the map at `mapAt`, or at -1 an empty one, with changes. The other entries keep their bytes. */
export function writeChangedMap(out: ValueEncoder, bytes: Buffer, mapAt: number, changes: AnnotationChanges): void {
  const mark = out.beginMap();
  const changedKeys = [...changes.keys()].map((key) => Buffer.from(key));
  let count = copyEntries(out, bytes, mapAt, changedKeys);
  for (const [key, value] of changes) {
    if (!value) continue;
    out.symbol(key).value(value);
    count++;
  }
  out.endMap(mark, count);
}

/** Whether a map is at `mapAt`, and within the decoder's limits. Two that are may pass them once they are merged. */
export function isWholeMap(bytes: Buffer, mapAt: number): boolean {
  const input = new ValueDecoder(bytes, mapAt);
  return unlessMalformed(() => input.value().type === "map") ?? false;
}

export function withAnnotationChanges(metadata: Buffer, changes: AnnotationChanges): Buffer {
  const { headerEnd, annotationsAt, bareStart } = scan.locate(metadata, 0, metadata.length);
  const out = new ValueEncoder().raw(metadata, 0, headerEnd).descriptor(DESCRIPTORS.messageAnnotations);
  writeChangedMap(out, metadata, annotationsAt, changes);
  return out.raw(metadata, bareStart).finish();
}

export function withoutTtl(metadata: Buffer): Buffer {
  const { persistent, priority, headerEnd } = scan.locate(metadata, 0, metadata.length);
  const out = new ValueEncoder();
  writeHeader(out, { persistent, priority, ttlMs: undefined }, false, 0);
  return out.raw(metadata, headerEnd).finish();
}
