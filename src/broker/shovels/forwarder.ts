import type { Clock, Timer } from "../../platform/clock.ts";

const FIRST_PAUSE_MS = 20;
const MAX_PAUSE_MS = 2000;
/** For this long after a rejection messages go one at a time, since a later one might overtake one that is rejected. */
const ONE_AT_A_TIME_MS = 60_000;

/** Publishes a message, and calls `answered` when the destination has confirmed or rejected it. */
export type MessageSender<Message> = (message: Message, answered: (isConfirmed: boolean) => void) => void;

export interface ForwarderListener<Message> {
  confirmed(message: Message): void;
  /** The destination has begun to reject messages, as a full queue does. */
  rejecting?(): void;
}

/**
 * The publishing half of a shovel, in the broker and in `weir shovel`. It holds each message, and sends it again, until
 * the destination confirms it. Giving a message back to its source would count against the delivery limit of a quorum
 * queue, which in the end would drop it.
 */
export class MessageForwarder<Message> {
  readonly #clock: Clock;
  readonly #listener: ForwarderListener<Message>;
  /** All that is not confirmed, oldest first. */
  readonly #held = new Set<Message>();
  /** Those that the present sender has yet to answer for. */
  readonly #inFlight = new Set<Message>();
  #sender: MessageSender<Message> | undefined;
  #rejectedAtMs: number | undefined;
  #pauseMs = FIRST_PAUSE_MS;
  #pause: Timer | undefined;

  constructor(clock: Clock, listener: ForwarderListener<Message>) {
    this.#clock = clock;
    this.#listener = listener;
  }

  get heldCount(): number {
    return this.#held.size;
  }

  /** Whether an answer of the destination is still to be expected, or will be once it is connected again. */
  get isBusy(): boolean {
    return this.#inFlight.size > 0 || (this.#held.size > 0 && !this.#pause);
  }

  /** Whether the destination has confirmed nothing since it last rejected a message. */
  get isRejected(): boolean {
    return this.#pause !== undefined || this.#pauseMs > FIRST_PAUSE_MS;
  }

  add(message: Message): void {
    this.#held.add(message);
    if (this.#rejectedAtMs === undefined) this.#send(message);
    else this.#sendNext();
  }

  /** For when the source has taken its messages back. */
  forgetAll(): void {
    this.#held.clear();
  }

  /** Sends all that is held through a new connection. The answers of the old one no longer count. */
  attach(sender: MessageSender<Message>): void {
    this.detach();
    this.#sender = sender;
    this.#sendNext();
  }

  detach(): void {
    this.#sender = undefined;
    this.#inFlight.clear();
    this.#pause?.cancel();
    this.#pause = undefined;
  }

  #sendNext(): void {
    if (this.#pause || this.#inFlight.size > 0) return;
    if (this.#clock.nowMs() - (this.#rejectedAtMs ?? 0) > ONE_AT_A_TIME_MS) this.#rejectedAtMs = undefined;
    for (const message of this.#held) {
      this.#send(message);
      if (this.#rejectedAtMs !== undefined) return;
    }
  }

  #send(message: Message): void {
    const sender = this.#sender;
    if (!sender) return;
    this.#inFlight.add(message);
    sender(message, (isConfirmed) => {
      if (sender !== this.#sender) return;
      this.#inFlight.delete(message);
      if (isConfirmed) this.#onConfirmed(message);
      else this.#onRejected();
    });
  }

  #onConfirmed(message: Message): void {
    this.#pauseMs = FIRST_PAUSE_MS;
    if (this.#held.delete(message)) this.#listener.confirmed(message);
    this.#sendNext();
  }

  #onRejected(): void {
    if (this.#rejectedAtMs === undefined) this.#listener.rejecting?.();
    this.#rejectedAtMs = this.#clock.nowMs();
    this.#pause ??= this.#clock.after(this.#pauseMs, () => {
      this.#pause = undefined;
      this.#pauseMs = Math.min(2 * this.#pauseMs, MAX_PAUSE_MS);
      this.#sendNext();
    });
  }
}
