// The reply to `GET /api/flow`. The console is compiled against this, so it imports nothing.

/** Of each kind of thing, the reply names this many at most: those that matter most. */
export const MAX_LISTED = 8;

export interface FlowBody extends FlowState {
  /** The first finding's sentence, or that there is none. */
  readonly summary: string;
  /** The gravest first. */
  readonly findings: readonly FlowFinding[];
}

export interface FlowState {
  /** The node that replies. */
  readonly node: string;
  /** By its wall clock, in milliseconds since 1970. */
  readonly timestamp: number;
  /** If not, `connections` has only the user's own, and an empty list does not mean that nobody publishes. */
  readonly sees_all_connections: boolean;
  readonly totals: FlowTotals;
  readonly connections: readonly FlowConnection[];
  readonly queues: readonly FlowQueue[];
  /** Those that a finding names. */
  readonly consumers: readonly FlowConsumer[];
  readonly nodes: readonly FlowNode[];
}

export type FindingCause =
  | "cut_off"
  | "memory_alarm"
  | "disk_alarm"
  | "no_majority"
  | "no_leader"
  | "slow_disk"
  | "slow_link"
  | "dead_letters"
  | "busy_queue"
  | "storm"
  | "large_messages"
  | "client"
  | "consumer_prefetch"
  | "consumer_credit"
  | "consumer_socket"
  | "consumer_hoards"
  | "consumer_stuck"
  | "consumer_leaks"
  | "requeue_loop"
  | "no_consumers"
  | "delivery_rate"
  | "group_stuck"
  | "node_down";

export interface FlowFinding {
  readonly cause: FindingCause;
  readonly sentence: string;
  readonly advice: string;
  /** How many connections it holds. */
  readonly held: number;
  readonly bottleneck: Bottleneck;
  /** The queue that the sentence names, if any. */
  readonly queue: QueueName | null;
  /** The name of the connection that the sentence names, if any. */
  readonly connection: string | null;
}

export interface QueueName {
  readonly id: number;
  readonly vhost: string;
  readonly name: string;
}

/** `id` is the name of a connection, the id of a queue, and otherwise the name of a node. */
export interface Bottleneck {
  readonly stage: "connection" | "budget" | "queue" | "log" | "node";
  readonly id: string | number;
}

/** Counts of all that the user may see, listed or not. Rates are per second. */
export interface FlowTotals {
  readonly connections: number;
  readonly held: number;
  /** Connections of other users that publish in the user's virtual hosts. 0 for a user who sees all connections. */
  readonly hidden_publishers: number;
  /** How many of those are held. */
  readonly hidden_held: number;
  readonly queues: number;
  readonly queues_without_leader: number;
  readonly messages_ready: number;
  readonly messages_unacknowledged: number;
  /** Whether the counts include the last known ones of queues whose leader does not reply. */
  readonly stale: boolean;
  /** How many messages those queues have. */
  readonly messages_stale: number;
  readonly publish_rate: number;
  readonly deliver_rate: number;
  readonly ack_rate: number;
  readonly redeliver_rate: number;
}

export interface FlowHold {
  readonly gate: string;
  readonly account: string;
  /** The id of the queue that the account names. */
  readonly queue: number | null;
  readonly ms: number;
  /** In AMQP 1.0, of how many of the connection's links it withholds the credit. */
  readonly links?: number;
}

export interface FlowConnection {
  readonly name: string;
  /** What the client calls itself, or else its address. */
  readonly label: string;
  readonly node: string;
  readonly vhost: string;
  readonly user: string;
  readonly state: string;
  readonly publish_rate: number;
  readonly hold: FlowHold | null;
  /** Its channel that is held, or else the one with the most pending commands. */
  readonly channel: FlowChannel | null;
}

