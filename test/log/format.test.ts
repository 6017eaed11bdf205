// Builds the files from the tables in docs/storage.md, so that the format cannot change unnoticed.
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

function record(kind, group, head, bodyId = 0, bodyBytes = 0) {
  return afterChecksum(join([kind], uint(6, group), uint(4, head.length), uint(6, bodyId), uint(4, bodyBytes), head));
}

function segment(number, records) {
  const header = checked(join("WEIR-LOG", uint(4, 1), uint(4, number), uint(4, SALT)));
  return join(header, checked(join("\xf1FLS", uint(6, 0), uint(4, 18 + records.length)), SALT), records);
}

test("segments and indexes have the bytes of format version 1", async () => {
  const machine = new Machine();
  machine.random.below = () => SALT;
  const { log } = await machine.open();
  log.appendSnapshot(7, Buffer.from("s"));
  log.appendEntry(7, Buffer.from("head"), log.hold(Buffer.from("body")));
  log.roll();
  log.hold(Buffer.from("spilt"));
  log.cache.clear();
  await machine.settle();

  const [manifest, snapshot, entry] = [record(4, 0, [1, 0]), record(2, 7, "", 1, 1), record(1, 7, "head", 2, 4)];
  const first = segment(1, join(manifest, snapshot, afterChecksum("s"), entry, afterChecksum("body")));
  const second = segment(2, join(record(4, 0, [3, 1, 1, 0x88, 0x01]), record(3, 0, "", 3, 5), afterChecksum("spilt")));
  const index = checked(join(uint(4, 42), manifest, uint(4, 69), snapshot, uint(4, 99), entry), 1);
  expect([segmentPath(1), segmentPath(2), indexPath(1)].map((path) => machine.disk.contents(path))).toEqual([
    first,
    second,
    index,
  ]);
});
