import { once } from "node:events";
import net from "node:net";
import { OperatorError } from "../operator-error.ts";
import type { Certificate } from "./certificate.ts";
import type { TlsTerminator } from "./tls-terminator.ts";

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface Endpoints {
  readonly local: Address;
  readonly remote: Address;
}

/** A socket that is read by pulling: while nobody calls `read`, TCP pushes back on the peer. */
export interface Socket extends Endpoints {
  /** The peer's certificate, once TLS has verified it. */
  readonly certificate?: Certificate;
  /** The client is a part of this node, and needs no login. No socket from a network has this. */
  readonly isTrusted?: boolean;
  /** What TLS has agreed on, such as `TLSv1.3` and `TLS_AES_256_GCM_SHA384`. */
  readonly encryption?: { readonly protocol: string; readonly cipher: string };
  /** Whether `read` may have something to give. */
  readonly isReadable: boolean;
  /** How much `read` has to give, if that is kept in this process. */
  readonly bufferedBytes?: number;
  /** Whether `read` will never give anything again. */
  readonly hasEnded: boolean;
  /** Calls `listener` whenever `isReadable` or `hasEnded` may have become true. */
  onReadable(listener: () => void): void;
  read(): Buffer | undefined;
  /** Tells the socket that the caller is done with the buffer that `read` last returned, so that it may be reused. */
  recycle?(): void;
  /** Calls `sent`, at once or later, when the kernel has the bytes or the socket has failed. */
  write(chunks: readonly Buffer[], sent: () => void): void;
  /** Whether the peer's host no longer acknowledges what is sent to it. */
  isUnanswered?(): Promise<boolean>;
  /** Sends what was written, then the end of the stream. */
  end(): void;
  destroy(): void;
}

export interface Server {
  readonly address: Address;
  /** Stops accepting. Open sockets stay open. */
  close(): void;
}

/**
 * Is told of a socket that waits for its PROXY header, and may end the wait with `destroy`. The function that it returns
 * is called when the wait is over, with the fault if the header was bad.
 */
export type ProxyWatch = (peer: Address, destroy: () => void) => (fault?: string) => void;

/** What comes before the client's protocol on a port. */
export interface PortLayers {
  /** A socket is handed over after its PROXY header, with the endpoints that this names. */
  readonly proxy?: ProxyWatch;
  /** A socket is handed over before its handshake, so that it is counted and timed from its first byte. */
  readonly tls?: TlsTerminator;
}

export interface Network {
  listen(address: Address, backlog: number, accept: (socket: Socket) => void, layers?: PortLayers): Promise<Server>;
  /**
   * For links between nodes: encrypts, and accepts only peers that have one of the secrets, of which there is at least
   * one. `refused` is called for a peer with another.
   */
  listenSecure(
    address: Address,
    secrets: () => readonly string[],
    accept: (socket: Socket) => void,
    refused: (host: string) => void,
  ): Promise<Server>;
  /** Fails with a WrongSecret if the other side answers and does not hold `secret`. Any other error names its cause. */
  connectSecure(address: Address, secret: string): Promise<Socket>;
}

export class WrongSecret extends Error {}

/** A listener on `::` sees an IPv4 address as `::ffff:10.0.0.1`. This returns it as its owner knows it. */
export function endpointsOf(socket: net.Socket): Endpoints {
  const unmapped = (host = ""): string => host.replace(/^::ffff:(?=\d+\.)/, "");
  return {
    local: { host: unmapped(socket.localAddress), port: socket.localPort ?? 0 },
    remote: { host: unmapped(socket.remoteAddress), port: socket.remotePort ?? 0 },
  };
}

export function formatAddress({ host, port }: Address): string {
  return net.isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

const LOOPBACK = new net.BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8, "ipv4");
LOOPBACK.addAddress("::1", "ipv6");

export function isLoopback({ host }: Address): boolean {
  return LOOPBACK.check(host, net.isIPv6(host) ? "ipv6" : "ipv4");
}

/** Takes the 4 or 16 bytes of an address. */
export function formatIpAddress(bytes: Buffer): string {
  if (bytes.length === 4) return bytes.join(".");
  return new net.SocketAddress({ address: bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:"), family: "ipv6" }).address;
}

export async function bind(server: net.Server, address: Address, backlog?: number): Promise<Server> {
  // Without a host Node listens on `::` too, but makes do with 0.0.0.0 where the kernel has no IPv6.
  const host = address.host === "::" ? undefined : address.host;
  await once(server.listen({ host, port: address.port, backlog }), "listening").catch((cause: Error) => {
    throw cannotListen(address, cause);
  });
  // A failed accept affects only the client that was connecting, so the server goes on.
  server.on("error", () => {});
  return {
    address: { host: address.host, port: (server.address() as net.AddressInfo).port },
    close: (): void => void server.close(),
  };
}

function cannotListen(address: Address, cause: NodeJS.ErrnoException): OperatorError {
  const reason = cause.code === "EADDRINUSE" ? "the port is in use" : cause.message;
  return new OperatorError(`cannot listen on ${formatAddress(address)}: ${reason}`, { cause });
}

/** Whether a listener on it is open on every address of the machine. */
export function isWildcard(host: string): boolean {
  return host === "0.0.0.0" || host === "::";
}
