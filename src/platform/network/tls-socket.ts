import type net from "node:net";
import type tls from "node:tls";
import { assert } from "../assert.ts";
import type { Certificate } from "./certificate.ts";
import { type Address, type Endpoints, formatAddress, type Socket } from "./network.ts";
import { StreamSocket } from "./stream-socket.ts";
import type { TlsTerminator } from "./tls-terminator.ts";

/** A client's TLS socket. It exists from the TCP connection on, and has nothing to read before its handshake. */
export class TlsSocket implements Socket {
  readonly local: Address;
  readonly remote: Address;
  certificate: Certificate | undefined;
  encryption: Socket["encryption"];
  readonly #tcp: net.Socket;
  #secure: StreamSocket | undefined;
  #listener: () => void = () => {};

  constructor(tcp: net.Socket, { local, remote }: Endpoints, terminator: TlsTerminator) {
    this.local = local;
    this.remote = remote;
    this.#tcp = tcp;
    // An error destroys the socket, which `hasEnded` reports.
    tcp.on("error", () => {}).on("close", () => this.#listener());
    terminator.handshake(tcp, formatAddress(remote), (socket, certificate) => this.#secured(socket, certificate));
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

  async isUnanswered(): Promise<boolean> {
    return this.#secure?.isUnanswered() ?? false;
  }

  end(): void {
    if (this.#secure) this.#secure.end();
    else this.destroy();
  }

  destroy(): void {
    (this.#secure ?? this.#tcp).destroy();
  }

  #secured(socket: tls.TLSSocket, certificate: Certificate | undefined): void {
    socket.allowHalfOpen = true;
    this.certificate = certificate;
    this.encryption = { protocol: socket.getProtocol() ?? "", cipher: socket.getCipher().standardName };
    this.#secure = new StreamSocket(socket);
    this.#secure.onReadable(() => this.#listener());
  }
}
