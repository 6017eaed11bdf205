import { hkdfSync } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import tls from "node:tls";
import {
  type Address,
  cannotListen,
  formatAddress,
  type Network,
  type Server,
  type Socket,
  WrongSecret,
} from "./network.ts";
import { Resolver } from "./resolver.ts";
import { StreamSocket } from "./stream-socket.ts";
import { READ_AHEAD_BYTES, TcpSocket } from "./tcp-socket.ts";
import { certificateOf, type TlsListenerOptions } from "./tls.ts";
import { TlsSocket } from "./tls-socket.ts";

const KEEPALIVE_IDLE_MS = 30_000;
const HANDSHAKE_TIMEOUT_MS = 2000;
const MAX_SECURE_CONNECTIONS = 64;
const CLIENT_SOCKETS = {
  noDelay: true,
  keepAlive: true,
  keepAliveInitialDelay: KEEPALIVE_IDLE_MS,
  highWaterMark: READ_AHEAD_BYTES,
} as const;
const TRY_EACH_ADDRESS = { autoSelectFamily: true } as const;
const PRE_SHARED_KEY_TLS = { minVersion: "TLSv1.3", ciphers: "TLS_AES_128_GCM_SHA256" } as const;

const resolver = new Resolver();

export const nodeNetwork: Network = {
  listen(address: Address, backlog: number, accept: (socket: Socket) => void): Promise<Server> {
    const server = net.createServer({ ...CLIENT_SOCKETS, pauseOnConnect: true });
    server.on("connection", (socket: net.Socket) => accept(new TcpSocket(socket)));
    return bind(server, address, backlog);
  },

  listenTls(
    address: Address,
    backlog: number,
    accept: (socket: Socket) => void,
    options: TlsListenerOptions,
  ): Promise<Server> {
    const server = tls.createServer({
      ...CLIENT_SOCKETS,
      ...options.context,
      handshakeTimeout: options.handshakeTimeoutMs,
      requestCert: options.clientCertificate !== "ignored",
      // `certificateOf` decides, since Node would turn a client away without saying why.
      rejectUnauthorized: false,
    });
    // The sockets that were handed to `accept`, by their addresses. Node offers no other way to find the TCP socket
    // that a TLS socket was made from.
    const accepted = new Map<string, TlsSocket>();
    const endsOf = (socket: net.Socket): string =>
      `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress}`;
    server.on("connection", (tcp: net.Socket) => {
      const [ends, socket] = [endsOf(tcp), new TlsSocket(tcp)];
      accepted.set(ends, socket);
      tcp.on("close", () => accepted.get(ends) === socket && accepted.delete(ends));
      accept(socket);
    });
    const refuse = (socket: tls.TLSSocket, reason: string | undefined): void => {
      const client = accepted.get(endsOf(socket))?.remote;
      if (reason) options.refused(client ? formatAddress(client) : "unknown", reason);
      socket.destroy();
    };
    server.on("secureConnection", (secure: tls.TLSSocket) => {
      try {
        const socket = accepted.get(endsOf(secure));
        if (socket) socket.secured(secure, certificateOf(secure, options));
        else secure.destroy();
      } catch (error) {
        refuse(secure, (error as Error).message);
      }
    });
    // Only OpenSSL's errors have a reason. A probe that just hangs up is not worth a line.
    server.on("tlsClientError", (error: Error & { reason?: string }, socket) => refuse(socket, error.reason));
    return bind(server, address, backlog);
  },

  listenSecure(
    address: Address,
    secret: string,
    accept: (socket: Socket) => void,
    refused: (host: string) => void,
  ): Promise<Server> {
    const key = keyOf(secret);
    const hosts = new WeakMap<tls.TLSSocket, string>();
    const server = tls.createServer({
      ...PRE_SHARED_KEY_TLS,
      noDelay: true,
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
      pskCallback(socket: tls.TLSSocket): Buffer {
        // By the time a handshake has failed, the socket has forgotten its peer.
        hosts.set(socket, socket.remoteAddress ?? "");
        return key;
      },
    });
    server.maxConnections = MAX_SECURE_CONNECTIONS;
    server.on("secureConnection", (socket: tls.TLSSocket) => accept(new StreamSocket(socket)));
    server.on("tlsClientError", (error: NodeJS.ErrnoException, socket: tls.TLSSocket) => {
      if (error.code === "ERR_SSL_BINDER_DOES_NOT_VERIFY") refused(hosts.get(socket) ?? "");
      socket.destroy();
    });
    return bind(server, address, MAX_SECURE_CONNECTIONS);
  },

  async connectSecure(address: Address, secret: string): Promise<Socket> {
    const addresses = await resolver.resolve(address.host);
    const socket = tls.connect({
      ...address,
      ...TRY_EACH_ADDRESS,
      lookup: (_host, _options, found) => process.nextTick(found, null, addresses),
      ...PRE_SHARED_KEY_TLS,
      pskCallback: () => ({ psk: keyOf(secret), identity: "weir" }),
      // With no authority trusted, a server that shows a certificate in place of the key is turned away.
      ca: [],
      rejectUnauthorized: true,
      checkServerIdentity: () => undefined,
    });
    try {
      await once(socket.setNoDelay(true), "secureConnect", { signal: AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS) });
      return new StreamSocket(socket);
    } catch (cause) {
      socket.destroy();
      throw connectError(cause as NodeJS.ErrnoException);
    }
  },
};

function connectError(cause: NodeJS.ErrnoException): Error {
  if (/^ERR_SSL_.*ALERT/.test(cause.code ?? "")) return new WrongSecret("the handshake was refused", { cause });
  if (cause.code === "ABORT_ERR") return new Error(`no answer within ${HANDSHAKE_TIMEOUT_MS} ms`, { cause });
  // For a name with several addresses, Node gives an error without a message.
  return cause instanceof AggregateError ? cause.errors[0] : cause;
}

function keyOf(secret: string): Buffer {
  return Buffer.from(hkdfSync("sha256", secret, "weir", "peer link", 32));
}

async function bind(server: net.Server, address: Address, backlog: number): Promise<Server> {
  await once(server.listen({ ...address, backlog }), "listening").catch((cause: Error) => {
    throw cannotListen(address, cause);
  });
  // A failed accept affects only the client that was connecting, so the server goes on.
  server.on("error", () => {});
  return {
    address: { host: address.host, port: (server.address() as net.AddressInfo).port },
    close: (): void => void server.close(),
  };
}
