// RabbitMQ's keys and variables that Weir passes over, with a warning at the start. A name that ends in a dot stands
// for all keys under it. Those that `safeguards.ts` lists too are passed over only while that is safe.

const ERLANG_AND_STORAGE = `
  background_gc_enabled background_gc_target_interval channel_operation_timeout classic_queue.
  credentials_obfuscation. default_worker_pool_size delegate_count erlang. hipe_compile memory_monitor_interval
  message_store_shutdown_timeout metadata_store. mirroring_sync_batch_size mirroring_sync_max_throughput
  mnesia_table_loading_retry_limit mnesia_table_loading_retry_timeout msg_store_file_size_limit
  prevent_startup_if_node_was_reset queue_index_embed_msgs_below quorum_queue.compute_checksums raft.
  socket_writer.gc_threshold sysmon_handler. vhost_restart_strategy vm_memory_calculation_strategy
  vm_memory_high_watermark_paging_ratio`;

const CLUSTER = `
  cluster_formation. cluster_keepalive_interval cluster_partition_handling cluster_partition_handling. cluster_tags.
  distribution. net_ticktime node_tags. quorum_queue.continuous_membership_reconciliation.`;

/** Weir has limits of its own in their place. */
const LIMITS = `
  channel_max_per_node cluster_exchange_limit cluster_queue_limit consumer_max_per_channel default_consumer_prefetch
  initial_frame_max management.http.max_body_size ranch_connection_max runtime_parameters.limits. vhost_max`;

const SOCKETS_AND_TLS = `
  num_acceptors.ssl num_acceptors.tcp reverse_dns_lookups ssl_allow_poodle_attack ssl_handshake_timeout ssl_options
  ssl_options.bypass_pem_cache ssl_options.client_renegotiation ssl_options.crl_sources. ssl_options.dh
  ssl_options.dhfile ssl_options.honor_ecc_order ssl_options.log_alert ssl_options.log_level
  ssl_options.reuse_sessions ssl_options.secure_renegotiate tcp_listen_options tcp_listen_options.`;

const HTTP_TUNING = "compress idle_timeout inactivity_timeout max_keepalive request_timeout shutdown_timeout";
const HTTPS_TUNING = `${HTTP_TUNING} backlog client_renegotiation honor_ecc_order reuse_sessions secure_renegotiate`;

const MONITORING = `
  collect_statistics collect_statistics_interval log. management.cors. management.csp.policy
  management.db_cache_multiplier management.delegate_count management.disable_stats management.enable_queue_totals
  management.headers. management.hsts.policy management.http_log_dir management.listener.server.
  management.rates_mode
  management.require_auth_for_api_reference management.sample_retention_policies.
  management_agent.disable_metrics_collector motd_file product.name product.version
  prometheus.filter_aggregated_queue_metrics_pattern prometheus.path prometheus.return_per_object_metrics
  ${HTTP_TUNING.replace(/\S+/g, "management.tcp.$& prometheus.tcp.$&")}
  ${HTTPS_TUNING.replace(/\S+/g, "management.ssl.$& prometheus.ssl.$&")}`;

const ABSENT_FEATURES = `
  amqp1_0. aws. definitions.hashing.algorithm definitions.tls. deprecated_features. event_exchange. exchange_types.
  federation. message_interceptors. mqtt. password_hashing_module queue_types.stream.enabled
  quorum_queue.property_equivalence.relaxed_checks_on_redeclaration shovel. stomp. stream.
  tracing. web_mqtt. web_stomp.`;

/** The console takes a token, and does not send the browser to the issuer for one. */
const OAUTH = `
  auth_oauth2.authorization_endpoint auth_oauth2.end_session_endpoint auth_oauth2.https.depth
  auth_oauth2.https.fail_if_no_peer_cert auth_oauth2.https.hostname_verification auth_oauth2.token_endpoint
  management.oauth_authorization_endpoint_params. management.oauth_client_id management.oauth_client_secret
  management.oauth_disable_basic_auth
  management.oauth_initiated_logon_type management.oauth_metadata_url management.oauth_provider_url
  management.oauth_resource_servers. management.oauth_response_type management.oauth_scopes
  management.oauth_token_endpoint_params.`;

const VARIABLES = `
  CONF_ENV_FILE DIST_PORT ENABLED_PLUGINS ENABLED_PLUGINS_FILE ERLANG_COOKIE MNESIA_BASE MNESIA_DIR NODENAME QUORUM_DIR
  SERVER_ADDITIONAL_ERL_ARGS SERVER_START_ARGS VM_MEMORY_HIGH_WATERMARK`.replace(/\S+/g, "RABBITMQ_$&");

export const IGNORED_KEYS: readonly string[] = [
  ERLANG_AND_STORAGE,
  CLUSTER,
  LIMITS,
  SOCKETS_AND_TLS,
  MONITORING,
  ABSENT_FEATURES,
  OAUTH,
  VARIABLES,
].flatMap((names) => names.trim().split(/\s+/));

export function isIgnored(key: string): boolean {
  return IGNORED_KEYS.some((known) => (known.endsWith(".") ? key.startsWith(known) : key === known));
}
