import { Duplex } from "node:stream";
import type { Address, Socket } from "./network.ts";

/** As much as one read of a TCP socket gives. */
const MAX_READ_BYTES = 64 * 1024;

/** The server's end of a connection from a client in this process. As over TCP, an end that does not read slows the other. */
export class InProcessSocket implements Socket {
  readonly local: Address;
  readonly remote: Address;
  readonly isTrusted: boolean;
  /** The client's end. */
  readonly client: Duplex;
  /** The client's write that is being read. It gets to make its next when `done` is called. */
  #incoming: { bytes: Buffer; readonly done: () => void } | undefined;
  /** The callbacks of our writes that wait for the client to read. */
  #unsent: (() => void)[] = [];
  #isEnded = false;
  #listener: () => void = () => {};

  constructor(local: Address, remote: Address, isTrusted: boolean) {
    this.local = local;
    this.remote = remote;
    this.isTrusted = isTrusted;
    this.client = new Duplex({
      read: () => this.#noteSent(),
      writev: (writes, done) => {
        this.#incoming = { bytes: Buffer.concat(writes.map(({ chunk }) => chunk)), done };
        this.#listener();
      },
      destroy: (error, done) => {
        this.#incoming = undefined;
        this.#noteSent();
        this.#listener();
        done(error);
      },
    });
  }

  get isReadable(): boolean {
    return this.#incoming !== undefined;
  }

  get hasEnded(): boolean {
    return this.client.destroyed;
  }

  onReadable(listener: () => void): void {
    this.#listener = listener;
  }

  read(): Buffer | undefined {
    const incoming = this.#incoming;
    if (!incoming) return undefined;
    const chunk = incoming.bytes.subarray(0, MAX_READ_BYTES);
    incoming.bytes = incoming.bytes.subarray(chunk.length);
    if (incoming.bytes.length > 0) return chunk;
    this.#incoming = undefined;
    incoming.done();
    return chunk;
  }

  /** The client gets the bytes in a later turn of the event loop, so that its code never runs inside the server's. */
  write(chunks: readonly Buffer[], sent: () => void): void {
    const bytes = Buffer.concat(chunks);
    const isLate = this.#isEnded;
    setImmediate(() => {
      this.#unsent.push(sent);
      if (isLate || this.client.destroyed || this.client.push(bytes)) this.#noteSent();
    });
  }

  end(): void {
    if (!this.#isEnded) setImmediate(() => this.client.push(null));
    this.#isEnded = true;
  }

  destroy(): void {
    this.client.destroy(new Error("closed by the other side"));
  }

  #noteSent(): void {
    for (const sent of this.#unsent.splice(0)) sent();
  }
}
