import { constants, hkdfSync } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import tls from "node:tls";
import {
  type Address,
  bind,
  type Endpoints,
  endpointsOf,
  type Network,
  type PortLayers,
  type Server,
  type Socket,
  WrongSecret,
} from "./network.ts";
import { readProxyHeader } from "./proxy-protocol.ts";
import { Resolver } from "./resolver.ts";
import { StreamSocket } from "./stream-socket.ts";
import { READ_AHEAD_BYTES, TcpSocket } from "./tcp-socket.ts";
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
  listen(
    address: Address,
    backlog: number,
    accept: (socket: Socket) => void,
    layers: PortLayers = {},
  ): Promise<Server> {
    const server = net.createServer({ ...CLIENT_SOCKETS, pauseOnConnect: true });
    server.on("connection", (tcp: net.Socket) => {
      const proceed = (endpoints: Endpoints): void =>
        accept(layers.tls ? new TlsSocket(tcp, endpoints, layers.tls) : new TcpSocket(tcp, endpoints));
      if (layers.proxy) readProxyHeader(tcp, layers.proxy, proceed);
      else proceed(endpointsOf(tcp));
    });
    return bind(server, address, backlog);
  },

  listenSecure(
    address: Address,
    secrets: () => readonly string[],
    accept: (socket: Socket) => void,
    refused: (host: string) => void,
  ): Promise<Server> {
    const hosts = new WeakMap<tls.TLSSocket, string>();
    const server = tls.createServer({
      ...PRE_SHARED_KEY_TLS,
      noDelay: true,
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
      // With a session ticket, a peer could get in again after its secret has been withdrawn.
      secureOptions: constants.SSL_OP_NO_TICKET,
      pskCallback(socket: tls.TLSSocket, identity: string): Buffer {
        // By the time a handshake has failed, the socket has forgotten its peer.
        hosts.set(socket, endpointsOf(socket).remote.host);
        // With a key that is not the peer's, the handshake fails in the way that both sides know for a wrong secret.
        return keyOf(secrets().find((secret) => identityOf(secret) === identity) ?? (secrets()[0] as string));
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
      pskCallback: () => ({ psk: keyOf(secret), identity: identityOf(secret) }),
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

/**
 * Tells the other side which of its secrets to use. It is sent in the clear, and lets an observer test a guess, as
 * the rest of the handshake does anyway.
 */
function identityOf(secret: string): string {
  return `weir ${Buffer.from(hkdfSync("sha256", secret, "weir", "peer identity", 8)).toString("hex")}`;
}
