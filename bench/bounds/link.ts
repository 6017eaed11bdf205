import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { AMQP_FRAME, AMQP_HEADER, SASL_FRAME, SASL_HEADER } from "../../src/amqp10/frames/constants.ts";
import { encodeFrame } from "../../src/amqp10/frames/encode.ts";
import { FrameReader } from "../../src/amqp10/frames/frame-reader.ts";
import { readFlow } from "../../src/amqp10/frames/performatives.ts";
import { allowanceLeft } from "../../src/amqp10/frames/serial.ts";
import { DispositionFrame, TRANSFER_HEAD_BYTES, writeTransferHead } from "../../src/amqp10/frames/transfer.ts";
import { ValueDecoder } from "../../src/amqp10/types/decoder.ts";
import { DESCRIPTORS } from "../../src/amqp10/types/descriptors.ts";
import { ValueEncoder } from "../../src/amqp10/types/encoder.ts";

const MAX_FRAME_BYTES = 128 * 1024;
const disposition = new DispositionFrame();

/** A connection of AMQP 1.0 with one link, which sends durable messages as fast as its credit allows. */
export class SendingLink {
  acceptedCount = 0;
  sentCount = 0;
  readonly #socket: Socket;
  readonly #frames = new FrameReader(MAX_FRAME_BYTES);
  readonly #payload: Buffer;
  #credit = 0;
  #limit = 0;

  /** Resolves when the link has credit. */
  static async open(port: number, queue: string, bodyBytes: number): Promise<SendingLink> {
    const link = new SendingLink(connect({ host: "127.0.0.1", port, noDelay: true }), bodyBytes);
    link.#socket.write(handshake(queue));
    while (link.#credit === 0) await once(link.#socket, "data");
    return link;
  }

  private constructor(socket: Socket, bodyBytes: number) {
    const out = new ValueEncoder().descriptor(DESCRIPTORS.header);
    const mark = out.beginList();
    out.boolean(true).endList(mark, 1).descriptor(DESCRIPTORS.data).binary(Buffer.alloc(bodyBytes));
    this.#payload = out.finish();
    this.#socket = socket;
    this.#frames.expectsHeader = true;
    // It ends when the broker is killed.
    socket.on("error", () => {}).on("data", (chunk: Buffer) => this.#read(chunk));
  }

  /** Sends until this many have gone in all. */
  sendUpTo(count: number): void {
    this.#limit = count;
    const payload = this.#payload;
    const moreCount = Math.min(this.#credit, count - this.sentCount);
    if (moreCount <= 0) return;
    const bytes = Buffer.allocUnsafe(moreCount * (TRANSFER_HEAD_BYTES + payload.length));
    for (let at = 0; at < bytes.length; this.#credit--) {
      const head = { channel: 0, handle: 0, deliveryId: this.sentCount++, isSettled: false };
      at = writeTransferHead(bytes, at, head, payload.length, false);
      at += payload.copy(bytes, at);
    }
    this.#socket.write(bytes);
  }

  #read(chunk: Buffer): void {
    const frames = this.#frames;
    for (frames.feed(chunk); frames.advance(); ) {
      if (frames.kind === "header") continue;
      if (frames.end > frames.start) this.#take(new ValueDecoder(frames.bytes, frames.start, frames.end));
    }
    this.sendUpTo(this.#limit);
  }

  #take(input: ValueDecoder): void {
    const descriptor = input.descriptor();
    if (descriptor === DESCRIPTORS.saslOutcome) this.#frames.expectsHeader = true;
    if (descriptor === DESCRIPTORS.flow) {
      const { linkCredit, deliveryCount = 0 } = readFlow(input);
      if (linkCredit !== undefined) this.#credit = allowanceLeft(linkCredit, deliveryCount, this.sentCount);
    } else if (descriptor === DESCRIPTORS.disposition) {
      disposition.read(input);
      if (disposition.state !== DESCRIPTORS.accepted) throw new Error("a message was not accepted");
      this.acceptedCount += disposition.last - disposition.first + 1;
    } else if (descriptor >= DESCRIPTORS.detach && descriptor <= DESCRIPTORS.close) {
      throw new Error("the broker has ended a link");
    }
  }
}

function handshake(queue: string): Buffer {
  const frame = (type: number, descriptor: number, count: number, write: (out: ValueEncoder) => unknown): Buffer =>
    Buffer.from(encodeFrame(type, 0, descriptor, count, write));
  return Buffer.concat([
    SASL_HEADER,
    frame(SASL_FRAME, DESCRIPTORS.saslInit, 1, (out) => out.symbol("ANONYMOUS")),
    AMQP_HEADER,
    frame(AMQP_FRAME, DESCRIPTORS.open, 1, (out) => out.string("bounds")),
    frame(AMQP_FRAME, DESCRIPTORS.begin, 4, (out) => out.null().uint(0).uint(1).uint(1)),
    frame(AMQP_FRAME, DESCRIPTORS.attach, 7, (out) => {
      const mark = out
        .string("link")
        .uint(0)
        .boolean(false)
        .null()
        .null()
        .null()
        .descriptor(DESCRIPTORS.target)
        .beginList();
      out.string(`/queues/${queue}`).endList(mark, 1);
    }),
  ]);
}
