// RabbitMQ's keys and variables that Weir cannot obey and must not pass over, since the broker would be more open, or
// its messages less safe, than its operator believes.
import { isWildcard } from "../../platform/network/network.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import type { SettingAssignment } from "../assignment.ts";
import { httpBackends } from "../oauth.ts";
import { DEFAULT_DATA_DIR, type Settings } from "../schema.ts";
import { isIgnored } from "./ignored.ts";

interface Safeguard {
  readonly keys: RegExp;
  /** The words that follow "cannot be honoured:". */
  readonly why: string;
  /** Whether the value asks for nothing but what Weir does anyway. */
  readonly isMet?: (value: string, settings: Settings, key: string) => boolean;
}

const equals = (harmless: string) => (value: string) => value.toLowerCase() === harmless;

/** In the flags of Erlang, `-rabbit NAME VALUE` is a setting. */
const ERLANG_FLAG_FOR_ACCESS =
  /-rabbit\w*\s.*\b(auth_|ssl_|loopback_users|default_(user|pass)|load_definitions|cluster_nodes|\w*listener)/s;

const SECURITY: readonly Safeguard[] = [
  {
    keys: /^(http_dispatch\.)?auth_backends\./,
    why: "one backend, internal or oauth2, both logs a user in and says what it may do",
    isMet: (value, settings, key) =>
      /^(rabbit_auth_backend_)?internal$/.test(value) &&
      (key.startsWith("http") ? httpBackends(settings) : settings.auth_backends).join() === "internal",
  },
  { keys: /^auth_(ldap|http|cache)\./, why: "Weir knows only its own users and OAuth 2 tokens" },
  { keys: /^auth_oauth2\.https\.crl_check$/, why: "Weir reads no revocation lists", isMet: equals("false") },
  {
    keys: /^auth_oauth2\./,
    why: "docs/oauth.md lists what can be set, for one issuer and one resource server",
    isMet: (_value, _settings, key) => isIgnored(key),
  },
  {
    keys: /^management\.oauth_enabled$/,
    why: "the console takes tokens only with oauth2 among the auth_backends",
    isMet: (value, settings) => equals("false")(value) || httpBackends(settings).includes("oauth2"),
  },
  { keys: /^management\.restrictions\./, why: "an administrator may use every route", isMet: equals("false") },
  {
    keys: /^management\.listener\.ssl/,
    why: "give the settings of TLS under management.ssl",
    isMet: (value) => ["false", "none"].includes(value),
  },
  {
    keys: /^RABBITMQ_NODE_IP_ADDRESS$/,
    why: "give the address in the setting host",
    isMet: (value, { host }) => ["", "auto", host].includes(value) || isWildcard(value),
  },
  {
    keys: /^distribution\.listener\.interface$/,
    why: "the peer port is open on every address while the setting host is 0.0.0.0 or ::",
    isMet: (value, { host, peers }) => !peers || !isWildcard(host) || isWildcard(value),
  },
  {
    keys: /^credential_validator\./,
    why: "Weir has no rules for passwords",
    isMet: equals("rabbit_credential_validator_accept_everything"),
  },
  { keys: /^ssl_options\.crl_check$/, why: "Weir reads no revocation lists", isMet: equals("false") },
  {
    keys: /^(ssl_options|trust_store|(management|prometheus)\.ssl)\.|^RABBITMQ_SSL_/,
    why: "docs/tls.md lists what TLS can be told",
    isMet: (_value, _settings, key) => isIgnored(key),
  },
  {
    keys: /^default_permissions\.(configure|write|read)$/,
    why: "the default user may do everything, so bring users in definitions",
    isMet: (value) => /^\^?\.\*\$?$/.test(value),
  },
  { keys: /^default_(users|limits|policies)\./, why: "bring users, limits and policies in definitions" },
  {
    keys: /^definitions\.(import_backend$|https\.)/,
    why: "definitions are read only from definitions.local.path",
    isMet: (value) => /^(local|(rabbit_definitions_import_)?local_filesystem)$/.test(value),
  },
  { keys: /^RABBITMQ_DEFAULT_(USER|PASS)_FILE$/, why: "give the value itself, in the variable without _FILE" },
  {
    keys: /^RABBITMQ_SERVER_(ADDITIONAL_ERL|START)_ARGS$/,
    why: "move its settings of logins, listeners and the cluster to the settings file",
    isMet: (value) => !ERLANG_FLAG_FOR_ACCESS.test(value),
  },
];

const DURABILITY: readonly Safeguard[] = [
  {
    keys: /^raft\.data_dir$|^RABBITMQ_(MNESIA_BASE|MNESIA_DIR|QUORUM_DIR)$/,
    why: "say in data_dir where Weir is to keep its data",
    isMet: (_value, settings) => settings.data_dir !== DEFAULT_DATA_DIR,
  },
  {
    keys: /^quorum_queue\.continuous_membership_reconciliation\.target_group_size$/,
    why: "queues do not grow by themselves, so set quorum_queue.initial_cluster_size as high",
    isMet: (value, settings) => Number(value) <= settings["quorum_queue.initial_cluster_size"],
  },
  {
    keys: /^queue_types\.(classic|quorum)\.enabled$/,
    why: "clients can always declare both types of queue",
    isMet: equals("true"),
  },
];

const SAFEGUARDS: readonly Safeguard[] = [...SECURITY, ...DURABILITY];

export function hasSafeguard(key: string): boolean {
  return SAFEGUARDS.some(({ keys }) => keys.test(key));
}

export function checkSafeguard({ key, value, origin }: SettingAssignment, settings: Settings): void {
  const safeguard = SAFEGUARDS.find(({ keys }) => keys.test(key));
  if (!safeguard || safeguard.isMet?.(value.trim(), settings, key)) return;
  const place = origin === key ? "" : `${origin}: `;
  const subject = SECURITY.includes(safeguard) ? "security" : "the safety of messages";
  throw new OperatorError(`${place}${key} bears on ${subject} and cannot be honoured: ${safeguard.why}`);
}
