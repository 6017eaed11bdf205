// RabbitMQ's commands, on its files under a prefix. .ci/containers runs them in the image.
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { readLayout } from "../../src/cli/rabbitmq/layout.ts";
import { lastingPorts } from "../../src/embedded/thread/ports.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { eventually } from "../support/waiting.ts";
import { temporaryDirectory, Weir } from "./processes.ts";

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const onLinux = test.runIf(process.platform === "linux");

function imageWith(files) {
  const prefix = temporaryDirectory();
  const defaults = readFileSync(pathOf("../../config/docker/10-defaults.conf"));
  for (const [name, content] of Object.entries({ "etc/rabbitmq/conf.d/10-defaults.conf": defaults, ...files })) {
    mkdirSync(dirname(join(prefix, name)), { recursive: true });
    writeFileSync(join(prefix, name), content);
  }
  const env = { SYS_PREFIX: prefix, RABBITMQ_NODENAME: `${randomUUID()}@mq` };
  const start = (line, more) => {
    const [name, ...args] = line.split(" ");
    const bin = join(temporaryDirectory(), name);
    symlinkSync(pathOf("../../bin/rabbitmq.js"), bin);
    return new Weir(args, { bin, env: { ...env, ...more } });
  };
  const statuses = (...lines) => Promise.all(lines.map(async (line) => (await start(line).exited).status));
  return { prefix, env, start, statuses };
}

const FREE_PORTS = { WEIR_MANAGEMENT_TCP_PORT: "0", WEIR_PROMETHEUS_TCP_PORT: "0" };

onLinux("the server logs what Testcontainers waits for, and the checks follow its state", async () => {
  const { prefix, start, statuses } = imageWith({
    "etc/rabbitmq/enabled_plugins": "[rabbitmq_management,rabbitmq_mqtt].\n",
    "etc/rabbitmq/custom.conf": `listeners.tcp = none
      listeners.ssl.default = 0
      ssl_options.certfile = ${pathOf("../access/certificates/server.crt")}
      ssl_options.keyfile = ${pathOf("../access/certificates/server.key")}`,
  });
  expect(await statuses("rabbitmq-diagnostics -q ping")).toEqual([69]);
  const waiting = statuses("rabbitmqctl await_startup");
  const login = { RABBITMQ_DEFAULT_USER: "shop", RABBITMQ_DEFAULT_PASS: "secret" };
  const server = start("rabbitmq-server", {
    ...FREE_PORTS,
    ...login,
    RABBITMQ_CONFIG_FILE: `${prefix}/etc/rabbitmq/custom`,
  });
  await server.waitFor("stdout", /Server startup complete/);
  expect(server.stdout).toMatch(/"keys":\["rabbitmq_mqtt"/);
  const { amqps, management } = JSON.parse(await server.waitFor("stdout", /^.*"msg":"listening".*\n/m));
  const { port } = new URL(amqps);
  expect(server.stdout).toContain(`started TLS (SSL) listener on 127.0.0.1:${port}`);
  expect(readdirSync(join(prefix, "var/lib/rabbitmq/mnesia/weir"))).toContain("lock");
  expect(await waiting).toEqual([0]);

  const diagnose = (...checks) => statuses(...checks.map((check) => `rabbitmq-diagnostics ${check}`));
  expect(
    await diagnose(
      "-q ping",
      "check_running -t 30",
      "check_port_connectivity",
      "check_local_alarms",
      `check_port_listener ${port}`,
    ),
  ).toEqual([0, 0, 0, 0, 0]);
  expect(await diagnose("check_protocol_listener amqp", "ping -n rabbit@elsewhere", "ping --formatter=json")).toEqual([
    69, 69, 64,
  ]);
  const periods = ["", " --within 1000 --unit years", " --unit eons"];
  expect(await diagnose(...periods.map((period) => `check_certificate_expiration${period}`))).toEqual([0, 69, 64]);

  const limit = ["limit", "memory", "1MB", "--url", management, "--user", "shop", "--password", "secret"];
  expect((await new Weir(limit).exited).status).toBe(0);
  await eventually(async () => expect(await diagnose("check_local_alarms", "check_alarms")).toEqual([69, 69]));
  const { status, stdout } = await start("rabbitmqctl status").exited;
  expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringContaining("memory alarm on node weir") });
  expect((await server.kill("SIGTERM")).status).toBe(0);
});

