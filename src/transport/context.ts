import type { Broker } from "../broker/broker.ts";
import type { Alarms } from "../flow/alarms.ts";
import type { HoldTotals } from "../flow/holds.ts";
import type { Pools } from "../flow/pools/pools.ts";
import type { Reservations } from "../flow/pools/reservations.ts";
import type { ReadScheduler } from "../flow/scheduler.ts";
import type { Clock } from "../platform/clock.ts";
import type { Logger } from "../platform/logger.ts";
import type { ActionBatch } from "../primitives/scheduling/action-batch.ts";
import type { Pacer } from "../primitives/scheduling/pacer.ts";
import type { Settings } from "../settings/schema.ts";
import type { ClientChannel } from "./client.ts";

/** What the connections of a node share. */
export interface ConnectionContext {
  readonly settings: Settings;
  readonly version: string;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly broker: Broker;
  readonly scheduler: ReadScheduler;
  /** Writes all outboxes at once, when the event loop turns. */
  readonly writes: ActionBatch;
  /** Spreads the cleanup after clients over turns of the event loop, since thousands may go at once. */
  readonly pacer: Pacer;
  readonly pools: Pools;
  readonly reservations: Reservations;
  readonly alarms: Alarms;
  readonly connectionHolds: HoldTotals;
  readonly channelHolds: HoldTotals;
  readonly linkHolds: HoldTotals;
  /** Each is called with every channel that closes. */
  readonly channelClosed: Set<(channel: ClientChannel) => void>;
}
