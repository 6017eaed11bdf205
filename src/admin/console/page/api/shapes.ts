// The fields of the HTTP API that the console reads. docs/http-api.md describes them.

export type ApiTable = Readonly<Record<string, unknown>>;

export interface ApiPage<Row> {
  readonly items: readonly Row[];
  readonly total_count: number;
  readonly filtered_count: number;
  readonly page_count: number;
}

/** What stands beside a figure, such as `publish_details` beside `publish`. */
export interface ApiDetails {
  readonly rate?: number;
  /** The latest first. */
  readonly samples?: readonly { readonly sample: number; readonly timestamp: number; readonly stale?: boolean }[];
}

export type ApiFigures<Name extends string> = { readonly [Key in Name]?: number } & {
  readonly [Key in Name as `${Key}_details`]?: ApiDetails;
};

export type ApiLengths = ApiFigures<"messages" | "messages_ready" | "messages_unacknowledged">;
export type ApiMessageStats = ApiFigures<
  "publish" | "publish_in" | "publish_out" | "deliver_get" | "redeliver" | "ack"
>;

export interface ApiHold {
  readonly gate: string;
  readonly account: string;
  readonly duration_ms: number;
}

export interface ApiOverview {
  readonly stale: boolean;
  readonly queue_totals: ApiLengths;
  readonly message_stats?: ApiMessageStats;
}

/** What queues and exchanges have in common. */
export interface ApiDestination {
  readonly vhost: string;
  readonly name: string;
  readonly type: string;
  readonly durable: boolean;
  readonly auto_delete: boolean;
  readonly internal: boolean;
  /** Of a queue, or of a delayed exchange. */
  readonly messages_delayed?: number;
  readonly arguments: ApiTable;
  readonly policy: string | null;
  readonly operator_policy: string | null;
  readonly effective_policy_definition: ApiTable;
  readonly message_stats?: ApiMessageStats;
}

export interface ApiQueue extends ApiDestination, ApiLengths {
  readonly state: string;
  readonly stale: boolean;
  readonly exclusive: boolean;
  readonly leader: string | null;
  readonly members: readonly string[];
  readonly online: readonly string[];
  readonly consumers?: number;
  readonly messages_dlx?: number;
  readonly message_bytes?: number;
  readonly delivery_rate?: number;
  readonly message_groups?: ApiMessageGroups;
  readonly delivery_limit?: number | "unlimited";
  readonly held_by?: ApiHold | null;
  readonly unapplied_policies: readonly { readonly name: string; readonly kind: string; readonly reason: string }[];
}

export interface ApiMessageGroups {
  readonly count: number;
  readonly largest: readonly ApiMessageGroup[];
}

export interface ApiMessageGroup {
  readonly name: string | null;
  readonly messages_ready: number;
  readonly messages_in_progress: number;
}

export interface ApiMember {
  readonly node: string;
  readonly role: string;
  readonly term?: number | null;
  readonly commit_index?: number | null;
  readonly last_index?: number | null;
}

export interface ApiBinding {
  readonly vhost: string;
  readonly source: string;
  readonly destination: string;
  readonly destination_type: "queue" | "exchange";
  readonly routing_key: string;
  readonly arguments: ApiTable;
  readonly properties_key: string;
}

export interface ApiConnection extends ApiFigures<"recv_oct" | "send_oct"> {
  readonly name: string;
  readonly user_provided_name?: string;
  readonly node: string;
  readonly vhost: string;
  readonly user: string;
  readonly state: string;
  readonly protocol: string;
  readonly peer_host: string;
  readonly peer_port: number;
  readonly ssl: boolean;
  readonly ssl_protocol: string;
  readonly auth_mechanism: string;
  readonly channels: number;
  readonly timeout: number;
  readonly connected_at: number;
  readonly held_by: ApiHold | null;
  readonly client_properties: ApiTable;
}

/** What a consumer and a channel both tell of their deliveries. */
export interface ApiDeliveries {
  readonly prefetch_count: number;
  /** Only a receiver of AMQP 1.0 has it. */
  readonly link_credit?: number;
  readonly messages_unacknowledged: number;
  readonly oldest_unacknowledged_ms?: number;
  readonly message_stats?: ApiMessageStats;
}

export interface ApiChannel extends ApiDeliveries {
  readonly name: string;
  readonly number: number;
  readonly state: string;
  readonly confirm: boolean;
  readonly transactional: boolean;
  readonly consumer_count: number;
  readonly messages_unconfirmed: number;
}

export interface ApiSession {
  readonly channel_number: number;
  readonly state: string;
  readonly held_by: ApiHold | null;
  readonly link_count: number;
  readonly incoming_window: number;
  readonly remote_incoming_window: number;
  readonly outgoing_unsettled_deliveries: number;
}

export interface ApiLink {
  readonly link_name: string;
  readonly channel_number: number;
  readonly handle: number;
  readonly vhost: string;
  readonly direction: "incoming" | "outgoing";
  readonly address: string | null;
  readonly queue_name: string;
  readonly state: string;
  readonly held_by: ApiHold | null;
  readonly credit: number;
  readonly unsettled_messages: number;
}

export interface ApiConsumer extends ApiDeliveries {
  readonly consumer_tag: string;
  readonly queue: { readonly vhost: string; readonly name: string };
  readonly channel_details: {
    readonly name: string;
    readonly number: number;
    readonly connection_name: string;
    readonly user_provided_name?: string;
    readonly node: string;
    readonly user: string;
  };
  readonly ack_required: boolean;
  readonly exclusive: boolean;
  readonly activity_status: string;
  readonly consumer_timeout: number;
  readonly arguments: ApiTable;
}

export interface ApiNode
  extends ApiFigures<"mem_used" | "disk_free" | "fd_used" | "sockets_used" | "io_write_bytes" | "io_sync_avg_time"> {
  readonly name: string;
  readonly running: boolean;
  readonly weir_version?: string;
  readonly feature_level: number;
  readonly uptime?: number;
  readonly os_pid?: string;
  readonly processors?: number;
  readonly mem_limit?: number;
  readonly mem_alarm?: boolean;
  readonly disk_free_limit?: number;
  readonly disk_free_alarm?: boolean;
  readonly fd_total?: number;
  readonly sockets_total?: number;
}

export interface ApiUser {
  readonly name: string;
  readonly tags: readonly string[];
  readonly password_hash: string;
}

export interface ApiPermission {
  readonly user: string;
  readonly vhost: string;
  /** Only a topic permission has one, and it has no `configure`. */
  readonly exchange?: string;
  readonly configure?: string;
  readonly write: string;
  readonly read: string;
}

export interface ApiVhost extends ApiLengths {
  readonly message_stats?: ApiMessageStats;
  readonly name: string;
  readonly description: string;
  readonly tags: readonly string[];
  readonly default_queue_type: string;
  readonly protected_from_deletion: boolean;
}

export interface ApiPolicy {
  readonly vhost: string;
  readonly name: string;
  readonly pattern: string;
  readonly "apply-to": string;
  readonly priority: number;
  readonly definition: ApiTable;
}
