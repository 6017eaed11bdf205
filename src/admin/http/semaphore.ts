import type { FastifyReply } from "fastify";
import type { Clock } from "../../platform/clock.ts";
import { HttpError } from "../api/errors.ts";
import { whenOver } from "./replies.ts";

/** A client that holds a permit this long and is still reading its reply is dropped, if others wait. */
const MAX_HOLD_MS = 20_000;

/** Bounds how many replies of one large kind are in memory at once. The others wait, in the order in which they came. */
export class Semaphore {
  readonly #clock: Clock;
  readonly #waiting = new Set<() => void>();
  #freeCount: number;

  constructor(clock: Clock, permitCount: number) {
    this.#clock = clock;
    this.#freeCount = permitCount;
  }

  /** Runs `work` with a permit, which is kept until the work is done and the reply is over. */
  async run<T>(reply: FastifyReply, work: () => Promise<T>): Promise<T> {
    const over = whenOver(reply);
    await this.#acquire(over);
    const watch = this.#clock.every(MAX_HOLD_MS, () => {
      if (this.#waiting.size > 0 && reply.raw.headersSent) reply.request.socket.destroy();
    });
    const working = work();
    void Promise.allSettled([working, over]).then(() => {
      watch.cancel();
      this.#release();
    });
    return working;
  }

  async #acquire(over: Promise<void>): Promise<void> {
    if (this.#freeCount > 0) {
      this.#freeCount--;
      return;
    }
    await new Promise<void>((resolve, reject) => {
      this.#waiting.add(resolve);
      void over.then(() => {
        if (this.#waiting.delete(resolve)) reject(new HttpError(503, "the request ended while it waited"));
      });
    });
  }

  #release(): void {
    const [next] = this.#waiting;
    if (next && this.#waiting.delete(next)) next();
    else this.#freeCount++;
  }
}
