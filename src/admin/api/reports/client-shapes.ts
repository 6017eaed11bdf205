// The rows of the lists of connections, channels and consumers.
import type { JsonTable } from "../../../amqp/field-json.ts";
import type { ClientLink, ConnectionState } from "../../../transport/client.ts";
import type { Stats } from "../../history/stats.ts";
import type { MessageTotal } from "../../message-totals.ts";
import type { HeldBy } from "./held-by.ts";

export interface OwnerFields {
  readonly node: string;
  readonly vhost: string;
  readonly user: string;
}

export interface PeerFields {
  readonly name: string;
  readonly peer_host: string;
  readonly peer_port: number;
}

export interface ConnectionRow extends OwnerFields, PeerFields, Stats<"recv_oct" | "send_oct"> {
  readonly type: string;
  readonly protocol: string;
  /** Only in AMQP 1.0. */
  readonly container_id: unknown;
  readonly state: ConnectionState;
  readonly held_by: HeldBy | null;
  readonly host: string;
  readonly port: number;
  readonly ssl: boolean;
  readonly ssl_protocol: string;
  readonly ssl_cipher: string;
  readonly peer_cert_subject: string;
  readonly auth_mechanism: string;
  readonly channels: number;
  readonly channel_max: number;
  readonly frame_max: number;
  readonly timeout: number;
  readonly connected_at: number;
  readonly client_properties: JsonTable;
  readonly user_provided_name: string | undefined;
  readonly send_pend: number;
  readonly user_who_performed_action: string;
}

export interface ChannelRow extends OwnerFields {
  readonly name: string;
  readonly number: number;
  readonly connection_details: PeerFields;
  readonly state: "running" | "flow" | "closing";
  readonly held_by: HeldBy | null;
  readonly confirm: boolean;
  readonly transactional: boolean;
  readonly consumer_count: number;
  readonly prefetch_count: number;
  readonly global_prefetch_count: number;
  readonly messages_unacknowledged: number;
  /** Null if it holds none. */
  readonly oldest_unacknowledged_ms: number;
  readonly messages_unconfirmed: number;
  readonly messages_uncommitted: number;
  readonly pending_raft_commands: number;
  readonly user_who_performed_action: string;
  readonly message_stats: Stats<MessageTotal>;
}

export interface ConsumerRow {
  readonly consumer_tag: string;
  readonly queue: { readonly name: string; readonly vhost: string };
  readonly channel_details: PeerFields &
    Omit<OwnerFields, "vhost"> & {
      readonly number: number;
      readonly connection_name: string;
      readonly user_provided_name?: string;
    };
  readonly ack_required: boolean;
  readonly exclusive: boolean;
  readonly prefetch_count: number;
  /** Only for a receiver of AMQP 1.0, which has no prefetch. */
  readonly link_credit: number | undefined;
  readonly messages_unacknowledged: number;
  /** Null if it holds none. */
  readonly oldest_unacknowledged_ms: number;
  readonly message_stats: Stats<"deliver_get" | "redeliver" | "ack">;
  /** In milliseconds, and 0 for none. */
  readonly consumer_timeout: number;
  readonly arguments: { readonly "x-priority"?: number };
  readonly subscribed_at: number;
  /** This and the next are corrected once the leader has named its single active consumer. */
  active: boolean;
  activity_status: string;
}

export interface SessionFields {
  readonly name: string;
  readonly channel_number: number;
  readonly state: ChannelRow["state"];
  readonly held_by: HeldBy | null;
  readonly handle_max: number;
  readonly next_incoming_id: number;
  readonly incoming_window: number;
  readonly next_outgoing_id: number;
  readonly remote_incoming_window: number;
  readonly remote_outgoing_window: number;
  readonly outgoing_unsettled_deliveries: number;
  readonly link_count: number;
  readonly incoming_links?: readonly IncomingLinkFields[];
  readonly outgoing_links?: readonly OutgoingLinkFields[];
}

export interface LinkFields {
  readonly handle: number;
  readonly link_name: string;
  /** `no_credit` is for a receiver that has given none. */
  readonly state: "running" | "flow" | "blocked" | "no_credit";
  readonly held_by: HeldBy | null;
  /** Empty unless it is attached to a queue. */
  readonly queue_name: string;
  readonly snd_settle_mode: ClientLink["settleMode"];
  readonly delivery_count: number;
  readonly credit: number;
  readonly unsettled_messages: number;
}

export interface IncomingLinkFields extends LinkFields {
  readonly target_address: string | null;
  readonly max_message_size: number;
  readonly unconfirmed_messages: number;
}

export interface OutgoingLinkFields extends LinkFields {
  readonly source_address: string | null;
  readonly send_settled: boolean;
  readonly max_message_size: number | "unlimited";
  /** The filters that apply. A queue has none. */
  readonly filter: readonly never[];
}

export interface SessionRow extends OwnerFields, SessionFields {
  readonly connection_name: string;
}

export interface LinkRow extends OwnerFields, LinkFields {
  readonly connection_name: string;
  readonly channel_number: number;
  readonly direction: ClientLink["direction"];
  readonly address: string | null;
}
