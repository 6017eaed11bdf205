import { randomInt } from "node:crypto";
import { Latencies } from "./latency.ts";
import { Ledger } from "./ledger.ts";
import { inFlightLimit, type Plan } from "./plan.ts";

/** What the producers and consumers of a run count together. */
export class Tally {
  /** Tells this run's messages from any other in a user's queue. */
  readonly runId = randomInt(2 ** 32);
  /** One for each producer. */
  readonly ledgers: readonly Ledger[];
  readonly counts = { published: 0, confirmed: 0, nacked: 0, consumed: 0, repeated: 0, foreign: 0 };
  /** Both since the last sample. */
  readonly deliveryLatencies = new Latencies();
  readonly confirmLatencies = new Latencies();
  /** When the broker last delivered, confirmed, or finished reading a producer. */
  progressAtMs = 0;

  constructor(plan: Plan) {
    this.ledgers = Array.from({ length: plan.producers }, () => new Ledger(inFlightLimit(plan)));
  }
}

export type Counts = Readonly<Tally["counts"]>;
