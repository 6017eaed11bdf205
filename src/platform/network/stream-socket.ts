import type net from "node:net";
import { type Address, endpointsOf, type Socket } from "./network.ts";
import { writeAll } from "./tcp-socket.ts";
import { isUnanswered } from "./tcp-table.ts";

/** A socket that is read and written through a Node stream: a TLS socket after its handshake, or a link to a peer. */
export class StreamSocket implements Socket {
  readonly local: Address;
  readonly remote: Address;
  readonly #socket: net.Socket;

  constructor(socket: net.Socket) {
    this.#socket = socket;
    ({ local: this.local, remote: this.remote } = endpointsOf(socket));
    // An error destroys the socket, which `hasEnded` reports.
    socket.on("error", () => {});
  }

  get isReadable(): boolean {
    return this.#socket.readableLength > 0 && !this.#socket.destroyed;
  }

  get bufferedBytes(): number {
    return this.#socket.readableLength;
  }

  get hasEnded(): boolean {
    return this.#socket.readableEnded || this.#socket.destroyed;
  }

  onReadable(listener: () => void): void {
    this.#socket.on("end", listener).on("close", listener);
    this.#socket.on("readable", () => {
      // Node announces the end of the stream only to someone who reads past the last byte.
      if (this.#socket.readableLength === 0) this.#socket.read();
      else listener();
    });
  }

  read(): Buffer | undefined {
    return this.#socket.read() ?? undefined;
  }

  write(chunks: readonly Buffer[], sent: () => void): void {
    writeAll(this.#socket, chunks, sent);
  }

  isUnanswered(): Promise<boolean> {
    return isUnanswered(this.#socket);
  }

  end(): void {
    this.#socket.end();
  }

  destroy(): void {
    this.#socket.destroy();
  }
}
