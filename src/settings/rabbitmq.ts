// What becomes of RabbitMQ's keys and variables that Weir has no setting of the same name for.
import type { Assignment } from "./assignment.ts";
import type { SettingKey, Settings } from "./schema.ts";

const RENAMED: ReadonlyMap<string, SettingKey> = new Map([
  ["load_definitions", "definitions.local.path"],
  ["management.load_definitions", "definitions.local.path"],
  ["management.listener.port", "management.tcp.port"],
  ["RABBITMQ_DEFAULT_USER", "default_user"],
  ["RABBITMQ_DEFAULT_PASS", "default_pass"],
  ["RABBITMQ_DEFAULT_VHOST", "default_vhost"],
  ["RABBITMQ_NODE_PORT", "listeners.tcp.default"],
]);

/** Whole assignments that Weir spells otherwise. */
const RESPELT: ReadonlyMap<string, readonly [SettingKey, string]> = new Map([
  ["loopback_users=none", ["loopback_users.guest", "false"]],
  ["channel_max=0", ["channel_max", "65535"]],
  ["connection_max=infinity", ["connection_max", "1048576"]],
]);

/** They tune parts that Weir does not have. A name that ends in a dot stands for all keys under it. */
export const IGNORED_KEYS: readonly string[] = `
  background_gc_enabled background_gc_target_interval channel_max_per_node channel_operation_timeout classic_queue.
  cluster_formation. cluster_keepalive_interval cluster_partition_handling cluster_partition_handling. cluster_tags.
  collect_statistics collect_statistics_interval consumer_max_per_channel default_consumer_prefetch
  definitions.hashing.algorithm delegate_count deprecated_features. distribution. hipe_compile initial_frame_max
  log. management.csp.policy management.cors. management.disable_stats management.enable_queue_totals
  management.http_log_dir management.login_session_timeout management.rates_mode management.sample_retention_policies.
  management.tcp.compress management.tcp.idle_timeout management.tcp.inactivity_timeout management.tcp.request_timeout
  management_agent.disable_metrics_collector memory_monitor_interval mirroring_sync_batch_size
  mnesia_table_loading_retry_limit mnesia_table_loading_retry_timeout msg_store_file_size_limit net_ticktime node_tags.
  num_acceptors.ssl num_acceptors.tcp password_hashing_module prometheus.return_per_object_metrics
  queue_index_embed_msgs_below queue_master_locator quorum_queue. raft. ranch_connection_max reverse_dns_lookups
  ssl_handshake_timeout ssl_options.client_renegotiation ssl_options.honor_ecc_order ssl_options.secure_renegotiate
  tcp_listen_options. vm_memory_calculation_strategy vm_memory_high_watermark_paging_ratio
  amqp1_0. mqtt. stomp. stream. web_mqtt. web_stomp.`
  .trim()
  .split(/\s+/);

const IGNORED_VARIABLES = /^RABBITMQ_(NODENAME|ERLANG_COOKIE|MNESIA_(BASE|DIR)|VM_MEMORY_HIGH_WATERMARK)$/;

interface Safeguard {
  readonly keys: RegExp;
  /** The words that follow "cannot be honoured:". */
  readonly why: string;
  /** Whether the value asks for nothing but what Weir does anyway. */
  readonly isMet?: (value: string, settings: Settings) => boolean;
}

const equals = (harmless: string) => (value: string) => value.trim().toLowerCase() === harmless;

/** To ignore one of these would leave the broker more open than its operator believes. */
const SAFEGUARDS: readonly Safeguard[] = [
  {
    keys: /^auth_backends\./,
    why: "Weir knows only its own users",
    isMet: (value) => /^(rabbit_auth_backend_)?internal$/.test(value.trim()),
  },
  { keys: /^auth_(ldap|http|oauth2|cache)\.|^management\.oauth_/, why: "Weir knows only its own users" },
  { keys: /^management\.disable_basic_auth$/, why: "the HTTP API has no other login", isMet: equals("false") },
  {
    keys: /^(management|prometheus)\.(ssl\.|listener\.ssl)/,
    why: "the HTTP ports have no TLS, so put a proxy in front of them",
    isMet: equals("false"),
  },
  { keys: /^prometheus\.authentication\./, why: "the metrics have no login", isMet: equals("false") },
  {
    keys: /^(management|prometheus)\.(tcp|listener)\.ip$/,
    why: "all ports share the address in the setting host",
    isMet: (value, { host }) => [host, "0.0.0.0", "::"].includes(value.trim()),
  },
  { keys: /^loopback_users\./, why: "only guest can be kept to loopback", isMet: equals("false") },
  { keys: /^proxy_protocol$/, why: "every client would seem to come from the proxy", isMet: equals("false") },
  { keys: /^credential_validator\./, why: "Weir has no rules for passwords" },
  { keys: /^(ssl_options|trust_store)\.|^RABBITMQ_SSL_/, why: "docs/tls.md lists what TLS can be told" },
  {
    keys: /^default_permissions\.(configure|write|read)$/,
    why: "the default user may do everything, so bring users in definitions",
    isMet: equals(".*"),
  },
  {
    keys: /^default_user_tags\./,
    why: "the default user is an administrator, so bring users in definitions",
    isMet: equals("true"),
  },
  { keys: /^default_(users|limits|policies)\./, why: "bring users, limits and policies in definitions" },
  {
    keys: /^definitions\.(import_backend$|https\.|tls\.)/,
    why: "definitions are read only from definitions.local.path",
    isMet: equals("local_filesystem"),
  },
  { keys: /^RABBITMQ_DEFAULT_(USER|PASS)_FILE$/, why: "give the value itself, in the variable without _FILE" },
  { keys: /^RABBITMQ_(CONFIG_FILES|ADVANCED_CONFIG_FILE)$/, why: "Weir reads one file, which --config names" },
];

/** Other variables are no mistake: Kubernetes sets `RABBITMQ_PORT` and more for a service called rabbitmq. */
export function isRabbitmqVariable(name: string): boolean {
  return name.startsWith("RABBITMQ_") && (RENAMED.has(name) || isIgnored(name) || safeguardOf(name) !== undefined);
}

export function translate(assignment: Assignment): Assignment {
  const { key: given, value: written, origin } = assignment;
  const [key, value] = RESPELT.get(`${given}=${written.trim()}`) ?? [RENAMED.get(given) ?? given, written];
  return { key, value, origin };
}

export function isIgnored(key: string): boolean {
  const covers = (known: string): boolean => (known.endsWith(".") ? key.startsWith(known) : key === known);
  return IGNORED_KEYS.some(covers) || IGNORED_VARIABLES.test(key);
}

export function safeguardOf(key: string): Safeguard | undefined {
  return SAFEGUARDS.find(({ keys }) => keys.test(key));
}
