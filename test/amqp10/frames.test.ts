import fc from "fast-check";
import { expect, test } from "vitest";
import { FrameReader } from "../../src/amqp10/frames/frame-reader.ts";
import { allowanceLeft } from "../../src/amqp10/frames/serial.ts";
import { addressOfQueueName } from "../../src/amqp10/message/queue-address.ts";
import { parseAddress } from "../../src/protocols/amqp10/addresses.ts";
import { frame } from "../support/amqp10-frames.ts";

function bodiesIn(chunks) {
  const reader = new FrameReader(128 * 1024);
  const frames = [];
  for (const chunk of chunks) {
    reader.feed(chunk);
    while (reader.advance()) {
      if (reader.kind === "frame") frames.push({ channel: reader.channel, parts: [] });
      frames.at(-1).parts.push(Buffer.from(reader.bytes.subarray(reader.start, reader.end)));
    }
  }
  return frames.map(({ channel, parts }) => [channel, Buffer.concat(parts).toString("latin1")]);
}

test("frames come out the same wherever the stream is cut", () => {
  const sizes = fc.array(fc.oneof(fc.nat(40), fc.integer({ min: 16_300, max: 40_000 })), {
    minLength: 1,
    maxLength: 5,
  });
  const cuts = fc.array(fc.oneof(fc.integer({ min: 1, max: 60 }), fc.integer({ min: 1, max: 30_000 })));
  fc.assert(
    fc.property(sizes, cuts, (sizes, cuts) => {
      const frames = sizes.map((size, i) => frame(i, "transfer", { handle: i }, Buffer.alloc(size, `frame ${i}`)));
      let rest = Buffer.concat(frames);
      const chunks = cuts.map((size) => {
        const chunk = rest.subarray(0, size);
        rest = rest.subarray(size);
        return chunk;
      });
      expect(bodiesIn([...chunks, rest])).toEqual(frames.map((bytes, i) => [i, bytes.toString("latin1", 8)]));
    }),
  );
});

test("an allowance counts what was under way, across the wrap of serial numbers", () => {
  fc.assert(
    fc.property(fc.nat(2 ** 31 - 1), fc.nat(5000), fc.nat(5000), (back, underWay, allowance) => {
      const seen = (2 ** 32 - 1 - (back % 3 === 0 ? back % 5000 : back)) >>> 0;
      expect(allowanceLeft(allowance, seen, (seen + underWay) >>> 0)).toBe(Math.max(0, allowance - underWay));
    }),
  );
});

test("any name of a queue survives its address", () => {
  fc.assert(
    fc.property(fc.string({ unit: "grapheme", minLength: 1, maxLength: 8 }), (name) => {
      expect(parseAddress(addressOfQueueName(Buffer.from(name)))).toEqual({ kind: "queue", name, declares: false });
    }),
  );
});

test.each([
  ["/exchanges/x/a%2Fb", { kind: "exchange", name: "x", key: "a/b", isSource: false }],
  ["/exchanges/x", { kind: "exchange", name: "x", key: "", isSource: false }],
  ["/exchange/x", { kind: "exchange", name: "x", key: undefined, isSource: true }],
  ["/topic/a%2Fb.*", { kind: "exchange", name: "amq.topic", key: "a/b.*", isSource: true }],
  ["/amq/queue/q", { kind: "queue", name: "q", declares: false }],
  ["100%/q", { kind: "queue", name: "100%/q", declares: true }],
])("%s is an address", (address, node) => {
  expect(parseAddress(address)).toEqual(node);
});

test.each([
  "",
  "/",
  "/queues/",
  "/queues/a/b",
  "/queues/%",
  "/exchanges/amq.default/q",
  "/exchanges//q",
  "/queue/",
  "/x/y",
  `/queues/${"é".repeat(128)}`,
])("'%s' is none", (address) => {
  expect(parseAddress(address)).toBeUndefined();
});