onLinux("a member of a cluster answers a ping while it waits for its peers, and is not yet running", async () => {
  const { start, statuses } = imageWith({});
  const [own, other] = await lastingPorts(2);
  const peers = `weir=127.0.0.1:${own},other=127.0.0.1:${other}`;
  const server = start("rabbitmq-server", {
    ...FREE_PORTS,
    WEIR_PEERS: peers,
    WEIR_CLUSTER_SECRET: "only-for-this-test",
  });
  await eventually(async () => expect(await statuses("rabbitmq-diagnostics ping")).toEqual([0]));
  expect(await statuses("rabbitmq-diagnostics check_running")).toEqual([69]);
  expect(server.stdout).not.toContain("Server startup complete");
});

onLinux("in Weir's own image, the check finds the node on any ports, and a second node still starts", async () => {
  const { env, statuses } = imageWith({});
  const serve = () => new Weir(["serve", "--ephemeral"], { env: { ...env, WEIR_STATUS_SOCKET: "true" } });
  await serve().waitFor("stdout", /\n/);
  expect(await statuses("rabbitmq.js check_running")).toEqual([0]);
  await serve().waitFor("stdout", /\n/);
});

onLinux("the server neither starts beside RabbitMQ's data nor touches it", async () => {
  const { prefix, start } = imageWith({ "var/lib/rabbitmq/mnesia/rabbit@old/schema.DAT": "" });
  const before = readdirSync(prefix, { recursive: true });
  const { status, stderr } = await start("rabbitmq-server").exited;
  expect(stderr).toContain("mnesia/rabbit@old holds RabbitMQ's data");
  expect(status).toBe(1);
  expect(readdirSync(prefix, { recursive: true })).toEqual(before);
});

onLinux("a command or a plugin that Weir lacks fails, and says so", async () => {
  const { start, statuses } = imageWith({});
  expect(await statuses("rabbitmq-plugins enable --offline rabbitmq_shovel", "rabbitmqctl add_user a b")).toEqual([
    0, 64,
  ]);
  const { status, stderr } = await start("rabbitmq-plugins enable rabbitmq_shovel rabbitmq_stomp").exited;
  expect({ status, stderr }).toEqual({ status: 69, stderr: "weir: Weir has nothing in place of rabbitmq_stomp\n" });
});

function settingsOf({ env }, more = {}) {
  return loadSettings({ environment: readLayout({ ...env, ...more }).environment });
}

test("conf.d comes after rabbitmq.conf, and an empty variable counts as unset", () => {
  const image = imageWith({
    "etc/rabbitmq/rabbitmq.conf": "heartbeat = 1\nchannel_max = 2",
    "etc/rabbitmq/conf.d/20-mine.conf": "heartbeat = 3",
  });
  const expected = { heartbeat: 3, channel_max: 2, "loopback_users.guest": false, default_user: "guest" };
  expect(settingsOf(image, { RABBITMQ_DEFAULT_USER: "" })).toMatchObject(expected);
});

test.each(["rabbitmq.config", "advanced.config"])("settings in %s stop the start", (name) => {
  const image = imageWith({ [`etc/rabbitmq/${name}`]: "[{rabbit, [{loopback_users, [guest]}]}]." });
  expect(() => settingsOf(image)).toThrow(`Weir cannot read ${image.prefix}/etc/rabbitmq/${name}`);
});

test.each([
  [{ RABBITMQ_MNESIA_BASE: "/data" }, "/data/weir"],
  [{ RABBITMQ_MNESIA_BASE: "/data", RABBITMQ_MNESIA_DIR: "/node" }, "/node/weir"],
  [{ RABBITMQ_MNESIA_BASE: "/data", WEIR_DATA_DIR: "/mine" }, "/mine"],
])("with %j the data is in %s", (variables, path) => {
  const image = imageWith({});
  const imageDefault = { WEIR_DATA_DIR: join(image.prefix, "var/lib/rabbitmq/mnesia/weir") };
  expect(settingsOf(image, { ...imageDefault, ...variables }).data_dir).toBe(join(path));
});
