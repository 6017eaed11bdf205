import { SequenceSet } from "./sequence-set.ts";

const ANSWERED = -1;

/** What became of each message of one producer, whichever consumer got it and in whatever order. */
export class ProducerRecord {
  sent = 0;
  /** Every message before this one is confirmed or nacked. */
  oldestUnanswered = 0;
  /** Whether the broker has read every message, which is known once it replies to a method sent after them. */
  isAllRead = false;
  /** When each message in flight was sent, in a ring indexed by its sequence number. Empty without confirms. */
  readonly #sentAtMs: Float64Array;
  readonly #delivered = new SequenceSet();
  readonly #nacked = new SequenceSet();
  #nackedAndUndelivered = 0;

  constructor(inFlightLimit: number) {
    this.#sentAtMs = new Float64Array(inFlightLimit);
  }

  get inFlight(): number {
    return this.#sentAtMs.length === 0 ? 0 : this.sent - this.oldestUnanswered;
  }

  get delivered(): number {
    return this.#delivered.size;
  }

  /** How many messages have been sent, and neither delivered nor nacked. */
  get outstanding(): number {
    return this.sent - this.#delivered.size - this.#nackedAndUndelivered;
  }

  /** How many of the outstanding messages the broker is known to have taken, and so must deliver. */
  get owed(): number {
    if (this.#sentAtMs.length === 0) return this.isAllRead ? this.outstanding : 0;
    let owed = this.outstanding;
    for (let sequence = this.oldestUnanswered; sequence < this.sent; sequence++) {
      if (this.#isUnanswered(sequence) && !this.#delivered.has(sequence)) owed--;
    }
    return owed;
  }

  send(count: number, nowMs: number): void {
    const ring = this.#sentAtMs;
    if (ring.length > 0) for (let i = 0; i < count; i++) ring[(this.sent + i) % ring.length] = nowMs;
    this.sent += count;
  }

  /** Notes a confirm or a nack. Returns when the message was sent, or a negative number if it is not in flight. */
  answer(sequence: number, isAccepted: boolean): number {
    if (!this.#isUnanswered(sequence)) return ANSWERED;
    const slot = sequence % this.#sentAtMs.length;
    const sentAtMs = this.#sentAtMs[slot] as number;
    this.#sentAtMs[slot] = ANSWERED;
    while (this.oldestUnanswered < this.sent && !this.#isUnanswered(this.oldestUnanswered)) this.oldestUnanswered++;
    if (!isAccepted && !this.#delivered.has(sequence)) {
      this.#nacked.add(sequence);
      this.#nackedAndUndelivered++;
    }
    return sentAtMs;
  }

  /** Returns whether this is its first delivery. A nacked message may still have one. */
  deliver(sequence: number): boolean {
    if (!this.#delivered.add(sequence)) return false;
    if (this.#nackedAndUndelivered > 0 && this.#nacked.has(sequence)) this.#nackedAndUndelivered--;
    return true;
  }

  #isUnanswered(sequence: number): boolean {
    if (sequence < this.oldestUnanswered || sequence >= this.sent) return false;
    return this.#sentAtMs[sequence % this.#sentAtMs.length] !== ANSWERED;
  }
}
