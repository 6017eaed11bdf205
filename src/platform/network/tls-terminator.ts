import type net from "node:net";
import tls from "node:tls";
import type { Certificate } from "./certificate.ts";
import { certificateOf, type TlsListenerOptions } from "./tls.ts";

interface PendingHandshake {
  readonly client: string;
  readonly secured: (socket: tls.TLSSocket, certificate: Certificate | undefined) => void;
}

/** The server's side of TLS, for sockets that a port has accepted. Its options can be replaced while it serves. */
export class TlsTerminator {
  #options: TlsListenerOptions;
  /** It never listens. A new one also has new keys for session tickets, so no client gets past new rules by resuming. */
  #server: tls.Server;
  /** By the addresses of their sockets. Node offers no other way to find the TCP socket under a TLS socket. */
  readonly #handshakes = new Map<string, PendingHandshake>();

  constructor(options: TlsListenerOptions) {
    this.#options = options;
    this.#server = this.#serverFor(options);
  }

  get options(): TlsListenerOptions {
    return this.#options;
  }

  /** For the handshakes that begin from now on. */
  replace(options: TlsListenerOptions): void {
    this.#server = this.#serverFor(options);
    this.#options = options;
  }

  /** Calls `secured`, or closes the socket and reports why under the name `client`. */
  handshake(tcp: net.Socket, client: string, secured: PendingHandshake["secured"]): void {
    const [key, handshake] = [keyOf(tcp), { client, secured }];
    this.#handshakes.set(key, handshake);
    tcp.on("close", () => this.#handshakes.get(key) === handshake && this.#handshakes.delete(key));
    this.#server.emit("connection", tcp);
  }

  #serverFor(options: TlsListenerOptions): tls.Server {
    const server = tls.createServer({
      ...options.context,
      handshakeTimeout: options.handshakeTimeoutMs,
      requestCert: options.clientCertificate !== "ignored",
      // `certificateOf` decides, since Node would turn a client away without saying why.
      rejectUnauthorized: false,
    });
    const refuse = (socket: tls.TLSSocket, reason: string | undefined): void => {
      if (reason) options.refused(this.#handshakes.get(keyOf(socket))?.client ?? "unknown", reason);
      socket.destroy();
    };
    server.on("secureConnection", (socket: tls.TLSSocket) => {
      socket.disableRenegotiation();
      // Node leaves a socket open after an error of TLS.
      socket.on("error", () => socket.destroy());
      try {
        const handshake = this.#handshakes.get(keyOf(socket));
        if (handshake) handshake.secured(socket, certificateOf(socket, options));
        else socket.destroy();
      } catch (error) {
        refuse(socket, (error as Error).message);
      }
    });
    // Only OpenSSL's errors have a reason. A probe that just hangs up is not worth a line.
    return server.on("tlsClientError", (error: Error & { reason?: string }, socket) => refuse(socket, error.reason));
  }
}

function keyOf(socket: net.Socket): string {
  return `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress} ${socket.localPort}`;
}
