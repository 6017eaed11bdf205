import { expect, test } from "vitest";
import { parseAssignment } from "../../src/settings/assignment.ts";
import { loadSettings } from "../../src/settings/load.ts";

const load = (lines, sources = {}) =>
  loadSettings({ overrides: lines.map((line) => parseAssignment(line, "here")), ...sources });

test("keys that mean nothing are reported once, and those that ask for what Weir does are not", () => {
  const ignored = new Set();
  const lines = ["log.console=true", "log.file=false", "log.file=x", "cluster_formation.k8s.host=k"];
  const met = ["auth_backends.1=internal", "management.tcp.ip=127.0.0.1", "proxy_protocol=false"];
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
    "listeners.tcp.default": 2,
    "loopback_users.guest": false,
    "definitions.local.path": "/d.json",
    channel_max: 65_535,
  });
});

test.each([
  ["log.console.levle=info", "did you mean log.console.level?"],
  ["ssl_options.verfy=verify_peer", "did you mean ssl_options.verify?"],
  ["colect_statistics_interval=1", "did you mean collect_statistics_interval?"],
  ["auth_backends.1=ldap", "here: auth_backends.1 bears on security"],
  ["auth_ldap.dn_lookup_bind.password=hunter2", "bears on security"],
  ["management.ssl.port=15671", "no TLS"],
  ["management.tcp.ip=10.0.0.1", "the setting host"],
  ["ssl_options.crl_check=true", "bears on security"],
  ["loopback_users.admin=true", "only guest"],
  ["proxy_protocol=true", "from the proxy"],
  ["default_user_tags.administrator=false", "bears on security"],
])("%s is refused", (line, cause) => {
  expect(() => load([line])).toThrow(cause);
  expect(() => load([line])).not.toThrow("hunter2");
});

test("a password in a file that would not be read is refused", () => {
  const environment = { RABBITMQ_DEFAULT_PASS_FILE: "/run/secret" };
  expect(() => loadSettings({ environment })).toThrow(/^RABBITMQ_DEFAULT_PASS_FILE bears on security/);
});
