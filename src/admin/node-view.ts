import type { Broker } from "../broker/broker.ts";
import type { ConnectionContext } from "../connection/context.ts";
import type { Listener } from "../connection/listener.ts";
import type { HoldTotals } from "../flow/holds.ts";
import type { Log } from "../log/log.ts";
import type { Settings } from "../settings/schema.ts";

export type Limits = Partial<
  Pick<Settings, "vm_memory_high_watermark.relative" | "vm_memory_high_watermark.absolute" | "disk_free_limit.absolute">
>;

export interface Gauge {
  /** The memory in use, or the disk space that is free, at the last reading. */
  readonly bytes: number;
  readonly limitBytes: number;
}

/** What the HTTP side may look at. */
export interface NodeView {
  readonly context: ConnectionContext;
  readonly broker: Broker;
  readonly listener: Listener;
  readonly log: Log;
  readonly queueHolds: HoldTotals;
  readonly memory: Gauge;
  readonly disk: Gauge;
  readonly maxOpenFiles: number;
  readonly countOpenFiles: () => number;
  /** Until the node stops. Resolves when its alarms have been reviewed. */
  setLimits(limits: Limits): Promise<void>;
}
