import type { Backups } from "../backup/backups.ts";
import type { Broker } from "../broker/broker.ts";
import type { Actor } from "../broker/events/event.ts";
import type { MessageOperations } from "../broker/messages/message-operations.ts";
import type { ShovelRunner } from "../broker/shovels/runner.ts";
import type { HoldTotals } from "../flow/holds.ts";
import type { Log } from "../log/log.ts";
import type { Address } from "../platform/network/network.ts";
import type { TlsTerminator } from "../platform/network/tls-terminator.ts";
import type { Settings } from "../settings/schema.ts";
import type { TlsPrefix } from "../settings/tls.ts";
import type { ConnectionContext } from "../transport/context.ts";
import type { Listener } from "../transport/listener.ts";

export type AlarmLimits = Partial<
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
  readonly shovels: ShovelRunner;
  readonly messages: MessageOperations;
  readonly backups: Backups;
  readonly listener: Listener;
  /** The HTTP servers enter themselves here, by RabbitMQ's names for their protocols. */
  readonly httpPorts: Map<string, Address>;
  /** For each kind of port that is open with TLS. */
  readonly tls: ReadonlyMap<TlsPrefix, TlsTerminator>;
  readonly log: Log;
  readonly queueHolds: HoldTotals;
  readonly memory: Gauge;
  readonly disk: Gauge;
  readonly maxOpenFiles: number;
  readonly countOpenFiles: () => number;
  /** Ends the node. */
  readonly failed: (error: Error) => void;
  /** Until the node stops. Resolves when its alarms have been reviewed. */
  setLimits(limits: AlarmLimits, by: Actor): Promise<void>;
}
