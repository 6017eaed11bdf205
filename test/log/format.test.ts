// Builds the files from the tables in docs/format.md, so that the format cannot change unnoticed.
import { crc32 } from "node:zlib";
import { expect, test } from "vitest";
import { indexPath, Machine, segmentPath } from "./machine.ts";

const SALT = 0x5a17_5a17;
const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part, "latin1")));
const checked = (bytes, seed = 0) => join(bytes, uint(4, crc32(bytes, seed)));
const afterChecksum = (bytes) => join(uint(4, crc32(bytes)), bytes);

function uint(width, value) {
  const bytes = Buffer.alloc(width);
  bytes.writeUIntLE(value, 0, width);
  return bytes;
}

function record(kind, group, head, bodyBytes = 0) {
  return afterChecksum(
    join([kind], uint(6, group), uint(4, head.length), uint(6, bodyBytes > 0 ? 1 : 0), uint(4, bodyBytes), head),
  );
}

function segment(number, records) {
  const header = checked(join("WEIR-LOG", uint(4, 2), uint(4, number), uint(4, SALT)));
  return join(header, checked(join("\xf1FLS", uint(6, 0), uint(4, 18 + records.length)), SALT), records);
}

test("segments and indexes have the bytes of format version 2", async () => {
  const machine = new Machine();
  machine.random.below = () => SALT;
  const { log } = await machine.open();
  log.appendCheckpoint(7, Buffer.from("s"));
  const body = log.hold(7, Buffer.from("body"));
  log.appendEntry(7, Buffer.from("head"), body);
  log.roll();
  log.appendEntry(8, Buffer.from("same"), body);
  log.hold(1, Buffer.from("spilt"));
  log.cache.clear();
  await machine.settle();

  const [manifest, checkpoint, entry] = [record(4, 0, [0, 1, 0]), record(2, 7, "", 1), record(1, 7, "head", 4)];
  const first = segment(1, join(manifest, checkpoint, afterChecksum("s"), entry, afterChecksum("body")));
  const nextManifest = record(4, 0, [1, 1, 0x89, 0x01, 1, 1, 7, 1, 95, 1]);
  const reference = record(5, 8, join([1, 0x81, 0x01, 4, 4], "same"));
  const second = segment(2, join(nextManifest, reference, record(3, 0, "", 5), afterChecksum("spilt")));
  const index = checked(join(uint(4, 42), manifest, uint(4, 70), checkpoint, uint(4, 100), entry), 1);
  expect([segmentPath(1), segmentPath(2), indexPath(1)].map((path) => machine.disk.contents(path))).toEqual([
    first,
    second,
    index,
  ]);
});
