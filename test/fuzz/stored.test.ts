// What Weir stores has checksums. The decoders behind them are given damage all the same, since peers feed them too.
import { expect } from "vitest";
import {
  decodeCatalogImage,
  decodeProposal,
  encodeCatalogImage,
  encodeProposal,
} from "../../src/groups/catalog-records.ts";
import { decodeCheckpoint, decodeEntry, encodeCheckpoint, encodeEntry } from "../../src/groups/group-records.ts";
import { createBody } from "../../src/log/body.ts";
import { Flush, OpenSegment } from "../../src/log/flush.ts";
import { decodeManifest, encodeManifest, encodeSegmentHeader, RecordKind } from "../../src/log/format.ts";
import { Replay } from "../../src/log/replay.ts";
import { scanSegment } from "../../src/log/scan.ts";
import { Segment } from "../../src/log/segment.ts";
import { indexedRecords, isIntactIndex } from "../../src/log/segment-index.ts";
import { OperatorError } from "../../src/platform/operator-error.ts";
import { shapeOf } from "../../src/queue/batch.ts";
import { decodeQueueCommand, encodeQueueCommand } from "../../src/queue/commands.ts";
import { IdRanges } from "../../src/queue/id-ranges.ts";
import { fuzz, mutate, unlessRefused } from "./support.ts";

const open = new OpenSegment(new Segment(1), 77);
const FLUSHES = [1, 2, 3].map((bodyId) => {
  const flush = new Flush(open, undefined);
  flush.add({ kind: RecordKind.entry, group: 1, head: Buffer.from("head"), bodyId, bodyBytes: 4 }, Buffer.from("body"));
  return flush.finish();
});
const SEGMENT = Buffer.concat([encodeSegmentHeader(1, 77), ...FLUSHES]);
const INDEX = open.index.finish(1);

fuzz("a scan accepts only bytes that were written", 3000, (random) => {
  const bytes = mutate(random, SEGMENT);
  const { intactBytes = 0 } = unlessRefused([OperatorError], () => scanSegment("file", 1, bytes)) ?? {};
  expect(bytes.subarray(0, intactBytes).equals(SEGMENT.subarray(0, intactBytes))).toBe(true);
});

fuzz("a changed index is never taken for intact", 2000, (random) => {
  const bytes = mutate(random, INDEX);
  expect(isIntactIndex(bytes, 1)).toBe(bytes.equals(INDEX));
  unlessRefused([RangeError], () => [...indexedRecords(bytes)]);
});

const ids = new IdRanges([1, 3, 7, 8]);
const stamp = { member: "m", boot: 1, sequence: 2, answeredBelow: 1 };
const shape = shapeOf([5, 6, 700], 1000);
const enqueue = { kind: "enqueue", stamp, firstId: 1, shape, timeMs: 2 ** 40, rejected: ids, keepsRejected: true };
const membership = { voters: ["a", "b"], learners: ["c"] };
const body = createBody(9, 100);
const entries = [
  { kind: "command", index: 5, term: 2, command: { head: Buffer.from("head"), body } },
  { kind: "membership", index: 6, term: 2, membership },
];
const checkpoint = {
  hardState: { term: 2, votedFor: "a" },
  point: { index: 4, term: 2, membership },
  image: { state: Buffer.from("state"), bodies: [body] },
  entries,
};

const DECODERS = {
  "a manifest": [decodeManifest, encodeManifest({ nextBodyId: 300, earlier: [{ number: 1, sizeBytes: 70_000 }] })],
  "an entry": [(bytes) => decodeEntry(bytes, undefined, undefined), ...entries.map(encodeEntry)],
  "a checkpoint": [(bytes) => decodeCheckpoint(bytes, new Replay()), encodeCheckpoint(checkpoint)],
  "a queue command": [decodeQueueCommand, ...[enqueue, { kind: "remove", ids }].map(encodeQueueCommand)],
  "a proposal": [decodeProposal, encodeProposal({ ...stamp, command: Buffer.from("{}") })],
  "a catalog's image": [decodeCatalogImage, encodeCatalogImage({ progress: new Map([["m", stamp]]), catalog: INDEX })],
};

for (const [name, [decode, ...samples]] of Object.entries(DECODERS)) {
  fuzz(`${name} is decoded or refused, in memory that its size bounds`, 1500, (random) => {
    const valid = random.pick(samples);
    const beforeBytes = process.memoryUsage().arrayBuffers;
    decode(valid);
    unlessRefused([RangeError], () => decode(mutate(random, valid)));
    expect(process.memoryUsage().arrayBuffers - beforeBytes).toBeLessThan(2 ** 20);
  });
}
