import { HEARTBEAT_FRAME } from "../amqp/frames.ts";
import type { Socket } from "../platform/network/network.ts";
import type { Outbox } from "./outbox.ts";
import type { Reader } from "./reader.ts";

/** Time is counted in ticks, which a stall of the broker does not add to, so no client is blamed for one. */
export const TICK_MS = 250;
const PROBE_MS = 1000;
const HOST_CHECK_MS = 2000;
/** For a paused client whose heartbeats allow more, or that has none. */
const MAX_UNANSWERED_MS = 60_000;

/** The heartbeats of one connection, in both directions. */
export class Heartbeats {
  readonly #timeoutMs: number;
  readonly #reader: Reader;
  readonly #outbox: Outbox;
  readonly #socket: Socket;
  #pausedMs = 0;
  #unansweredMs = 0;
  #unheardMs = 0;
  #unspokenMs = 0;

  /** `heartbeatSeconds` is 0 if none were agreed on. */
  constructor(heartbeatSeconds: number, reader: Reader, outbox: Outbox, socket: Socket) {
    this.#socket = socket;
    this.#timeoutMs = heartbeatSeconds === 0 ? Number.POSITIVE_INFINITY : heartbeatSeconds * 1000;
    this.#reader = reader;
    this.#outbox = outbox;
  }

  get isClientSilent(): boolean {
    return this.#unheardMs > 2 * this.#timeoutMs;
  }

  /** A paused client's heartbeats are not read, but its host must still acknowledge ours. */
  get isHostGone(): boolean {
    return this.#unansweredMs > Math.min(2 * this.#timeoutMs, MAX_UNANSWERED_MS);
  }

  /** `isPaused` forces heartbeats: while we do not read, only a failed write shows that the client has died. */
  tick(isPaused: boolean): void {
    this.#unheardMs = this.#reader.hasRead || !this.#reader.isListening ? 0 : this.#unheardMs + TICK_MS;
    this.#unspokenMs = this.#outbox.hasWritten || this.#outbox.pendingBytes > 0 ? TICK_MS : this.#unspokenMs + TICK_MS;
    this.#reader.hasRead = false;
    this.#outbox.hasWritten = false;
    if (this.#unspokenMs >= this.#timeoutMs / 2 || (isPaused && this.#unspokenMs >= PROBE_MS)) {
      this.#outbox.send(HEARTBEAT_FRAME);
    }
    this.#pausedMs = isPaused ? this.#pausedMs + TICK_MS : 0;
    if (!isPaused) this.#unansweredMs = 0;
    else if (this.#pausedMs % HOST_CHECK_MS === 0) void this.#checkHost();
  }

  async #checkHost(): Promise<void> {
    const isUnanswered = await this.#socket.isUnanswered?.();
    this.#unansweredMs = isUnanswered ? this.#unansweredMs + HOST_CHECK_MS : 0;
  }
}
