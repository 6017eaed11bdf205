import { AmqpError, type ReplySymbol } from "../amqp/errors.ts";
import type { Cause } from "../flow/holds.ts";
import { HELD_BY_LARGE_MESSAGES, type ReservationPool, type Reservations } from "../flow/pools/reservations.ts";
import { HELD_BY_STAGING, type StagingPool } from "../flow/pools/staging-pool.ts";

/** A connection that holds memory which others wait for is closed unless it sends this much in this time. */
const PROGRESS_BYTES = 64 * 1024;
const PROGRESS_MS = 5000;

/**
 * Accounts for the memory of what one connection has begun to send and not finished. Its channels may interleave the
 * frames of several messages. One of these is the *first*: it counts with the connection's read buffers, and needs a
 * reservation if it is large. The others, and the messages of open transactions, are *staged*: charged to the node's
 * staging pool.
 */
export class UnfinishedBodies {
  readonly maxMessageBytes: number;
  /** Whatever assembles the first message, or undefined if there is none. */
  first: object | undefined;
  /** The memory of the first message, apart from its reservation. */
  firstBytes = 0;
  /**
   * How many transactions are committing. Meanwhile it is the broker that holds their memory, so the client is not
   * timed.
   */
  commitCount = 0;
  /** Whether the broker has told the client not to send, by closing its windows. It is not timed then either. */
  isClientStopped = false;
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

  /**
   * A connection that has staged something must not wait for a reservation. The holder of that reservation may be
   * waiting for the staging pool, and both would wait for ever.
   */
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

  /** Releases the memory of the first message, which is complete or has been abandoned. */
  endFirst(): void {
    const reservation = this.#reservation;
    this.first = undefined;
    this.firstBytes = 0;
    this.#reservation = undefined;
    reservation?.pool.release(reservation.bytes);
  }

  /** Returns why the connection must wait before it stages this many bytes, or undefined if it may go on. */
  gateStaging(bytes: number): Cause | undefined {
    this.stopWaiting();
    return this.#staging.admits(this, bytes, this.#wake) ? undefined : HELD_BY_STAGING;
  }

  /**
   * Charges bytes to the staging pool. If this connection alone has exhausted the pool, waiting cannot help: it then
   * throws an error with the symbol `refusal`, unless that is undefined.
   */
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
   * Counts time in which the client could have sent. `receivedBytes` is its total since it connected. Returns the error
   * to close it with, if it is too slow while others wait for its memory.
   */
  waited(elapsedMs: number, receivedBytes: number): AmqpError | undefined {
    this.#slowMs += elapsedMs;
    if (
      this.commitCount > 0 ||
      this.isClientStopped ||
      receivedBytes >= this.#receivedAtProgressBytes + PROGRESS_BYTES
    ) {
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
