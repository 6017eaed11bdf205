import { z } from "zod";
import { tlsShape } from "./tls.ts";
import {
  boolean,
  decimal,
  host,
  httpsUrl,
  integer,
  KiB,
  type ListenAddress,
  listenAddress,
  listOf,
  MAX_NODES,
  MiB,
  nodeName,
  oneOf,
  pathPrefix,
  peerList,
  type SettingParser,
  scopePrefix,
  secret,
  secretOrBlank,
  size,
  text,
} from "./values.ts";

const port = integer(0, 65_535);
const path = text(4096);
const credit = integer(1, 1_000_000);
/** The most that AMQP's short string holds. */
const shortText = text(255);

/** From the one that logs the most. */
export const LOG_LEVELS = [
  "debug",
  "info",
  "notice",
  "warning",
  "error",
  "critical",
  "alert",
  "emergency",
  "none",
] as const;
const backends = listOf(
  oneOf("internal", "oauth2", "oauth", "rabbit_auth_backend_internal", "rabbit_auth_backend_oauth2").transform(
    (name) => (name.endsWith("internal") ? "internal" : "oauth2"),
  ),
);
/** All use a public key. With a shared secret, whoever can check a token could also make one. */
const TOKEN_ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
  "Ed25519",
];

export const DEFAULT_DATA_DIR = "weir-data";

/** Every setting, under its key in the file. Sizes come out in bytes. `config/weir.conf` explains each. */
export const settingsSchema = z.object({
  node_name: nodeName().default("weir"),
  cluster_name: shortText.default("weir"),
  data_dir: path.default(DEFAULT_DATA_DIR),

  peers: peerList().optional(),
  cluster_secret: secret().optional(),
  cluster_secret_secondary: secretOrBlank().optional(),
  queue_leader_locator: oneOf("client-local", "balanced").default("client-local"),
  "quorum_queue.initial_cluster_size": integer(1, MAX_NODES).default(3),

  host: host().default("127.0.0.1"),
  "listeners.tcp.default": listenAddress().optional(),
  "listeners.tcp": oneOf("none").optional(),
  "listeners.ssl.default": listenAddress().optional(),
  "listeners.ssl": oneOf("none").optional(),
  "management.tcp.ip": host().optional(),
  "management.tcp.port": port.optional(),
  "management.ssl.ip": host().optional(),
  "management.ssl.port": port.optional(),
  "management.path_prefix": pathPrefix().optional(),
  "management.login_session_timeout": integer(1, 525_600).default(480),
  "prometheus.tcp.ip": host().optional(),
  "prometheus.tcp.port": port.optional(),
  "prometheus.tcp.listener": oneOf("none").optional(),
  "prometheus.ssl.ip": host().optional(),
  "prometheus.ssl.port": port.optional(),
  "prometheus.authentication.enabled": boolean().default(false),
  proxy_protocol: boolean().default(false),
  "tcp_listen_options.backlog": integer(1, 65_535).default(1024),

  ...tlsShape("ssl_options"),
  ...tlsShape("management.ssl"),
  ...tlsShape("prometheus.ssl"),

  default_user: shortText.default("guest"),
  default_pass: text(1024).default("guest"),
  default_vhost: shortText.default("/"),
  "default_user_tags.administrator": boolean().optional(),
  "definitions.local.path": path.optional(),
  "definitions.skip_if_unchanged": boolean().default(false),
  "loopback_users.guest": boolean().default(true),
  auth_mechanisms: listOf(oneOf("PLAIN", "AMQPLAIN", "ANONYMOUS", "EXTERNAL")).default([
    "PLAIN",
    "AMQPLAIN",
    "ANONYMOUS",
  ]),
  anonymous_login_user: shortText.default("guest"),
  anonymous_login_pass: text(1024).default("guest"),
  ssl_cert_login_from: oneOf("distinguished_name", "common_name", "subject_alternative_name").default(
    "distinguished_name",
  ),
  ssl_cert_login_san_type: oneOf("dns", "ip", "email", "uri", "other_name").default("dns"),
  ssl_cert_login_san_index: integer(0, 255).default(0),

  auth_backends: backends.default(["internal"]),
  "http_dispatch.auth_backends": backends.optional(),
  "management.disable_basic_auth": boolean().default(false),
  "auth_oauth2.resource_server_id": shortText.optional(),
  "auth_oauth2.verify_aud": boolean().default(true),
  "auth_oauth2.issuer": httpsUrl().optional(),
  "auth_oauth2.discovery_endpoint_path": path.default(".well-known/openid-configuration"),
  "auth_oauth2.jwks_uri": httpsUrl().optional(),
  "auth_oauth2.https.cacertfile": path.optional(),
  "auth_oauth2.https.verify": oneOf("verify_none", "verify_peer").default("verify_peer"),
  "auth_oauth2.default_key": shortText.optional(),
  "auth_oauth2.algorithms": listOf(oneOf(...TOKEN_ALGORITHMS)).default(TOKEN_ALGORITHMS),
  "auth_oauth2.scope_prefix": scopePrefix().optional(),
  "auth_oauth2.additional_scopes_key": text(1024).optional(),
  "auth_oauth2.preferred_username_claims": listOf(shortText.transform((claim) => claim.trim())).optional(),

  /** Seconds. */
  heartbeat: integer(0, 65_535).default(60),
  channel_max: integer(1, 65_535).default(2047),
  session_max_per_connection: integer(1, 65_535).default(64),
  link_max_per_session: integer(1, 65_535).default(256),
  frame_max: size("8KiB", "16MiB").default(128 * KiB),
  connection_max: integer(1, 1_048_576).default(65_536),
  max_message_size: size("1", "512MiB").default(16 * MiB),
  /** Milliseconds. */
  handshake_timeout: integer(1, 3_600_000).default(10_000),
  /** Milliseconds. 0 is none. */
  consumer_timeout: integer(0, Number.MAX_SAFE_INTEGER).default(1_800_000),
  default_queue_type: oneOf("classic", "quorum").default("classic"),

  "vm_memory_high_watermark.relative": decimal(1, "0.6").default(0.6),
  "vm_memory_high_watermark.absolute": size("0", "1PiB").optional(),
  total_memory_available_override_value: size("1MiB", "1PiB").optional(),
  "disk_free_limit.absolute": size("0", "1PiB").default(50_000_000),
  "disk_free_limit.relative": decimal(1000, "1.5").default(0),

  "credit_flow.initial": credit.default(400),
  "credit_flow.more_after": credit.default(200),
  "credit_flow.log.initial": credit.default(4000),
  "credit_flow.log.more_after": credit.default(800),
  "quorum_queue.commands_soft_limit": integer(1, 65_536).default(32),
  "flow.budget": size("64KiB", "1GiB").default(4 * MiB),

  "storage.segment_size": size("64KiB", "1GiB").default(32 * MiB),
  "storage.cache_size": size("2MiB", "1TiB").default(64 * MiB),
  "storage.ephemeral_size": size("64MiB", "1TiB").optional(),

  "log.console.level": oneOf(...LOG_LEVELS).default("info"),
  "log.console.formatter": oneOf("auto", "plaintext", "json").default("auto"),
});

