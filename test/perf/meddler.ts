import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";
import { FRAME_BODY, FRAME_HEADER_BYTES, FRAME_METHOD } from "../../src/amqp/frames.ts";
import { FrameStream } from "../../src/amqp/framing/frame-stream.ts";
import { decodeMethod } from "../../src/amqp/method-codec.ts";
import { readSequence } from "../../src/cli/perf/load/message.ts";

/**
 * A proxy to a broker, which passes on each delivery `copies(sequence)` times and notes the methods in both directions.
 * Bodies must fit one frame.
 */
export async function startMeddler(broker, { copies = (_sequence) => 1 } = {}) {
  const methods = [];
  const server = createServer((client) => {
    const upstream = connect(broker.port, "127.0.0.1");
    for (const socket of [client, upstream]) socket.setNoDelay(true).on("error", () => {});
    client.on("close", () => upstream.destroy());
    upstream.on("close", () => client.destroy());
    client.once("data", (protocolHeader) => {
      upstream.write(protocolHeader);
      onFrames(client, (_, bytes, method) => {
        if (method) methods.push({ from: "client", ...method });
        upstream.write(bytes);
      });
    });
    let delivery = [];
    onFrames(upstream, (type, bytes, method) => {
      if (method) methods.push({ from: "broker", ...method });
      if (method && method.name !== "basic.deliver") return client.write(bytes);
      delivery.push(bytes);
      if (type !== FRAME_BODY) return;
      for (let left = copies(readSequence(bytes, FRAME_HEADER_BYTES)); left > 0; left--)
        client.write(Buffer.concat(delivery));
      delivery = [];
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const { port } = server.address();
  const sent = (name) => methods.filter((method) => method.from === "client" && method.name === name);
  return { port, url: `amqp://127.0.0.1:${port}`, methods, sent };
}

function onFrames(socket, handle) {
  const frames = new FrameStream(1 << 20);
  socket.on("data", (chunk) => {
    frames.feed(chunk);
    while (frames.advance()) {
      const { type, bytes, start, end } = frames;
      const method = type === FRAME_METHOD ? decodeMethod(bytes.subarray(start, end)) : undefined;
      handle(type, bytes.subarray(start - FRAME_HEADER_BYTES, end + 1), method);
    }
  });
}
