import type net from "node:net";
import type tls from "node:tls";
import { assert } from "../assert.ts";
import type { Certificate } from "./certificate.ts";
import { type Address, endpointsOf, type Socket } from "./network.ts";
import { StreamSocket } from "./stream-socket.ts";
import { isUnanswered } from "./tcp-table.ts";

/** A client's TLS socket. It exists from the TCP connection on, and has nothing to read until `secured` is called. */
export class TlsSocket implements Socket {
  readonly local: Address;
  readonly remote: Address;
  certificate: Certificate | undefined;
  encryption: Socket["encryption"];
  readonly #tcp: net.Socket;
  #secure: StreamSocket | undefined;
  #listener: () => void = () => {};

  constructor(tcp: net.Socket) {
    ({ local: this.local, remote: this.remote } = endpointsOf(tcp));
    this.#tcp = tcp;
    // An error destroys the socket, which `hasEnded` reports.
    tcp.on("error", () => {}).on("close", () => this.#listener());
  }

  get isReadable(): boolean {
    return this.#secure?.isReadable ?? false;
  }

  get bufferedBytes(): number {
    return this.#secure?.bufferedBytes ?? 0;
  }

  get hasEnded(): boolean {
    return this.#secure?.hasEnded ?? this.#tcp.destroyed;
  }

  secured(socket: tls.TLSSocket, certificate: Certificate | undefined): void {
    socket.allowHalfOpen = true;
    socket.disableRenegotiation();
    // Node leaves a socket open after an error of TLS.
    socket.on("error", () => socket.destroy());
    this.certificate = certificate;
    this.encryption = { protocol: socket.getProtocol() ?? "", cipher: socket.getCipher().standardName };
    this.#secure = new StreamSocket(socket);
    this.#secure.onReadable(() => this.#listener());
  }

  onReadable(listener: () => void): void {
    this.#listener = listener;
  }

  read(): Buffer | undefined {
    return this.#secure?.read();
  }

  write(chunks: readonly Buffer[], sent: () => void): void {
    assert(this.#secure, "the client speaks first");
    this.#secure.write(chunks, sent);
  }

  isUnanswered(): Promise<boolean> {
    return isUnanswered(this.local, this.remote);
  }

  end(): void {
    if (this.#secure) this.#secure.end();
    else this.destroy();
  }

  destroy(): void {
    (this.#secure ?? this.#tcp).destroy();
  }
}