type FixedSettings = z.output<typeof settingsSchema>;

/** The settings whose keys end in a name that the operator chooses, by what stands before it. */
const FAMILIES: Readonly<Record<string, SettingParser<unknown>>> = {
  "listeners.tcp.": listenAddress(),
  "listeners.ssl.": listenAddress(),
  "loopback_users.": boolean(),
  "default_user_tags.": boolean(),
  "auth_oauth2.signing_keys.": path,
  "auth_oauth2.scope_aliases.": text(16_384),
  "auth_oauth2.discovery_endpoint_params.": text(1024),
};

interface NamedSettings {
  [key: `listeners.${"tcp" | "ssl"}.${string}`]: ListenAddress | undefined;
  [key: `${"loopback_users" | "default_user_tags"}.${string}`]: boolean | undefined;
}

/** The defaults of a family of keys, which hold only if none of its keys is given. */
export const FAMILY_DEFAULTS: readonly { family: string; key: SettingKey; value: string }[] = [
  { family: "listeners.tcp.", key: "listeners.tcp.default", value: "5672" },
  { family: "default_user_tags.", key: "default_user_tags.administrator", value: "true" },
];

export type Settings = Readonly<FixedSettings & NamedSettings>;
export type SettingKey = keyof FixedSettings;

export const SETTING_KEYS: readonly SettingKey[] = settingsSchema.keyof().options;

/** Reads the value of a key, unless Weir has no such setting. */
export function parserOf(key: string): z.ZodType | undefined {
  if (Object.hasOwn(settingsSchema.shape, key)) return settingsSchema.shape[key as SettingKey];
  return Object.entries(FAMILIES).find(([family]) => key.startsWith(family) && key !== family)?.[1];
}

/** A secret's value appears in no error and no log. */
export function isSecret(key: string): boolean {
  const keys = ["default_pass", "anonymous_login_pass", "cluster_secret", "cluster_secret_secondary"];
  return keys.includes(key) || key.endsWith(".password");
}
