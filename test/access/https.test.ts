import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { httpAddress } from "../../src/settings/listeners.ts";
import { expectFailure, run } from "../cli/processes.ts";
import { loadLines } from "../settings/support.ts";
import { certificatePath, httpsRequest, identity, tlsSettings } from "../support/certificates.ts";
import { range } from "../support/clients.ts";
import { Metrics } from "../support/metrics.ts";
import { startGuarded, user } from "./support.ts";

const onlyTls = (service) => ({
  [`${service}.tcp.port`]: undefined,
  [`${service}.ssl.port`]: 0,
  ...tlsSettings(`${service}.ssl`),
});
const HTTPS = { ...onlyTls("management"), ...onlyTls("prometheus") };
const VERIFYING = { "management.ssl.verify": "verify_peer", "management.ssl.cacertfile": certificatePath("ca.crt") };
const auth = "guest:guest";

test.each([
  [[], "127.0.0.1:15672 - 127.0.0.1:15692 -"],
  [["management.ssl.certfile=c", "prometheus.ssl.certfile=c"], "- 127.0.0.1:15671 - 127.0.0.1:15691"],
  [["management.ssl.port=1", "management.tcp.port=2", "host=a"], "a:2 a:1 a:15692 -"],
  [["management.ssl.ip=a", "management.tcp.ip=b", "prometheus.ssl.ip=c"], "b:15672 a:15671 - c:15691"],
  [["management.ssl.compress=true", "prometheus.tcp.listener=none"], "127.0.0.1:15672 - - -"],
])("%j opens the HTTP ports %s", (lines, expected) => {
  const settings = loadLines(lines);
  const addresses = ["management", "prometheus"].flatMap((service) =>
    ["tcp", "ssl"].map((kind) => httpAddress(settings, service, kind)),
  );
  expect(addresses.map((address) => (address ? `${address.host}:${address.port}` : "-")).join(" ")).toBe(expected);
});

test("the API, the console, the health checks and the metrics are served with TLS alone", async () => {
  const broker = await startGuarded(HTTPS);
  const [management, metrics] = broker.httpUrls;
  expect(broker.httpUrls).toEqual([expect.stringMatching(/^https:/), expect.stringMatching(/^https:/)]);
  expect((await httpsRequest(`${management}/api/health/checks/is-in-service`)).status).toBe(200);
  expect((await httpsRequest(`${management}/`)).text).toContain("<script");
  const login = { method: "POST", body: '{"username":"guest","password":"guest"}', headers: { origin: management } };
  const { token } = JSON.parse((await httpsRequest(`${management}/api/session`, login)).text);
  const overview = await httpsRequest(`${management}/api/overview`, { headers: { authorization: `Bearer ${token}` } });
  expect(JSON.parse(overview.text).listeners.map(({ protocol, tls }) => [protocol, tls])).toEqual([
    ["amqp", false],
    ["https", true],
    ["https/prometheus", true],
  ]);

  const expiry = await httpsRequest(`${management}/api/health/checks/certificate-expiration/1000/years`, { auth });
  const { expired } = JSON.parse(expiry.text);
  expect([expiry.status, ...expired.map(({ protocol }) => protocol)]).toEqual([503, "https", "https/prometheus"]);
  const scraped = new Metrics((await httpsRequest(`${metrics}/metrics`)).text);
  expect(scraped.value("weir_certificate_expiry_timestamp_seconds", { setting: "prometheus.ssl.certfile" })).toBe(
    Date.parse(expired[1].expires_at) / 1000,
  );

  await expect(fetch(broker.managementUrl)).rejects.toThrow();
  expect(await broker.logged({ msg: "TLS handshake failed" })).toMatchObject({
    protocol: "https",
    reason: "http request",
  });
});

test("a plain port and one with TLS serve side by side", async () => {
  const broker = await startGuarded({ ...HTTPS, "management.tcp.port": 0 });
  await broker.api("PUT", "/queues/%2F/q", {});
  expect((await httpsRequest(`${broker.httpUrls[1]}/api/queues/%2F/q`, { auth })).status).toBe(200);
});

