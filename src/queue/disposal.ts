import { Deadline } from "../flow/deadline.ts";
import { Fifo } from "../flow/fifo.ts";
import { Gather } from "../flow/gather.ts";
import type { Amendments } from "./amendments.ts";
import { Cursor } from "./cursor.ts";
import { IdRanges } from "./id-ranges.ts";
import type { MessageView } from "./message-layout.ts";
import type { DeadLetterRoute, Death } from "./rules.ts";
import type { Tenure } from "./tenure.ts";

/** What one queue has on its way to other queues at a time. */
const PACK_BYTES = 256 * 1024;
const ROUTE_CHECK_MS = 1000;

export interface DeadLetter {
  readonly id: number;
  readonly death: Death;
  readonly message: MessageView;
}

/** Takes a queue's dead letters to where its rules send them. */
export interface Courier {
  /** Changes whenever a message might find another route. */
  readonly routesVersion: number;
  /** Resolves when the other queues have them, to those that wait for a route. It gives up once `isWanted` is false. */
  carry(route: DeadLetterRoute, letters: readonly DeadLetter[], isWanted: () => boolean): Promise<DeadLetter[]>;
  /** For the metrics, as is the next. */
  tally(death: Death, count: number, route: DeadLetterRoute | undefined): void;
  queueExpired(messageCount: number): void;
}

interface Run {
  readonly death: Death;
  from: number;
  to: number;
}

/** Sees out the messages that a rule removes. A dead letter leaves its queue only once the next queue has it. */
export class Disposal {
  /** The dead letters that are still here. */
  count = 0;
  readonly #tenure: Tenure;
  readonly #amendments: Amendments;
  readonly #courier: Courier;
  readonly #runs = new Fifo<Run>();
  readonly #cursor = new Cursor();
  readonly #packSoon: Gather = Gather.untilTurnEnds(() => this.#pack());
  readonly #routeCheck: Deadline;
  #unrouted: Run[] = [];
  #triedVersion = 0;
  #isBusy = false;
  #isStopped = false;

  constructor(tenure: Tenure, amendments: Amendments, courier: Courier) {
    this.#tenure = tenure;
    this.#amendments = amendments;
    this.#courier = courier;
    this.#routeCheck = new Deadline(tenure.clock, () => this.#checkRoutes());
  }

  /** For messages that are neither ready nor held. */
  take(death: Death, ids: IdRanges): void {
    if (ids.isEmpty) return;
    const route = this.#tenure.rules().deadLetter;
    const { count } = ids;
    this.#courier.tally(death, count, route);
    if (route) this.resume(death, ids);
    else this.#amendments.add("remove", ids);
  }

  /** For those that an earlier leader had taken. */
  resume(death: Death, ids: IdRanges): void {
    this.count += ids.count;
    ids.forEachRange((from, to) => this.#runs.push({ death, from, to }));
    this.#packSoon.request();
  }

  stop(): void {
    this.#isStopped = true;
    this.#routeCheck.clear();
  }

  #pack(): void {
    if (this.#isBusy || this.#isStopped || this.#runs.length === 0) return;
    const { state, journal, rules } = this.#tenure;
    const letters: DeadLetter[] = [];
    let packedBytes = 0;
    for (let run = this.#runs.first; run && packedBytes < PACK_BYTES; run = this.#runs.first) {
      const { death, from: id } = run;
      const batch = state.find(id);
      if (batch && !batch.body.bytes) break;
      if (++run.from === run.to) this.#runs.shift();
      const message = batch && this.#cursor.seek(batch, id).copy();
      if (message) letters.push({ id, death, message });
      else this.count--;
      packedBytes += message?.end ?? 0;
    }
    this.#cursor.rest();
    const route = rules().deadLetter;
    const next = this.#runs.first?.from;
    this.#isBusy = true;
    if (letters.length === 0 && next !== undefined) {
      journal.load(state.levelOf(next).bodiesToLoad(next), () => this.#done([], []));
    } else if (route) {
      if (this.#unrouted.length === 0) this.#triedVersion = this.#courier.routesVersion;
      void this.#courier.carry(route, letters, () => !this.#isStopped).then((left) => this.#done(letters, left));
    } else {
      for (const { death } of letters) this.#courier.tally(death, 1, undefined);
      this.#done(letters, []);
    }
  }

  #done(letters: readonly DeadLetter[], unrouted: readonly DeadLetter[]): void {
    if (this.#isStopped) return;
    const left = new Set(unrouted);
    const ids = new IdRanges();
    // Only the first to wait sets it, or a stream of them would put the check off for ever.
    if (left.size > 0 && this.#unrouted.length === 0) this.#routeCheck.setIn(ROUTE_CHECK_MS);
    for (const letter of letters) {
      const { id, death } = letter;
      const last = this.#unrouted.at(-1);
      if (!left.has(letter)) ids.add(id);
      else if (last?.to === id && last.death === death) last.to++;
      else this.#unrouted.push({ death, from: id, to: id + 1 });
    }
    this.count -= ids.count;
    this.#amendments.add("remove", ids);
    this.#isBusy = false;
    // Not at once: with a transient queue at both ends, nothing else would ever get the event loop.
    this.#tenure.clock.soon(() => this.#pack());
  }

  #checkRoutes(): void {
    if (this.#courier.routesVersion === this.#triedVersion) {
      this.#routeCheck.setIn(ROUTE_CHECK_MS);
      return;
    }
    for (const run of this.#unrouted) this.#runs.push(run);
    this.#unrouted = [];
    this.#pack();
  }
}
