import { Fifo } from "../../../primitives/fifo.ts";
import type { Consumer, ConsumerSelector } from "./consumer.ts";

interface Round {
  readonly priority: number;
  turns: Fifo<Consumer>;
}

/**
 * Consumers that take turns, the highest priority first. One without room leaves its round until it is woken, so
 * finding the next never scans.
 */
export class RoundRobin implements ConsumerSelector {
  readonly #all = new Set<Consumer>();
  readonly #resting = new Set<Consumer>();
  /** One round for each priority, the highest first. An empty round is dropped when `next` comes to it. */
  readonly #rounds: Round[] = [];
  /** How many consumers have left since the rounds were last cleared of those that had. */
  #leftCount = 0;

  get count(): number {
    return this.#all.size;
  }

  add(consumer: Consumer): void {
    this.#all.add(consumer);
    this.#roundOf(consumer).turns.push(consumer);
  }

  remove(consumer: Consumer): void {
    if (!this.#all.delete(consumer) || this.#resting.delete(consumer)) return;
    // A consumer that leaves keeps its place in the round until its turn comes, or until many have left. Taking it out
    // now would cost a scan each time.
    if (++this.#leftCount <= this.#all.size) return;
    this.#leftCount = 0;
    for (const round of this.#rounds) {
      const { turns } = round;
      round.turns = new Fifo();
      for (const other of turns) if (this.#all.has(other)) round.turns.push(other);
    }
  }

  wake(consumer: Consumer): void {
    if (this.#resting.delete(consumer)) this.#roundOf(consumer).turns.push(consumer);
  }

  next(messageBytes: number = 1): Consumer | undefined {
    for (let round = this.#rounds[0]; round; round = this.#rounds[0]) {
      for (let consumer = round.turns.first; consumer; consumer = round.turns.first) {
        const hasLeft = this.#hasLeft(consumer);
        if (!hasLeft && consumer.room(messageBytes) > 0) return consumer;
        if (!hasLeft) this.#resting.add(consumer);
        round.turns.shift();
      }
      // The last round stays, since most queues have only one and would make it again and again.
      if (this.#rounds.length === 1) break;
      this.#rounds.shift();
    }
    return undefined;
  }

  endTurn(): void {
    const { turns } = this.#rounds[0] as Round;
    if (turns.length > 1) turns.push(turns.shift() as Consumer);
  }

  room(messageBytes: number): number {
    let room = 0;
    for (const { turns } of this.#rounds) {
      for (const consumer of turns) if (!this.#hasLeft(consumer)) room += consumer.room(messageBytes);
    }
    return room;
  }

  #hasLeft(consumer: Consumer): boolean {
    return this.#leftCount > 0 && !this.#all.has(consumer);
  }

  #roundOf({ terms: { priority } }: Consumer): Round {
    let at = 0;
    while ((this.#rounds[at]?.priority ?? priority) > priority) at++;
    if (this.#rounds[at]?.priority !== priority) this.#rounds.splice(at, 0, { priority, turns: new Fifo() });
    return this.#rounds[at] as Round;
  }
}
