import type { ChunkPool } from "../platform/chunk-pool.ts";
import type { Clock } from "../platform/clock.ts";
import type { Socket } from "../platform/network/network.ts";
import { Coalescer } from "../primitives/coalescer.ts";
import { Fifo } from "../primitives/fifo.ts";
import type { PacketPart } from "./packet.ts";
import { encodePacket, NO_BLOBS, type PacketListener, PacketStream } from "./packet.ts";

// A link carries two streams of packets, urgent and bulk, cut into pieces. Each piece begins with the number of its
// stream (1 byte) and its size (4 bytes).
const PIECE_HEADER_BYTES = 5;
const URGENT = 0;
const BULK = 1;
/** The most that an urgent packet waits behind, apart from the kernel's buffer. */
const MAX_BULK_PIECE_BYTES = 256 * 1024;
/** With this much waiting, those who can produce their packets later do. */
const FULL_BYTES = 1024 * 1024;
/** After this many packets the event loop gets a turn. A failover brings several for each queue, all at once. */
const PACKETS_PER_TURN = 250;

export interface LinkContext {
  readonly clock: Clock;
  readonly chunks: ChunkPool;
}

export interface LinkListener {
  readonly urgent: PacketListener;
  readonly bulk: PacketListener;
  /** There is room again. */
  drained(): void;
  /** `fault` is set if the other side sent what is no packet. */
  closed(fault: Error | undefined): void;
}

/** One connection between two nodes. Bulk packets arrive in order, and urgent ones overtake them. */
export class Link {
  listener: LinkListener;
  /** Set by every read and every packet, for the failure detector to look at and clear. */
  hasHeard = false;
  readonly #socket: Socket;
  readonly #chunks: ChunkPool;
  readonly #flushSoon: Coalescer;
  readonly #urgent: Buffer[] = [];
  readonly #bulk = new Fifo<PacketPart>();
  readonly #resumeSoon: Coalescer;
  readonly #streams: readonly PacketStream[];
  readonly #header: Buffer = Buffer.alloc(PIECE_HEADER_BYTES);
  /** Each hands a packet to the listener. The socket is not read while any wait. */
  #arrived = new Fifo<() => void>();
  #packetsUntilPause = PACKETS_PER_TURN;
  #headerBytes = 0;
  #pieceLeftBytes = 0;
  #bulkBytes = 0;
  /** How much of the first part in `#bulk` has been written. */
  #bulkSentBytes = 0;
  #isWriting = false;
  #isEnding = false;
  #isClosed = false;

