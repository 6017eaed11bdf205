import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createLogger } from "../../src/cli/logger.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { startBroker } from "../support/broker.ts";
import { loadLines as load } from "./support.ts";

function outcomeOf(line) {
  const ignored = new Set();
  try {
    load([line], { ignored });
    return ignored.size > 0 ? "ignored" : "obeyed";
  } catch (error) {
    return error.message.includes("cannot be honoured") ? "refused" : error.message;
  }
}

test.each(["obeyed", "ignored", "refused"])("the keys that are listed as %s are so", (outcome) => {
  const sections = readFileSync(new URL("rabbitmq-keys.txt", import.meta.url), "utf8").split("\n\n");
  const lines = sections
    .find((section) => section.startsWith(`[${outcome}]`))
    .trim()
    .split("\n")
    .slice(1);
  expect(lines.length).toBeGreaterThan(50);
  expect(lines.map((line) => [line, outcomeOf(line)]).filter(([, found]) => found !== outcome)).toEqual([]);
});

test("the defaults are RabbitMQ's", () => {
  expect(loadSettings()).toMatchObject({
    anonymous_login_pass: "guest",
    anonymous_login_user: "guest",
    auth_mechanisms: ["PLAIN", "AMQPLAIN", "ANONYMOUS"],
    channel_max: 2047,
    consumer_timeout: 1_800_000,
    default_pass: "guest",
    default_queue_type: "classic",
    default_user: "guest",
    "default_user_tags.administrator": true,
    default_vhost: "/",
    "definitions.skip_if_unchanged": false,
    "disk_free_limit.absolute": 50_000_000,
    frame_max: 131_072,
    handshake_timeout: 10_000,
    heartbeat: 60,
    "listeners.tcp.default": { port: 5672 },
    "log.console.level": "info",
    "loopback_users.guest": true,
    "management.tcp.port": 15_672,
    max_message_size: 16_777_216,
    "prometheus.tcp.port": 15_692,
    queue_leader_locator: "client-local",
    "quorum_queue.commands_soft_limit": 32,
    "quorum_queue.initial_cluster_size": 3,
    ssl_cert_login_from: "distinguished_name",
    "ssl_options.depth": 10,
    "ssl_options.verify": "verify_none",
    "vm_memory_high_watermark.relative": 0.6,
  });
});

test("keys that mean nothing are reported once, and those that ask for what Weir does are not", () => {
  const ignored = new Set();
  const lines = ["log.console=true", "log.file=false", "log.file=x", "cluster_formation.k8s.host=k"];
  const met = ["auth_backends.1=internal", "ssl_options.crl_check=false", "proxy_protocol=false"];
  const environment = { RABBITMQ_ERLANG_COOKIE: "x", RABBITMQ_PORT: "tcp://10.0.0.1:5672" };
  expect(load([...lines, ...met], { environment, ignored })).toEqual(loadSettings());
  expect([...ignored]).toEqual(["RABBITMQ_ERLANG_COOKIE", "log.console", "log.file", "cluster_formation.k8s.host"]);
});

test("RabbitMQ's other spellings and its variables work, and Weir's own variables beat them", () => {
  const environment = {
    RABBITMQ_DEFAULT_USER: "a",
    RABBITMQ_DEFAULT_PASS: "b",
    RABBITMQ_DEFAULT_VHOST: "c",
    RABBITMQ_NODE_PORT: "1",
    WEIR_LISTENERS_TCP_DEFAULT: "2",
  };
  expect(load(["loopback_users=none", "load_definitions=/d.json", "channel_max=0"], { environment })).toMatchObject({
    default_user: "a",
    default_pass: "b",
    default_vhost: "c",
    "listeners.tcp.default": { port: 2 },
    "loopback_users.guest": false,
    "definitions.local.path": "/d.json",
    channel_max: 65_535,
  });
});

