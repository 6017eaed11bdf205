// Methods, field tables and the scan of properties are fuzzed beside their examples, in test/amqp.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { AmqpError } from "../../src/amqp/errors.ts";
import { tableField, textField } from "../../src/amqp/field-table.ts";
import { encodeBareTable } from "../../src/amqp/field-table-codec.ts";
import { FrameStream } from "../../src/amqp/framing/frame-stream.ts";
import { PropertyScan } from "../../src/amqp/properties.ts";
import { PropertyList } from "../../src/amqp/property-list.ts";
import { NamePattern } from "../../src/catalog/patterns/pattern.ts";
import { checkHello, PROTOCOL_VERSION } from "../../src/peers/hello.ts";
import { Link } from "../../src/peers/link.ts";
import { encodePacket } from "../../src/peers/packet.ts";
import { ChunkPool } from "../../src/platform/chunk-pool.ts";
import { nodeClock } from "../../src/platform/clock.ts";
import { OperatorError } from "../../src/platform/operator-error.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { SETTING_KEYS } from "../../src/settings/schema.ts";
import { messageFrames, methodFrame } from "../support/frames.ts";
import { temporaryDirectory } from "../support/processes.ts";
import { chunksOf, forSeeds, fuzz, misshapings, mutate, TIMEOUT_MS, unlessRefused } from "./support.ts";

const FRAMES = Buffer.concat([methodFrame(1, "channel.open"), messageFrames("key", "x".repeat(90))]);

fuzz("frames are the same however their bytes are cut, and none is over the limit", 2000, (random) => {
  const bytes = mutate(random, FRAMES);
  const framesOf = (chunks) => {
    const [stream, frames] = [new FrameStream(100), []];
    const end = unlessRefused([AmqpError], () => {
      for (const chunk of chunks) {
        stream.feed(chunk);
        while (stream.advance()) {
          expect(stream.end - stream.start).toBeLessThanOrEqual(100);
          frames.push([stream.type, stream.channel, stream.bytes.toString("hex", stream.start, stream.end)]);
        }
      }
      return "open";
    });
    return [frames, end].join();
  };
  expect(framesOf(chunksOf(random, bytes))).toBe(framesOf([bytes]));
});

const HEADERS = encodeBareTable(new Map([["x-death", tableField(new Map([["queue", textField("q")]]))]]));
const PROPERTIES = Buffer.concat([
  Buffer.of(0xb9, 0x40, 1, 0x74, 0, 0, 0, HEADERS.length),
  HEADERS,
  Buffer.of(2, 5, 1, 0x39, 0, 0, 0, 0, 0, 0, 0, 1),
]);

fuzz("properties that are let in can be rewritten, as dead-lettering does", 4000, (random) => {
  const scan = (bytes) => new PropertyScan().scan(bytes, 0, bytes.length) ?? true;
  const bytes = mutate(random, PROPERTIES);
  scan(PROPERTIES);
  if (!unlessRefused([AmqpError], () => scan(bytes))) return;
  const properties = PropertyList.decode(bytes);
  properties.headers = properties.headers.set("added", textField("yes"));
  scan(properties.encode());
  expect(PropertyList.decode(properties.encode()).headers.get("added")).toEqual(textField("yes"));
});

const PIECES = Buffer.concat(
  [0, 1, 1, 0].flatMap((stream) => {
    const [{ bytes: packet }] = encodePacket(
      { kind: "some", stream },
      stream === 0 ? [] : [Buffer.from("blob"), Buffer.alloc(0)],
    );
    return [Buffer.of(stream, 0, 0, 0, packet.length), packet];
  }),
);

fuzz("a link hears the same however its bytes are cut, and closes on what is no packet", 1500, (random) => {
  const bytes = mutate(random, PIECES);
  const heardFrom = (chunks) => {
    const heard = [];
    const hear = (...packet) => heard.push(packet);
    const socket = {
      get isReadable() {
        return chunks.length > 0;
      },
      read: () => chunks.shift(),
      onReadable: (read) => Object.assign(socket, { wake: read }),
      destroy() {},
    };
    let fault = "";
    const closed = (error) => {
      fault = error.message;
    };
    new Link(socket, { clock: nodeClock, chunks: new ChunkPool(0) }, { urgent: hear, bulk: hear, closed });
    socket.wake();
    return fault || JSON.stringify(heard);
  };
  expect(heardFrom(chunksOf(random, bytes))).toBe(heardFrom([bytes]));
});

test("a hello with any part of the wrong type is refused with a reason", () => {
  const address = { host: "127.0.0.1", port: 1 };
  const helloOf = (name) => ({
    ...{ version: PROTOCOL_VERSION, name, member: name, boot: 1, address, list: "", forgets: ["gone"] },
    ...{ release: { version: "0.2.0", featureLevel: 1 }, clusterLevel: 1 },
    charter: { id: "id", founders: [{ member: "a", name: "a", address }] },
    nodes: [{ member: "a", name: "a", isLinked: true }],
  });
  expect(checkHello(helloOf("a"), helloOf("b"))).toEqual(helloOf("b"));
  for (const [path, said] of misshapings(helloOf("b")))
    expect(checkHello(helloOf("a"), said), path).toBeTypeOf("string");
});

const VALUES = ["0", "1", "-1", "0.5", "1e400", "64KiB", "9".repeat(30), "true", "none", "'a # b'", "a=[::1]:1,b=h:2"];
const MARKS = ["=", "#", '"', "'", "\n", "\r", ".", ".1", ",", "\0", "\ufeff", "__proto__", "$(A)", " ".repeat(200)];

test(
  "a settings file is taken, or refused in words",
  () => {
    const file = join(temporaryDirectory(), "weir.conf");
    const outcomes = new Set();
    return forSeeds(300, (random) => {
      const line = () => `${random.pick(SETTING_KEYS)}${random.pick(["", "", "", ".1"])} = ${random.pick(VALUES)}\n`;
      const text = line() + (random.percent(30) ? line() : "");
      writeFileSync(file, random.percent(60) ? mutate(random, text, MARKS) : text);
      const settings = unlessRefused([OperatorError], () => loadSettings({ file }));
      outcomes.add(typeof settings);
      for (const value of Object.values(settings ?? {}))
        if (typeof value === "number") expect(value).toBeLessThan(2 ** 53);
    }).then(() => expect(outcomes.size).toBe(2));
  },
  TIMEOUT_MS,
);

const PATTERNS = ["^(amq\\.gen.*|a[^b-d]{2,5})$", "(?i)^(?!x)\\bé+?[[:alpha:]\\d]\\x41", "((a|b)*c){3}\\Z"];
const SYNTAX = [..."()[]{}|*+?^$\\.-,", "(?:", "(?=", "(?<", "{1000}", "{9,1}", "\\x{", "\\Q", "[:", "\\1", "😀"];

fuzz("a pattern is refused, or answers", 500, (random) => {
  const pattern = unlessRefused([AmqpError], () =>
    NamePattern.of(String(mutate(random, random.pick(PATTERNS), SYNTAX))),
  );
  if (pattern) expect(pattern.test(String(mutate(random, "amq.gen-abc")))).toBeTypeOf("boolean");
});