  constructor(socket: Socket, { clock, chunks }: LinkContext, listener: LinkListener) {
    this.#socket = socket;
    this.#chunks = chunks;
    this.listener = listener;
    this.#flushSoon = Coalescer.untilLoopTurns(clock, () => this.#flush());
    this.#resumeSoon = Coalescer.untilLoopTurns(clock, () => {
      this.#packetsUntilPause = PACKETS_PER_TURN;
      this.#read();
    });
    this.#streams = (["urgent", "bulk"] as const).map(
      (stream) =>
        new PacketStream(chunks, (head, blobs) => this.#arrived.push(() => this.listener[stream](head, blobs))),
    );
    socket.onReadable(() => this.#read());
  }

  get unsentBytes(): number {
    return this.#bulkBytes;
  }

  get hasRoom(): boolean {
    return this.#bulkBytes < FULL_BYTES;
  }

  sendUrgent(head: object): void {
    for (const { bytes } of encodePacket(head, NO_BLOBS)) this.#urgent.push(bytes);
    this.#flushSoon.request();
  }

  send(head: object, blobs: readonly Buffer[] = NO_BLOBS): void {
    if (this.#isClosed) return;
    for (const part of encodePacket(head, blobs, this.#chunks)) {
      this.#bulk.push(part);
      this.#bulkBytes += part.bytes.length;
    }
    this.#flushSoon.request();
  }

  /** Takes back the handling of packets that came too early. They run soon, in order, and before any later packet. */
  putBack(deliveries: readonly (() => void)[]): void {
    const later = this.#arrived;
    this.#arrived = new Fifo();
    for (const deliver of [...deliveries, ...later]) this.#arrived.push(deliver);
    this.#resumeSoon.request();
  }

  /** Closes once what is waiting has been written, and hears nothing more. */
  end(): void {
    this.#isEnding = true;
    this.#flushSoon.request();
  }

  close(fault?: Error): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#socket.destroy();
    this.listener.closed(fault);
  }

  #read(): void {
    while (this.#deliverArrived()) {
      if (!this.#socket.isReadable) {
        if (this.#socket.hasEnded) this.close();
        return;
      }
      this.hasHeard = true;
      try {
        this.#cut(this.#socket.read() as Buffer);
      } catch (fault) {
        this.close(fault as Error);
      }
    }
  }

  /** Returns whether to read on. It runs outside the `try`, since a fault of our own must not pass for the peer's. */
  #deliverArrived(): boolean {
    while (!this.#isClosed && this.#arrived.length > 0) {
      if (this.#packetsUntilPause === 0) {
        this.#resumeSoon.request();
        return false;
      }
      this.#packetsUntilPause--;
      this.hasHeard = true;
      const deliver = this.#arrived.shift();
      if (!this.#isEnding) deliver?.();
    }
    return !this.#isClosed;
  }

  #cut(chunk: Buffer): void {
    for (let at = 0; at < chunk.length; ) {
      if (this.#headerBytes < PIECE_HEADER_BYTES) {
        const copied = chunk.copy(this.#header, this.#headerBytes, at);
        at += copied;
        this.#headerBytes += copied;
        if (this.#headerBytes < PIECE_HEADER_BYTES) return;
        this.#pieceLeftBytes = this.#header.readUInt32BE(1);
      }
      const stream = this.#streams[this.#header.readUInt8()];
      if (!stream) throw new RangeError("a piece of no known stream");
      const piece = chunk.subarray(at, at + this.#pieceLeftBytes);
      stream.feed(piece);
      at += piece.length;
      this.#pieceLeftBytes -= piece.length;
      if (this.#pieceLeftBytes === 0) this.#headerBytes = 0;
    }
  }

  #flush(): void {
    if (this.#isWriting || this.#isClosed) return;
    const wasFull = !this.hasRoom;
    const finished: Buffer[] = [];
    const parts = [...piece(URGENT, this.#urgent.splice(0)), ...piece(BULK, this.#takeBulk(finished))];
    if (parts.length === 0) {
      if (this.#isEnding) this.#socket.end();
      return;
    }
    this.#isWriting = true;
    this.#socket.write(parts, () => {
      for (const chunk of finished) this.#chunks.giveBack(chunk);
      this.#isWriting = false;
      this.#flush();
    });
    if (wasFull && this.hasRoom) this.listener.drained();
  }

  /** Adds to `finished` the shared chunks whose last bytes it takes. */
  #takeBulk(finished: Buffer[]): Buffer[] {
    const parts: Buffer[] = [];
    let roomBytes = MAX_BULK_PIECE_BYTES;
    for (let next = this.#bulk.first; next && roomBytes > 0; next = this.#bulk.first) {
      const { bytes, chunk } = next;
      const isWhole = this.#bulkSentBytes === 0 && bytes.length <= roomBytes;
      const part = isWhole ? bytes : bytes.subarray(this.#bulkSentBytes, this.#bulkSentBytes + roomBytes);
      parts.push(part);
      roomBytes -= part.length;
      this.#bulkBytes -= part.length;
      this.#bulkSentBytes = (this.#bulkSentBytes + part.length) % bytes.length;
      if (this.#bulkSentBytes > 0) continue;
      this.#bulk.shift();
      if (chunk) finished.push(chunk);
    }
    return parts;
  }
}

function piece(stream: number, parts: Buffer[]): Buffer[] {
  if (parts.length === 0) return parts;
  const header = Buffer.allocUnsafe(PIECE_HEADER_BYTES);
  header.writeUInt8(stream);
  header.writeUInt32BE(
    parts.reduce((total, part) => total + part.length, 0),
    1,
  );
  return [header, ...parts];
}
