// What Weir stores has checksums. The decoders behind them are given damage all the same, since peers feed them too.
import { expect } from "vitest";
import {
  decodeCatalogImage,
  decodeProposal,
  encodeCatalogImage,
  encodeProposal,
} from "../../src/groups/catalog/catalog-records.ts";
import { decodeCheckpoint, decodeEntry, encodeCheckpoint, encodeEntry } from "../../src/groups/host/group-records.ts";
import { createBody } from "../../src/log/body.ts";
import {
  decodeManifest,
  decodeReference,
  encodeManifest,
  encodeReference,
  encodeSegmentHeader,
  RecordKind,
} from "../../src/log/format.ts";
import { scanSegment } from "../../src/log/recovery/scan.ts";
import { Segment } from "../../src/log/segment.ts";
import { indexedRecords, isIntactIndex } from "../../src/log/segment-index.ts";
import { Flush, OpenSegment } from "../../src/log/write/flush.ts";
import { ChunkPool } from "../../src/platform/chunk-pool.ts";
import { OperatorError } from "../../src/platform/operator-error.ts";
import { Decoder, Encoder } from "../../src/primitives/encoding.ts";
import { IdRanges } from "../../src/primitives/ids/id-ranges.ts";
import { RangeMap } from "../../src/primitives/ids/range-map.ts";
import { decodeAnnotations, encodeAnnotations, withDeath } from "../../src/queue/message/annotations.ts";
import { decodeQueueCommand, encodeQueueCommand } from "../../src/queue/state/commands.ts";
import { fuzz, mutate, unlessRefused } from "./support.ts";

const open = new OpenSegment(new Segment(1), 77);
const FLUSHES = [1, 2, 3].map(() => {
  const flush = new Flush(open, new ChunkPool(0), 0);
  flush.add(
    { kind: RecordKind.entry, group: 1, head: Buffer.from("head"), hasBody: true, bodyBytes: 4 },
    Buffer.from("body"),
  );
  return Buffer.concat(flush.finish());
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
const shape = { count: 3, sizes: [5, 6, 700], ttlsMs: [-1, 0, 1000] };
const enqueue = {
  kind: "enqueue",
  stamp,
  firstId: 1,
  shape,
  enqueuedAtMs: 2 ** 40,
  transient: ids,
  rejected: ids,
  keepsRejected: true,
};
const membership = { voters: ["a", "b"], learners: ["c"] };
const body = createBody(100);
const entries = [
  { kind: "command", index: 5, term: 2, command: { head: Buffer.from("head"), body } },
  { kind: "membership", index: 6, term: 2, membership },
];
const checkpoint = {
  hardState: { term: 2, votedFor: "a" },
  point: { index: 4, term: 2, membership },
  state: Buffer.from("state"),
  entries,
};

const place = { segment: 1, offset: 300, sizeBytes: 20 };
const death = {
  queue: "q",
  death: "expired",
  exchange: INDEX,
  count: 1,
  wallSeconds: 9,
  routingKeys: [INDEX],
  expiration: INDEX,
};
const ranges = new RangeMap();
const encodedRanges = new Encoder();
ranges.set(5, 500, 2);
ranges.encode(encodedRanges);

const DECODERS = {
  "a reference": [decodeReference, encodeReference(INDEX, place)],
  "a message's annotations": [
    decodeAnnotations,
    encodeAnnotations({ ...withDeath({}, death), lastDeathSeconds: [7], failedCount: 2 }),
  ],
  "a map of ranges": [(bytes) => new RangeMap().decode(new Decoder(bytes)), encodedRanges.finish()],
  "a manifest": [
    decodeManifest,
    encodeManifest({
      earlier: [{ number: 1, sizeBytes: 70_000 }],
      firstReplayedSegment: 1,
      checkpoints: [{ group: 1, place }],
    }),
  ],
  "an entry": [(bytes) => decodeEntry(bytes, undefined, undefined), ...entries.map((entry) => encodeEntry(entry))],
  "a checkpoint": [
    (bytes) => decodeCheckpoint(bytes, ({ sizeBytes }) => createBody(sizeBytes)),
    encodeCheckpoint(checkpoint),
  ],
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
