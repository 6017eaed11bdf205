import type { Clock } from "../../platform/clock.ts";
import type { QueueRules } from "../rules.ts";
import type { QueueState } from "../state/state.ts";
import type { QueueBehaviour } from "../types.ts";
import type { Journal } from "./journal.ts";

/** What every part of a queue's leader works with. It is valid for one leader epoch. */
export interface LeaderContext {
  /** Read freely, and changed only through `journal`. */
  readonly state: QueueState;
  readonly journal: Journal;
  readonly clock: Clock;
  readonly behaviour: QueueBehaviour;
  /** A policy may change them at any time, so they are looked up at each use. */
  rules(): QueueRules;
}
