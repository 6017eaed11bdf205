import type { FastifyReply, FastifyRequest, RouteShorthandOptionsWithHandler } from "fastify";
import type { Budget } from "../../flow/budget.ts";
import type { Pool } from "../../flow/pools/pool.ts";
import { LARGE_BYTES } from "../../flow/pools/pools.ts";
import { ReservationPool } from "../../flow/pools/reservations.ts";
import { whenOver } from "../http/replies.ts";

type RouteHandler = (request: FastifyRequest, reply: FastifyReply) => Promise<unknown>;

/** Bounds the large bodies that are in memory at once. The others wait unread, in the order in which they came. */
export class LargeBodies {
  /** Uploads have a pool of their own, so that a slow one makes no AMQP publisher wait. */
  readonly #pool: ReservationPool;
  /** The handlers at work. One keeps its body in memory until it ends, even if its client has gone. */
  readonly #handling = new WeakMap<FastifyRequest, Promise<unknown>>();

  constructor(budget: Budget, pool: Pool) {
    this.#pool = new ReservationPool(budget, pool);
  }

  /** The options of a route that takes bodies of up to `bodyLimit` bytes. */
  route(bodyLimit: number, handle: RouteHandler): RouteShorthandOptionsWithHandler {
    return {
      bodyLimit,
      preParsing: async (request: FastifyRequest, reply: FastifyReply): Promise<void> => {
        const { "content-length": declared, "transfer-encoding": isChunked } = request.headers;
        const bytes = isChunked ? bodyLimit : Number(declared ?? 0);
        // A body over the limit needs no room, since it is refused before it is read.
        if (bytes > LARGE_BYTES && bytes <= bodyLimit) await this.#reserve(bytes, request, reply);
      },
      handler: (request: FastifyRequest, reply: FastifyReply): Promise<unknown> => {
        const answer = handle(request, reply);
        this.#handling.set(request, answer);
        return answer;
      },
    };
  }

  /** Never resolves for a client that leaves while it waits. */
  #reserve(bytes: number, request: FastifyRequest, reply: FastifyReply): Promise<void> {
    return new Promise((resolve) => {
      if (request.socket.destroyed) return;
      let isReserved = false;
      const ask = (): void => {
        isReserved ||= this.#pool.reserve(bytes, ask);
        if (isReserved) resolve();
      };
      void whenOver(reply).then(async () => {
        this.#pool.leaveLine(ask);
        const owedBytes = isReserved ? bytes : 0;
        isReserved = false;
        await Promise.allSettled([this.#handling.get(request)]);
        this.#pool.release(owedBytes);
      });
      ask();
    });
  }
}
