// RabbitMQ's keys, variables and values that Weir obeys under another spelling.
import type { SettingAssignment } from "../assignment.ts";
import type { SettingKey } from "../schema.ts";

const RENAMED: ReadonlyMap<string, SettingKey> = new Map([
  ["auth_oauth2.https.peer_verification", "auth_oauth2.https.verify"],
  ["auth_oauth2.jwks_url", "auth_oauth2.jwks_uri"],
  ["load_definitions", "definitions.local.path"],
  ["management.load_definitions", "definitions.local.path"],
  ["management.listener.ip", "management.tcp.ip"],
  ["management.listener.port", "management.tcp.port"],
  ["queue_master_locator", "queue_leader_locator"],
  ["RABBITMQ_DEFAULT_USER", "default_user"],
  ["RABBITMQ_DEFAULT_PASS", "default_pass"],
  ["RABBITMQ_DEFAULT_VHOST", "default_vhost"],
  ["RABBITMQ_NODE_PORT", "listeners.tcp.default"],
]);

/** From `key=value` to the value that Weir has for it. */
const RESPELT_VALUES: ReadonlyMap<string, string> = new Map([
  ["channel_max=0", "65535"],
  ["connection_max=infinity", "1048576"],
  ["default_queue_type=rabbit_classic_queue", "classic"],
  ["default_queue_type=rabbit_quorum_queue", "quorum"],
  ["frame_max=0", "16MiB"],
  ["handshake_timeout=infinity", "3600000"],
  ["queue_leader_locator=least-leaders", "balanced"],
  ["queue_leader_locator=min-masters", "balanced"],
  ["queue_leader_locator=random", "balanced"],
  ["ssl_cert_login_from=subject_alt_name", "subject_alternative_name"],
]);

export function isRenamed(key: string): boolean {
  return RENAMED.has(key);
}

export function translate({ key: written, value, origin }: SettingAssignment): SettingAssignment {
  if (written === "loopback_users" && value.trim() === "none") {
    return { key: "loopback_users.guest", value: "false", origin };
  }
  const key = RENAMED.get(written) ?? written;
  return { key, value: RESPELT_VALUES.get(`${key}=${value.trim()}`) ?? value, origin };
}
