import { expect, test } from "vitest";
import { textField } from "../../src/amqp/field-table.ts";
import { IdRanges } from "../../src/primitives/ids/id-ranges.ts";
import { KeyTable } from "../../src/queue/deduplication/key-table.ts";
import {
  digestOf,
  KEY_RECORD_BYTES,
  readMessageId,
  writeDigest,
  writeMessageId,
} from "../../src/queue/deduplication/keys.ts";
import { seededRandom } from "../raft/seeded-random.ts";

test("a key table finds what a plain list does, while it grows, shrinks and empties", () => {
  const random = seededRandom(1);
  const records = Array.from({ length: 8000 }, (_, key) => {
    const record = Buffer.alloc(KEY_RECORD_BYTES);
    writeDigest(record, 0, digestOf(textField(`${key}`)));
    return record;
  });
  const bytesOf = (keys) => Buffer.concat(keys.map((key) => records[key]));
  const table = new KeyTable();
  let keys = [];
  for (let step = 0; step < 300; step++) {
    const added = Array.from({ length: random.below(random.pick([3, 700])) }, () => random.below(records.length));
    table.add(bytesOf(added));
    keys.push(...added);
    const keptCount = random.percent(4) ? 0 : keys.length - random.below(Math.min(keys.length, 100) + 1);
    table.keepNewest(keptCount);
    keys = keys.slice(keys.length - keptCount);
    const asked = [keys[0] ?? 0, ...Array.from({ length: 20 }, () => random.below(records.length))];
    const ages = asked.map((key) => (keys.includes(key) ? keys.length - keys.lastIndexOf(key) : 0));
    expect(asked.map((key) => table.ageOf(records[key], 0))).toEqual(ages);
    expect(Buffer.concat(table.pieces).equals(bytesOf(keys))).toBe(true);
  }
});

test("a key follows its message to a new id, and leaves what a checkpoint is writing as it was", () => {
  const [table, record] = [new KeyTable(), Buffer.alloc(KEY_RECORD_BYTES, 1)];
  writeMessageId(record, 0, 5);
  table.add(record);
  const replace = (id, firstId) =>
    table.follow({ firstId, replaces: new IdRanges([id, id + 1]), replacedDigests: record });
  replace(5, 6);
  const [written] = table.pieces;
  replace(6, 7);
  replace(5, 8);
  expect([readMessageId(written, 0), table.visit(1, readMessageId)]).toEqual([6, 7]);
});
