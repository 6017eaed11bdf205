import type { Socket } from "../platform/network/network.ts";
import type { Outbox } from "./outbox.ts";
import type { Reader } from "./reader.ts";

/** Time-outs count ticks and do not read a clock. So if the broker itself stalls, no client times out for that. */
export const TICK_MS = 250;
/** A client is paused while the broker does not read it. It is then sent a heartbeat at least this often. */
const PROBE_MS = 1000;
/** How often the kernel is asked whether a paused client's host still acknowledges what is sent to it. */
const HOST_CHECK_MS = 2000;
/** How long that host may fail to, even if the client's heartbeats allow more or it has none. */
const MAX_UNANSWERED_MS = 60_000;

/** What a protocol has agreed on with its client. A time is infinite if there are no heartbeats in that direction. */
export interface HeartbeatRules {
  readonly frame: Buffer;
  /** The frame is sent when nothing else has been for this long. */
  readonly sendAfterMs: number;
  /** A client that sends nothing for longer than this is taken to be dead. */
  readonly maxSilenceMs: number;
  /** Whether such a client is told why it is closed. Otherwise its socket is just dropped. */
  readonly explainsTimeout?: boolean;
}

/** The heartbeats of one connection, in both directions. */
export class Heartbeats {
  readonly #rules: HeartbeatRules;
  readonly #reader: Reader;
  readonly #outbox: Outbox;
  readonly #socket: Socket;
  #pausedMs = 0;
  #unansweredMs = 0;
  #sinceReadMs = 0;
  #sinceWriteMs = 0;

  constructor(rules: HeartbeatRules, reader: Reader, outbox: Outbox, socket: Socket) {
    this.#socket = socket;
    this.#rules = rules;
    this.#reader = reader;
    this.#outbox = outbox;
  }

  get explainsTimeout(): boolean {
    return this.#rules.explainsTimeout === true;
  }

  get isClientSilent(): boolean {
    return this.#sinceReadMs > this.#rules.maxSilenceMs;
  }

  /** A paused client's heartbeats are not read, but its host must still acknowledge ours. */
  get isHostGone(): boolean {
    return this.#unansweredMs > Math.min(this.#rules.maxSilenceMs, MAX_UNANSWERED_MS);
  }

  /** `isPaused` forces heartbeats: while we do not read, only a failed write shows that the client has died. */
  tick(isPaused: boolean): void {
    this.#sinceReadMs = this.#reader.hasRead || !this.#reader.isListening ? 0 : this.#sinceReadMs + TICK_MS;
    this.#sinceWriteMs =
      this.#outbox.hasWritten || this.#outbox.pendingBytes > 0 ? TICK_MS : this.#sinceWriteMs + TICK_MS;
    this.#reader.hasRead = false;
    this.#outbox.hasWritten = false;
    if (this.#sinceWriteMs >= this.#rules.sendAfterMs || (isPaused && this.#sinceWriteMs >= PROBE_MS)) {
      this.#outbox.send(this.#rules.frame);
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
