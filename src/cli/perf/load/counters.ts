import { randomInt } from "node:crypto";
import { Latencies } from "../latency.ts";
import { inFlightLimit, type LoadPlan } from "../plan.ts";
import { ProducerRecord } from "./producer-record.ts";

/** What the producers and consumers of a run count together. */
export class LoadCounters {
  /** Tells this run's messages from any other in a user's queue. */
  readonly runId = randomInt(2 ** 32);
  /** One for each producer. */
  readonly records: readonly ProducerRecord[];
  readonly counts = { published: 0, confirmed: 0, nacked: 0, consumed: 0, repeated: 0, foreign: 0 };
  /** Both histograms hold only the latencies since the last sample. */
  readonly deliveryLatencies = new Latencies();
  readonly confirmLatencies = new Latencies();
  /** When the broker last delivered, confirmed, or finished reading a producer. */
  progressAtMs = 0;

  constructor(plan: LoadPlan) {
    this.records = Array.from({ length: plan.producers }, () => new ProducerRecord(inFlightLimit(plan)));
  }
}

export type LoadCounts = Readonly<LoadCounters["counts"]>;