export interface FlowChannel {
  readonly number: number;
  /** In AMQP 1.0, that of `session.link`. */
  readonly credit: number;
  /** Null in AMQP 1.0, where a link's credit follows its use. */
  readonly credit_limit: number | null;
  readonly pending_commands: number;
  readonly is_held: boolean;
  /** Set if it is a session of AMQP 1.0. */
  readonly session?: FlowSession;
}

export interface FlowSession {
  /** How many more frames the client may send. */
  readonly incoming_window: number;
  /** The name of its link that has been held longest, or else of its busiest sender. */
  readonly link: string | null;
}

export interface Trend {
  readonly messages_ready: number;
  readonly messages_unacknowledged: number;
  readonly publish_rate: number;
  readonly deliver_rate: number;
  readonly ack_rate: number;
  readonly redeliver_rate: number;
  /** By how many the ready messages grow in a second. */
  readonly growth_rate: number;
}

export interface ConsumerCounts {
  count: number;
  at_prefetch: number;
  /** Receivers of AMQP 1.0 that have given no link credit, or no session window. */
  without_credit: number;
  not_reading: number;
}

export interface FlowConsumer {
  readonly cause: "consumer_hoards" | "consumer_stuck" | "consumer_leaks";
  /** What its client calls itself, or else its address. */
  readonly label: string;
  /** Null if the user may not see that connection. `label` then does not name it either. */
  readonly connection: string | null;
  readonly channel: number;
  /** Null for messages that were fetched with `basic.get`, or whose consumer has been cancelled. */
  readonly consumer_tag: string | null;
  readonly node: string;
  readonly queue: QueueName;
  readonly prefetch_count: number;
  /** Whether it is a receiver of AMQP 1.0. Its tag is then the name of its link. */
  readonly is_link: boolean;
  readonly messages_unacknowledged: number;
  readonly oldest_unacknowledged_ms: number;
  readonly ack_rate: number;
  readonly redeliver_rate: number;
  /** How many more consumers of its queue have the same trouble. It is the one that holds most. */
  readonly others: number;
}

export interface FlowQueue extends QueueName {
  readonly type: string;
  readonly leader: string | null;
  /** Whether no leader has replied. `trend` then has the last known counts and rates of 0, or is null. */
  readonly stale: boolean;
  readonly trend: Trend | null;
  readonly pending_commands: number;
  /** The nodes whose budgets have bytes on their way to it. */
  readonly accounts: readonly { readonly node: string; readonly bytes: number; readonly is_stuck: boolean }[];
  readonly consumers: ConsumerCounts;
  /** Whether it writes to the log, and so can be slowed by the disk. */
  readonly uses_log: boolean;
  /** How many of its dead letters wait, if they are so many that its publishers are held. Otherwise 0. */
  readonly backed_up_dead_letters: number;
  /** `lag` is how many of the leader's entries the member has not synced. */
  readonly members: readonly { readonly node: string; readonly lag: number | null }[];
}

export interface ByteGauge {
  readonly bytes: number;
  readonly limit_bytes: number;
}

export interface NodeFigures {
  /** Publishers wait `in_line` when the budget is spent, and also when there are more than the node can read. */
  readonly budget: ByteGauge & {
    readonly stuck_bytes: number;
    readonly reserved_bytes: number;
    readonly in_line: number;
  };
  /** `sync_ms` is null while the log is idle. */
  readonly log: { readonly sync_ms: number | null; readonly backlog_bytes: number };
  /** These two are for users with the tag `monitoring` or `administrator`. The disk's bytes are the free ones. */
  readonly memory: ByteGauge | null;
  readonly disk: ByteGauge | null;
}

export interface FlowNode {
  readonly name: string;
  /** A `silent` node has a link and has not replied in time. One that is `cut_off` has no lease. */
  readonly state: "up" | "cut_off" | "silent" | "down";
  readonly alarms: readonly ("memory" | "disk")[];
  /** The last ping to each of its peers. */
  readonly round_trips: readonly { readonly node: string; readonly ms: number }[];
  readonly figures: NodeFigures | null;
}
