// The rows of `/api/nodes`, and the reply of `/api/overview`.

import type { Stats } from "../../history/stats.ts";
import type { MessageTotal } from "../../message-totals.ts";
import type { Lengths } from "./queue-totals.ts";

export const CHURN_TOTALS = [
  "connection_created",
  "connection_closed",
  "channel_created",
  "channel_closed",
  "queue_declared",
  "queue_created",
  "queue_deleted",
] as const;
export const WRITE_TOTALS = ["io_write_bytes", "io_write_count", "io_sync_count"] as const;
export const NODE_GAUGES = ["mem_used", "disk_free", "fd_used", "sockets_used", "io_sync_avg_time"] as const;

export type ChurnTotal = (typeof CHURN_TOTALS)[number];
export type WriteTotal = (typeof WRITE_TOTALS)[number];
export type NodeGauge = (typeof NODE_GAUGES)[number];

export interface ListenerRow {
  readonly node: string;
  readonly protocol: string;
  readonly ip_address: string;
  readonly port: number;
  readonly tls: boolean;
}

export interface Vitals extends Stats<ChurnTotal | WriteTotal | NodeGauge> {
  readonly name: string;
  readonly type: string;
  readonly running: boolean;
  readonly weir_version: string;
  readonly os_pid: string;
  readonly uptime: number;
  readonly processors: number;
  readonly partitions: readonly string[];
  readonly mem_limit: number;
  readonly mem_alarm: boolean;
  readonly disk_free_limit: number;
  readonly disk_free_alarm: boolean;
  readonly fd_total: number;
  readonly sockets_total: number;
}

/** A node that does not reply has no figures. */
export type NodeRow = Pick<Vitals, "name" | "running" | "type"> & Partial<Vitals> & { readonly feature_level: number };

/** One node's part of the overview. */
export interface NodeOverview {
  readonly counts: Record<"connections" | "channels", number>;
  readonly messages: Stats<MessageTotal>;
  readonly churn: Stats<ChurnTotal>;
  readonly listeners: ListenerRow[];
}

export interface Overview {
  readonly product_name: string;
  readonly product_version: string;
  readonly rabbitmq_version: string;
  readonly management_version: string;
  readonly weir_version: string;
  readonly cluster_name: string;
  readonly node: string;
  readonly default_queue_type: string;
  /** A node or a queue did not reply, and counts with its last known figures. */
  readonly stale: boolean;
  readonly queue_totals: Lengths;
  readonly object_totals: Record<"connections" | "channels" | "consumers" | "queues" | "exchanges", number>;
  readonly message_stats?: Stats<MessageTotal>;
  readonly churn_rates?: Stats<ChurnTotal>;
  readonly listeners?: ListenerRow[];
}
