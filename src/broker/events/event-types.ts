/**
 * Who may read an event in the API, besides administrators. Each is whoever may read the object that it is about.
 *
 * - `monitors`: users with the tag `monitoring`.
 * - `vhostUsers`: those, and users with a permission in the event's vhost.
 * - `policyReaders`: only users with a permission in the vhost.
 * - `policymakers`: users with that tag. If the event has a vhost, they need a permission there too.
 * - `owner`: monitors, and the user in the event's `details.user`.
 */
export type EventReaders = "administrators" | "monitors" | "vhostUsers" | "policyReaders" | "policymakers" | "owner";

export interface EventTraits {
  /** The text of its log line. */
  readonly message: string;
  /** The field of the log line that has the event's subject. */
  readonly subjectField: string;
  readonly readers: EventReaders;
  readonly level: "info" | "warning";
}

function info(message: string, subjectField: string, readers: EventReaders): EventTraits {
  return { message, subjectField, readers, level: "info" };
}

function warning(message: string, subjectField: string, readers: EventReaders): EventTraits {
  return { message, subjectField, readers, level: "warning" };
}

/** Every type of event. To add one, add a row here and in docs/events.md, and call `broker.events.record`. */
export const EVENT_TYPES = {
  "user.created": info("user created", "user", "administrators"),
  "user.changed": info("user changed", "user", "administrators"),
  "user.deleted": info("user deleted", "user", "administrators"),
  "permission.set": info("permission set", "user", "administrators"),
  "permission.cleared": info("permission cleared", "user", "administrators"),
  "topic_permission.set": info("topic permission set", "user", "administrators"),
  "topic_permission.cleared": info("topic permission cleared", "user", "administrators"),
  "user_limit.set": info("user limit set", "user", "administrators"),
  "user_limit.cleared": info("user limit cleared", "user", "administrators"),
  "vhost.created": info("vhost created", "vhost", "vhostUsers"),
  "vhost.changed": info("vhost changed", "vhost", "vhostUsers"),
  "vhost.deleted": info("vhost deleted", "vhost", "vhostUsers"),
  "vhost_limit.set": info("vhost limit set", "vhost", "vhostUsers"),
  "vhost_limit.cleared": info("vhost limit cleared", "vhost", "vhostUsers"),
  "policy.set": info("policy set", "policy", "policyReaders"),
  "policy.cleared": info("policy cleared", "policy", "policyReaders"),
  "operator_policy.set": info("operator policy set", "policy", "policyReaders"),
  "operator_policy.cleared": info("operator policy cleared", "policy", "policyReaders"),
  "parameter.set": info("parameter set", "parameter", "policymakers"),
  "parameter.cleared": info("parameter cleared", "parameter", "policymakers"),
  "shovel.set": info("shovel set", "shovel", "monitors"),
  "shovel.deleted": info("shovel deleted", "shovel", "monitors"),
  "shovel.restarted": info("shovel restarted", "shovel", "monitors"),
  "shovel.running": info("shovel running", "shovel", "monitors"),
  "shovel.failed": warning("shovel failed", "shovel", "monitors"),
  "shovel.finished": info("shovel has moved all that it should, and deletes itself", "shovel", "monitors"),
  "definitions.imported": info("definitions imported", "path", "administrators"),
  "definitions.interrupted": warning("definitions imported only in part", "path", "administrators"),
  "backup.started": info("backup started", "peer", "administrators"),
  "backup.finished": info("backup sent", "peer", "administrators"),
  "backup.failed": warning("backup failed", "peer", "administrators"),
  "queue.purged": info("queue purged", "queue", "vhostUsers"),
  "queue.deleted": info("queue deleted", "queue", "vhostUsers"),
  "queue.force_deleted": warning("queue deleted by force", "queue", "vhostUsers"),
  "queue.leader_elected": info("queue leader elected", "queue", "vhostUsers"),
  "queue.member_added": info("queue member added", "queue", "vhostUsers"),
  "queue.member_removed": info("queue member removed", "queue", "vhostUsers"),
  "messages.job_started": info("message job started", "queue", "vhostUsers"),
  "messages.moved": info("messages moved", "queue", "vhostUsers"),
  "messages.copied": info("messages copied", "queue", "vhostUsers"),
  "messages.deleted": info("messages deleted", "queue", "vhostUsers"),
  "messages.released": info("delayed messages released", "queue", "vhostUsers"),
  "exchange.deleted": info("exchange deleted", "exchange", "vhostUsers"),
  "connection.closed": warning("connection closed by the broker", "connection", "owner"),
  "connection.dropped": warning("connection dropped", "connection", "owner"),
  "alarm.raised": warning("alarm raised: publishers are blocked until it clears", "resource", "monitors"),
  "alarm.cleared": info("alarm cleared", "resource", "monitors"),
  "node.started": info("node started", "peer", "monitors"),
  "node.limits_set": info("limits set", "peer", "monitors"),
  "node.down": warning("peer is down", "peer", "monitors"),
  "node.left": info("peer has stopped", "peer", "monitors"),
  "node.up": info("peer is back", "peer", "monitors"),
  "node.added": info("node added", "peer", "monitors"),
  "node.forgotten": info("node forgotten", "peer", "monitors"),
  "node.replaced": info("node replaced", "peer", "monitors"),
  "cluster.leader_elected": info("catalog leader elected", "peer", "monitors"),
  "cluster.rebalanced": info("queue leaders rebalanced", "peer", "monitors"),
} satisfies Record<string, EventTraits>;

export type EventType = keyof typeof EVENT_TYPES;