test("the management port can demand a client's certificate", async () => {
  const broker = await startGuarded({ ...HTTPS, ...VERIFYING });
  const ask = (options) => httpsRequest(`${broker.httpUrls[0]}/api/whoami`, { auth, ...options });
  expect((await ask(identity("client"))).status).toBe(200);
  await expect(ask(identity("stranger"))).rejects.toThrow();
  await expect(ask()).rejects.toThrow();
  await broker.logged({ protocol: "https", reason: "the client showed no certificate" });
});

test("handshakes that stall give way to newer clients, and end with the node", async () => {
  const broker = await startGuarded({ ...HTTPS, handshake_timeout: 3_600_000 });
  const closings = [];
  for (const _ of range(1, 128)) {
    const socket = connect(Number(new URL(broker.httpUrls[0]).port), "127.0.0.1").on("error", () => {});
    onTestFinished(() => void socket.destroy());
    closings.push(new Promise((resolve) => socket.resume().on("close", resolve)));
    await once(socket, "connect");
  }
  expect((await httpsRequest(`${broker.httpUrls[0]}/api/version`)).status).toBe(200);
  await closings[0];
  await broker.stop();
  await Promise.all(closings);
});

test.each([
  [{ "management.ssl.port": 0 }, "management.ssl needs management.ssl.certfile and management.ssl.keyfile"],
  [{ ...HTTPS, "prometheus.ssl.keyfile": certificatePath("client.key") }, /^prometheus.ssl.keyfile .* is not the key/],
])("a mistake stops the start, and names the port's own setting", async (settings, message) => {
  await expect(startGuarded(settings)).rejects.toThrow(message);
});

test("the metrics can demand the login of a monitor", async () => {
  const broker = await startGuarded({ ...HTTPS, "prometheus.authentication.enabled": true });
  await broker.change(user("watcher", { tags: ["monitoring"] }), user("clerk", { tags: ["management"] }));
  for (const path of ["/metrics", "/metrics/per-object", "/metrics/detailed"]) {
    const logins = [undefined, "watcher:wrong", "clerk:secret", "watcher:secret", auth];
    const replies = await Promise.all(logins.map((auth) => httpsRequest(broker.httpUrls[1] + path, { auth })));
    expect(replies.map(({ status }) => status)).toEqual([401, 401, 401, 200, 200]);
    expect(replies[0].headers["www-authenticate"]).toMatch(/^Basic /);
  }
});

test("the commands reach a node with a private authority, and say what they lack", async () => {
  const broker = await startGuarded({ ...HTTPS, ...VERIFYING });
  const weir = (args, env) => run(args, "", { env: { WEIR_API_URL: broker.httpUrls[0], ...env } });
  const trust = ["--ca-file", certificatePath("ca.crt")];
  const env = {
    WEIR_API_CA_FILE: certificatePath("ca.crt"),
    WEIR_API_CERT_FILE: certificatePath("client.crt"),
    WEIR_API_KEY_FILE: certificatePath("client.key"),
  };
  const [list, fine, soon, untrusting, anonymous, misnamed] = await Promise.all([
    weir(["certificate", "list"], env),
    weir(["certificate", "check"], env),
    weir(["certificate", "check", "--within", "1000", "--unit", "years"], env),
    weir(["status"]),
    weir(["status", ...trust]),
    weir(["status", "--ca-file", certificatePath("make.sh")], env),
  ]);
  expect(list.stdout).toMatch(/^management.ssl.cacertfile +\d{4}-\S+ +\w+ +CN=Test authority$/m);
  expect(fine).toMatchObject({ status: 0, stdout: "No certificate expires within 4 weeks.\n" });
  expectFailure(soon, "these certificates expire within 1000 years");
  expect(soon.stdout).toContain("prometheus.ssl.certfile");
  expectFailure(untrusting, "name the node's authority in --ca-file");
  expectFailure(anonymous, "in --cert-file");
  expectFailure(misnamed, /--ca-file .*make.sh: it holds no certificate in PEM format/);
});
