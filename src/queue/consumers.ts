import { Fifo } from "../flow/fifo.ts";
import type { MessageView } from "./message-layout.ts";

export interface ConsumerTerms {
  readonly isExclusive: boolean;
}

/** Whoever takes messages from a queue. */
export interface Consumer {
  /** How many more messages of this size it can take now. After answering 0 it is not asked until it is woken. */
  room(messageBytes: number): number;
  /** Asks for a wake at the next gain in room, even if there is room now. */
  watchRoom?(): void;
  /** The view and its bytes are valid only during the call. */
  deliver(id: number, message: MessageView, redelivered: boolean): void;
}

/** The consumers of a queue, who take turns. A full one leaves the round, so finding the next never scans them. */
export class Consumers {
  readonly #all = new Set<Consumer>();
  readonly #resting = new Set<Consumer>();
  #round = new Fifo<Consumer>();

  get count(): number {
    return this.#all.size;
  }

  add(consumer: Consumer): void {
    this.#all.add(consumer);
    this.#round.push(consumer);
  }

  remove(consumer: Consumer): void {
    if (!this.#all.delete(consumer) || this.#resting.delete(consumer)) return;
    const round = this.#round;
    this.#round = new Fifo();
    for (const other of round) if (other !== consumer) this.#round.push(other);
  }

  wake(consumer: Consumer): void {
    if (this.#resting.delete(consumer)) this.#round.push(consumer);
  }

  /** Whose turn it is, of those with room. */
  next(): Consumer | undefined {
    for (let consumer = this.#round.first; consumer; consumer = this.#round.first) {
      if (consumer.room(1) > 0) return consumer;
      this.#resting.add(consumer);
      this.#round.shift();
    }
    return undefined;
  }

  endTurn(): void {
    if (this.#round.length > 1) this.#round.push(this.#round.shift() as Consumer);
  }

  room(messageBytes: number): number {
    let room = 0;
    for (const consumer of this.#round) room += consumer.room(messageBytes);
    return room;
  }
}
