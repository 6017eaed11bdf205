import type { Lazy } from "../../primitives/lazy.ts";
import type { Deduplicator } from "../deduplication/deduplicator.ts";
import type { Delays } from "../delays/delays.ts";
import type { ConsumerSelector } from "./consumers/consumer.ts";
import type { Subscriptions } from "./consumers/subscriptions.ts";
import type { LeaderContext } from "./context.ts";
import type { DeadLetterBuffer } from "./dead-letter-buffer.ts";
import type { DeliveryOwners } from "./delivery-owners.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Intake } from "./intake.ts";
import type { Lifetime } from "./lifetime.ts";
import type { Backlog } from "./ready/backlog.ts";
import type { SettlementBuffer } from "./settlement-buffer.ts";
import type { Settler } from "./settler.ts";

/** The parts of one queue's leader. All that they know is lost with the leader, and rebuilt by the next from the state. */
export interface LeaderParts {
  readonly context: LeaderContext;
  readonly lifetime: Lifetime;
  /** The way in. */
  readonly intake: Intake;
  readonly deduplicator: Lazy<Deduplicator>;
  /** Each message of the queue is in exactly one of these five: ready, delayed, delivered, a dead letter, or being removed. */
  readonly backlog: Backlog;
  readonly delays: Lazy<Delays>;
  readonly owners: DeliveryOwners;
  readonly deadLetters: DeadLetterBuffer;
  readonly settlements: SettlementBuffer;
  /** The way out. */
  readonly dispatcher: Dispatcher;
  readonly consumers: ConsumerSelector;
  readonly subscriptions: Subscriptions;
  readonly settler: Settler;
}
