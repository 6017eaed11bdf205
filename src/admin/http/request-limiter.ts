import type { Server } from "node:http";
import type { Socket } from "node:net";
import type { FastifyReply } from "fastify";
import { HttpError } from "../api/errors.ts";
import { whenOver } from "./replies.ts";

const MAX_CONNECTIONS = 128;
/** Fewer, so that there is always an idle connection to give way to a probe. */
const MAX_REQUESTS = 112;

/** Bounds the connections and the requests of one service, in a way that locks no newcomer out. */
export class RequestLimiter {
  /** How many admitted requests each has, the least recently used first. */
  readonly #sockets = new Map<Socket, number>();
  #requestCount = 0;

  constructor(server: Server) {
    server.on("connection", (socket: Socket) => this.#accept(socket));
  }

  /** Keeps the connection open until the reply is over. A request that is answered at once needs no admission. */
  admit(reply: FastifyReply): void {
    if (this.#requestCount >= MAX_REQUESTS) throw new HttpError(503, `${MAX_REQUESTS} requests are under way already`);
    const { socket } = reply.request;
    this.#count(socket, 1);
    void whenOver(reply).then(() => this.#count(socket, -1));
  }

  /** Counts a socket as an idle connection during its TLS handshake. Returns the function to call after that. */
  holdPlace(tcp: Socket): () => void {
    this.#accept(tcp);
    return () => void this.#sockets.delete(tcp);
  }

  closeAll(): void {
    for (const socket of this.#sockets.keys()) socket.destroy();
  }

  #accept(socket: Socket): void {
    for (const [other, requestCount] of this.#sockets) {
      if (this.#sockets.size < MAX_CONNECTIONS) break;
      if (requestCount > 0) continue;
      this.#sockets.delete(other);
      other.destroy();
    }
    this.#sockets.set(socket, 0);
    // Each pipelined request listens for the end of its socket.
    socket.setMaxListeners(0).once("close", () => this.#sockets.delete(socket));
  }

  #count(socket: Socket, change: number): void {
    this.#requestCount += change;
    const requestCount = this.#sockets.get(socket);
    if (requestCount === undefined) return;
    this.#sockets.delete(socket);
    this.#sockets.set(socket, requestCount + change);
  }
}