test.each([
  ["log.console.levle=info", "did you mean log.console.level?"],
  ["ssl_options.verfy=verify_peer", "did you mean ssl_options.verify?"],
  ["colect_statistics_interval=1", "did you mean collect_statistics_interval?"],
  ["auth_backends.1=ldap", "here: auth_backends must be a list in which each item is one of internal, oauth2"],
  ["auth_ldap.dn_lookup_bind.password=hunter2", "bears on security"],
  ["management.listener.ssl=true", "under management.ssl"],
  ["management.restrictions.operator_policy_changes.disabled=true", "bears on security"],
  ["ssl_options.crl_check=true", "bears on security"],
  ["management.ssl.crl_check=true", "bears on security"],
  ["raft.data_dir=/mnt/queues", "here: raft.data_dir bears on the safety of messages"],
  ["quorum_queue.continuous_membership_reconciliation.target_group_size=5", "initial_cluster_size as high"],
  ["quorum_queue.initial_size=5", "unknown setting"],
])("%s is refused", (line, cause) => {
  expect(() => load([line])).toThrow(cause);
  expect(() => load([line])).not.toThrow("hunter2");
});

test("a password in a file that would not be read is refused", () => {
  const environment = { RABBITMQ_DEFAULT_PASS_FILE: "/run/secret" };
  expect(() => loadSettings({ environment })).toThrow(/^RABBITMQ_DEFAULT_PASS_FILE bears on security/);
});

test.each([
  [{ RABBITMQ_MNESIA_BASE: "/mnt/data" }, { WEIR_DATA_DIR: "/mnt/weir" }],
  [{ RABBITMQ_NODE_IP_ADDRESS: "127.0.0.1", WEIR_HOST: "0.0.0.0" }, { WEIR_HOST: "127.0.0.1" }],
  [
    { RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: "+S 2 -rabbit auth_backends [rabbit_auth_backend_ldap]" },
    { RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: "+S 2 -rabbit log_levels [{connection,error}]" },
  ],
])("%j stops the start, but not with %j", (environment, remedy) => {
  expect(() => loadSettings({ environment })).toThrow("cannot be honoured");
  expect(() => loadSettings({ environment: { ...environment, ...remedy } })).not.toThrow();
});

test("a peer port that was to be kept to one address is not opened on all", () => {
  const lines = [
    "distribution.listener.interface=10.0.0.1",
    "peers=weir=10.0.0.1:1",
    "cluster_secret=0123456789abcdef",
  ];
  expect(load(lines).peers).toHaveLength(1);
  expect(() => load([...lines, "host=0.0.0.0"])).toThrow("the peer port is open on every address");
});

test.each([
  ["queue_master_locator=min-masters", { queue_leader_locator: "balanced" }],
  ["default_queue_type=rabbit_quorum_queue", { default_queue_type: "quorum" }],
  ["ssl_cert_login_from=subject_alt_name", { ssl_cert_login_from: "subject_alternative_name" }],
  ["handshake_timeout=infinity", { handshake_timeout: 3_600_000 }],
  ["consumer_timeout=9999999999999", { consumer_timeout: 9_999_999_999_999 }],
  ["frame_max=0", { frame_max: 2 ** 24 }],
])("%s is obeyed", (line, settings) => {
  expect(load([line])).toMatchObject(settings);
});

test.each([
  ["notice", "warn"],
  ["critical", "fatal"],
  ["emergency", "fatal"],
])("the log level %s writes from %s up", (level, lowest) => {
  expect(createLogger(load([`log.console.level=${level}`])).level).toBe(lowest);
});

test("the default user has only the tags that are named", async () => {
  const broker = await startBroker({ "default_user_tags.monitoring": true, "default_user_tags.management": false });
  expect((await broker.api("GET", "/whoami")).body.tags).toEqual(["monitoring"]);
});

test("any user can be kept to loopback", async () => {
  const broker = await startBroker({ default_user: "admin", "loopback_users.admin": true });
  const authorization = `Basic ${btoa("admin:guest")}`;
  const statusWith = async (headers) => (await broker.api("GET", "/whoami", undefined, headers)).status;
  expect(await statusWith({ authorization })).toBe(200);
  expect(await statusWith({ authorization, "x-forwarded-for": "192.0.2.1" })).toBe(401);
});
