import { AmqpError } from "../amqp/errors.ts";
import type { ReservationPool, Reservations } from "../flow/reservations.ts";

const MIN_UNFINISHED_BYTES = 256 * 1024 * 1024;
/** While others wait for its reservation, a message must gain this much in this time. */
const PROGRESS_BYTES = 64 * 1024;
const PROGRESS_MS = 5000;

/** The bodies that the channels of one connection have begun and not finished, and what they have reserved. */
export class UnfinishedBodies {
  readonly maxMessageBytes: number;
  readonly #reservations: Reservations;
  readonly #wake: () => void;
  readonly #limitBytes: number;
  /** By channel. */
  readonly #reservedBytes = new Map<object, number>();
  #allocatedBytes = 0;
  #gainedBytes = 0;
  #slowMs = 0;

  constructor(maxMessageBytes: number, reservations: Reservations, wake: () => void) {
    this.maxMessageBytes = maxMessageBytes;
    this.#reservations = reservations;
    this.#wake = wake;
    this.#limitBytes = Math.max(MIN_UNFINISHED_BYTES, 2 * maxMessageBytes);
  }

  get hasReserved(): boolean {
    return this.#reservedBytes.size > 0;
  }

  /** A connection with a reservation never waits for another: the frames that would free it lie behind this one. */
  reserve(owner: object, sizeBytes: number): boolean {
    if (this.#reservedBytes.has(owner)) return true;
    const pool = this.#reservations.poolFor(sizeBytes);
    if (this.hasReserved) pool.overdraw(sizeBytes);
    else if (pool.reserve(sizeBytes, this.#wake)) this.#slowMs = 0;
    else return false;
    this.#reservedBytes.set(owner, sizeBytes);
    return true;
  }

  stopWaiting(): void {
    for (const pool of this.#reservations.pools) pool.leaveLine(this.#wake);
  }

  allocate(sizeBytes: number): Buffer {
    if (this.#allocatedBytes + sizeBytes > this.#limitBytes) {
      throw new AmqpError("RESOURCE_ERROR", `this connection's unfinished messages exceed ${this.#limitBytes} bytes`);
    }
    this.#allocatedBytes += sizeBytes;
    return Buffer.allocUnsafe(sizeBytes);
  }

  gained(bytes: number): void {
    this.#gainedBytes += bytes;
  }

  free(owner: object, body: Buffer | undefined): void {
    this.#allocatedBytes -= body?.length ?? 0;
    const reservedBytes = this.hasReserved ? this.#reservedBytes.get(owner) : undefined;
    if (reservedBytes === undefined) return;
    this.#reservedBytes.delete(owner);
    this.#reservations.poolFor(reservedBytes).release(reservedBytes);
  }

  /** Time has passed in which the client could have sent. Answers why it must go, if it keeps others waiting. */
  waited(elapsedMs: number): AmqpError | undefined {
    if (!this.hasReserved) return undefined;
    const pools: ReservationPool[] = [...this.#reservedBytes.values()].map((bytes) =>
      this.#reservations.poolFor(bytes),
    );
    this.#slowMs += elapsedMs;
    if (this.#gainedBytes >= PROGRESS_BYTES) {
      this.#gainedBytes = 0;
      this.#slowMs = 0;
    }
    if (this.#slowMs < PROGRESS_MS || !pools.some((pool) => pool.isContended)) return undefined;
    const slowly = `less than ${PROGRESS_BYTES} bytes in ${PROGRESS_MS} ms`;
    return new AmqpError(
      "RESOURCE_ERROR",
      `a large message came too slowly (${slowly}) while others waited for its room`,
    );
  }
}
