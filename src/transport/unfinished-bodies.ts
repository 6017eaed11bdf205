import { AmqpError, type ReplySymbol } from "../amqp/errors.ts";
import type { Cause } from "../flow/holds.ts";
import { HELD_BY_LARGE_MESSAGES, type ReservationPool, type Reservations } from "../flow/pools/reservations.ts";
import { HELD_BY_STAGING, type StagingPool } from "../flow/pools/staging-pool.ts";

/** While others wait for its room, a connection must send this much in this time. */
const PROGRESS_BYTES = 64 * 1024;
const PROGRESS_MS = 5000;

/**
 * The memory of what one connection has begun and not finished. One message at a time is its own, with a reservation
 * if it is large. Those that it interleaves with that one are staged, as its transactions are.
 */
export class UnfinishedBodies {
  readonly maxMessageBytes: number;
  /** The channel whose message is the connection's own. */
  first: object | undefined;
  /** What that message takes beyond its reservation. It counts with the connection's read buffers. */
  firstBytes = 0;
  /** While a transaction commits, it is not the client that keeps its room. */
  commitCount = 0;
  readonly #reservations: Reservations;
  readonly #staging: StagingPool;
  readonly #wake: () => void;
  #reservation: { readonly pool: ReservationPool; readonly bytes: number } | undefined;
  #receivedAtProgressBytes = 0;
  #slowMs = 0;

  constructor(maxMessageBytes: number, reservations: Reservations, staging: StagingPool, wake: () => void) {
    this.maxMessageBytes = maxMessageBytes;
    this.#reservations = reservations;
    this.#staging = staging;
    this.#wake = wake;
  }

  get hasReserved(): boolean {
    return this.#reservation !== undefined;
  }

  /** One that has must not wait for a reservation, whose holder may in turn be waiting for it to finish. */
  get hasStaged(): boolean {
    return this.#staging.bytesOf(this) > 0;
  }

  /** Reserves for the large body of `first`, or returns why that must wait. */
  reserve(bytes: number): Cause | undefined {
    const pool = this.#reservations.poolFor(bytes);
    this.#staging.leaveLine(this.#wake);
    if (!pool.reserve(bytes, this.#wake)) return HELD_BY_LARGE_MESSAGES;
    this.#reservation = { pool, bytes };
    this.#slowMs = 0;
    return undefined;
  }

  /** The message of `first` is whole, or given up. */
  endFirst(): void {
    const reservation = this.#reservation;
    this.first = undefined;
    this.firstBytes = 0;
    this.#reservation = undefined;
    reservation?.pool.release(reservation.bytes);
  }

  /** Returns why it must wait before it stages this much, if it must. */
  gateStaging(bytes: number): Cause | undefined {
    this.stopWaiting();
    return this.#staging.admits(this, bytes, this.#wake) ? undefined : HELD_BY_STAGING;
  }

  /** Throws `refusal` if the connection has staged all that it can. */
  stage(bytes: number, refusal: ReplySymbol | undefined): void {
    if (refusal && this.#staging.isExhaustedBy(this)) {
      const room = `the node has ${this.#staging.limitBytes} bytes for those of all connections`;
      throw new AmqpError(
        refusal,
        `the open transactions and unfinished messages of this connection are too large: ${room}`,
      );
    }
    if (!this.hasStaged && !this.hasReserved) this.#slowMs = 0;
    this.#staging.take(this, bytes);
  }

  unstage(bytes: number): void {
    if (bytes > 0) this.#staging.release(this, bytes);
  }

  stopWaiting(): void {
    for (const pool of this.#reservations.pools) pool.leaveLine(this.#wake);
    this.#staging.leaveLine(this.#wake);
  }

  /**
   * Time has passed in which the client could have sent, and it has sent `receivedBytes` since it connected. Returns
   * why it must go, if it keeps others waiting.
   */
  waited(elapsedMs: number, receivedBytes: number): AmqpError | undefined {
    this.#slowMs += elapsedMs;
    if (this.commitCount > 0 || receivedBytes >= this.#receivedAtProgressBytes + PROGRESS_BYTES) {
      this.#receivedAtProgressBytes = receivedBytes;
      this.#slowMs = 0;
    }
    if (this.#slowMs < PROGRESS_MS) return undefined;
    if (this.#reservation?.pool.isContended) return tooSlow("a large message");
    return this.#staging.isAwaited(this) ? tooSlow("a transaction or an interleaved message") : undefined;
  }
}

function tooSlow(what: string): AmqpError {
  const slowly = `less than ${PROGRESS_BYTES} bytes in ${PROGRESS_MS} ms`;
  return new AmqpError("RESOURCE_ERROR", `${what} came too slowly (${slowly}) while others waited for its room`);
}
