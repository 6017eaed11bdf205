import fc from "fast-check";
import { expect, test } from "vitest";
import { FRAME_BODY, FRAME_END, FRAME_METHOD } from "../../src/amqp/frames.ts";
import { FrameStream } from "../../src/amqp/framing/frame-stream.ts";

const PAYLOAD = Buffer.from(Array.from({ length: 20_000 }, (_, i) => i % 251));

function frame(type, payload, end = FRAME_END) {
  const head = Buffer.of(type, 1, 2, 0, 0, 0, 0);
  head.writeUInt32BE(payload.length, 3);
  return Buffer.concat([head, payload, Buffer.of(end)]);
}

/** Adds to `found` the type, channel and payload of each frame, with the bytes cut at these places. */
function read(bytes, cuts, found) {
  const stream = new FrameStream(2 ** 17);
  for (const [i, to] of [...cuts, bytes.length].entries()) {
    stream.feed(bytes.subarray(cuts[i - 1] ?? 0, to));
    while (stream.advance()) found.push([stream.type, stream.channel, stream.bytes.subarray(stream.start, stream.end)]);
  }
}

const nearTheEnds = fc.oneof(fc.nat(10), fc.nat(20_008), fc.integer({ min: 20_003, max: 20_010 }));
const cutsAnywhere = fc.array(nearTheEnds, { maxLength: 6 }).map((cuts) => cuts.sort((a, b) => a - b));

test("a large body frame comes whole or in pieces, wherever the reads end", () => {
  const bytes = Buffer.concat([frame(FRAME_BODY, PAYLOAD), frame(FRAME_METHOD, Buffer.from("next"))]);
  fc.assert(
    fc.property(cutsAnywhere, (cuts) => {
      const found = [];
      read(bytes, cuts, found);
      expect(found.pop()).toEqual([FRAME_METHOD, 258, Buffer.from("next")]);
      expect(found.every(([type, channel]) => type === FRAME_BODY && channel === 258)).toBe(true);
      expect(Buffer.concat(found.map(([, , payload]) => payload)).equals(PAYLOAD)).toBe(true);
    }),
    { numRuns: 500 },
  );
});

test("one with a wrong end never gives its last byte", () => {
  fc.assert(
    fc.property(cutsAnywhere, (cuts) => {
      const found = [];
      expect(() => read(frame(FRAME_BODY, PAYLOAD, 0), cuts, found)).toThrow("invalid_frame_end_marker");
      expect(found.reduce((bytes, [, , payload]) => bytes + payload.length, 0)).toBeLessThan(PAYLOAD.length);
    }),
  );
});
