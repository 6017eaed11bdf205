import fc from "fast-check";
import { expect, test } from "vitest";
import { encodePacket, PacketStream } from "../../src/peers/packet.ts";
import { ChunkPool } from "../../src/platform/chunk-pool.ts";

const packet = fc.record({
  head: fc.record({ text: fc.string({ unit: "binary" }), number: fc.nat() }, { noNullPrototype: true }),
  blobs: fc.array(fc.uint8Array({ maxLength: 40 }).map(Buffer.from), { maxLength: 4 }),
});

function read(chunks) {
  const packets = [];
  const stream = new PacketStream(new ChunkPool(0), (head, blobs) => packets.push({ head, blobs }));
  for (const chunk of chunks) stream.feed(chunk);
  return packets;
}

test("packets come out as they went in, however the stream is cut", () => {
  fc.assert(
    fc.property(fc.array(packet), fc.integer({ min: 1, max: 100 }), (packets, chunkBytes) => {
      const bytes = Buffer.concat(packets.map(({ head, blobs }) => encodePacket(head, blobs)[0].bytes));
      const chunks = [];
      for (let at = 0; at < bytes.length; at += chunkBytes) chunks.push(bytes.subarray(at, at + chunkBytes));
      expect(read(chunks)).toEqual(packets);
    }),
  );
});

test("a packet shares no memory with its blobs or with the chunk that brought it", () => {
  const blob = Buffer.from("kept");
  const [{ bytes }] = encodePacket({}, [blob]);
  blob.fill(0);
  const [{ blobs }] = read([bytes]);
  bytes.fill(0);
  expect(blobs.map(String)).toEqual(["kept"]);
});

test.each([
  ["00000003", "a packet of 3 bytes"],
  ["80000001", "a packet of 2147483649 bytes"],
  ["00000006 00000003 7b7d", "a blob runs past the end of its packet"],
  ["00000005 00000001 7b", "JSON"],
])("%s is no packet", (hex, cause) => {
  expect(() => read([Buffer.from(hex.replaceAll(" ", ""), "hex")])).toThrow(cause);
});

test("a large blob in a pooled chunk travels between its neighbours without a copy", () => {
  const pool = new ChunkPool(2 ** 24);
  const chunk = pool.take(2 ** 20).fill("large");
  const blobs = [Buffer.from("before"), chunk.subarray(5), Buffer.from("after")];
  const parts = encodePacket({ kind: "some" }, blobs, pool);
  expect(parts.map((part) => part.chunk === chunk)).toEqual([false, true, false]);
  const [{ bytes: copied }] = encodePacket({ kind: "some" }, blobs);
  expect(Buffer.concat(parts.map(({ bytes }) => bytes)).equals(copied)).toBe(true);
});
