// What is said of a node, and of the cluster as a whole.
import type { Stats } from "./rates.ts";

export type MessageTotal =
  | "publish"
  | "confirm"
  | "return_unroutable"
  | "drop_unroutable"
  | "deliver"
  | "deliver_no_ack"
  | "get"
  | "get_no_ack"
  | "get_empty"
  | "deliver_get"
  | "redeliver"
  | "ack";

export type ChurnTotal = `${"connection" | "channel"}_${"created" | "closed"}` | "queue_declared";

export interface ListenerRow {
  readonly node: string;
  readonly protocol: string;
  readonly ip_address: string;
  readonly port: number;
}

export interface Vitals extends Stats<ChurnTotal> {
  readonly name: string;
  readonly type: string;
  readonly running: boolean;
  readonly weir_version: string;
  readonly os_pid: string;
  readonly uptime: number;
  readonly processors: number;
  readonly partitions: readonly string[];
  readonly mem_used: number;
  readonly mem_limit: number;
  readonly mem_alarm: boolean;
  readonly disk_free: number;
  readonly disk_free_limit: number;
  readonly disk_free_alarm: boolean;
  readonly fd_used: number;
  readonly fd_total: number;
  readonly sockets_used: number;
}

/** A node that does not answer has no figures. */
export type NodeRow = Pick<Vitals, "name" | "running" | "type"> & Partial<Vitals> & { readonly feature_level: number };

/** One node's part of the overview. */
export interface Share {
  readonly counts: Record<"ready" | "unacknowledged" | "consumers" | "connections" | "channels", number>;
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
  readonly rates_mode: string;
  readonly queue_totals: Record<"messages" | "messages_ready" | "messages_unacknowledged", number>;
  readonly object_totals: Record<"connections" | "channels" | "consumers" | "queues" | "exchanges", number>;
  readonly message_stats?: Stats<MessageTotal>;
  readonly churn_rates?: Stats<ChurnTotal>;
  readonly listeners?: ListenerRow[];
}
