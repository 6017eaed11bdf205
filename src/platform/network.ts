import { once } from "node:events";
import net from "node:net";
import { OperatorError } from "./operator-error.ts";

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** A socket that is read by pulling: while nobody calls `read`, TCP pushes back on the peer. */
export interface Socket {
  readonly local: Address;
  readonly remote: Address;
  /** Whether `read` has something to give. */
  readonly isReadable: boolean;
  /** Whether `read` will never give anything again. */
  readonly hasEnded: boolean;
  /** Calls `listener` whenever `isReadable` or `hasEnded` may have become true. */
  onReadable(listener: () => void): void;
  read(): Buffer | undefined;
  /** Calls `sent` once the kernel has the bytes, or the socket has failed. */
  write(chunks: readonly Buffer[], sent: () => void): void;
  /** Sends what was written, then the end of the stream. */
  end(): void;
  destroy(): void;
}

export interface Server {
  readonly address: Address;
  /** Stops accepting. Open sockets stay open. */
  close(): void;
}

export interface Network {
  listen(address: Address, backlog: number, accept: (socket: Socket) => void): Promise<Server>;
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

export function cannotListen(address: Address, cause: NodeJS.ErrnoException): OperatorError {
  const reason = cause.code === "EADDRINUSE" ? "the port is in use" : cause.message;
  return new OperatorError(`cannot listen on ${formatAddress(address)}: ${reason}`, { cause });
}

const KEEPALIVE_IDLE_MS = 30_000;

export const nodeNetwork: Network = {
  async listen(address: Address, backlog: number, accept: (socket: Socket) => void): Promise<Server> {
    const server = net.createServer({
      allowHalfOpen: true,
      noDelay: true,
      keepAlive: true,
      keepAliveInitialDelay: KEEPALIVE_IDLE_MS,
      // Node then reads one chunk ahead of us and no more.
      highWaterMark: 1,
    });
    server.on("connection", (socket: net.Socket) => accept(new NodeSocket(socket)));
    await once(server.listen({ ...address, backlog }), "listening").catch((cause: Error) => {
      throw cannotListen(address, cause);
    });
    // A failed accept costs the one client that was knocking.
    server.on("error", () => {});
    return {
      address: { host: address.host, port: (server.address() as net.AddressInfo).port },
      close: (): void => void server.close(),
    };
  },
};

class NodeSocket implements Socket {
  readonly local: Address;
  readonly remote: Address;
  readonly #socket: net.Socket;

  constructor(socket: net.Socket) {
    this.#socket = socket;
    this.local = { host: socket.localAddress ?? "", port: socket.localPort ?? 0 };
    this.remote = { host: socket.remoteAddress ?? "", port: socket.remotePort ?? 0 };
    // An error destroys the socket, which `hasEnded` reports.
    socket.on("error", () => {});
  }

  get isReadable(): boolean {
    return this.#socket.readableLength > 0 && !this.#socket.destroyed;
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
    const last = chunks.length - 1;
    this.#socket.cork();
    for (const [i, chunk] of chunks.entries()) this.#socket.write(chunk, i === last ? sent : undefined);
    this.#socket.uncork();
  }

  end(): void {
    this.#socket.end();
  }

  destroy(): void {
    this.#socket.destroy();
  }
}
