import type { Clock } from "../../platform/clock.ts";
import type { QueueRules } from "../rules.ts";
import type { QueueState } from "../state/state.ts";
import type { Journal } from "./journal.ts";

/** What all parts of a queue's leader work with. */
export interface LeaderContext {
  readonly state: QueueState;
  readonly journal: Journal;
  readonly clock: Clock;
  readonly isClassic: boolean;
  /** A policy may change them at any time. */
  rules(): QueueRules;
}
