import { once } from "node:events";
import tls from "node:tls";
import { connect } from "amqplib";
import { expect, onTestFinished, test } from "vitest";
import { ca, identity, certificatePath as path, tlsSettings } from "../support/certificates.ts";
import { consume, numberOf, publish, range } from "../support/clients.ts";
import { Flood } from "../support/flood.ts";
import { RawClient } from "../support/raw-client.ts";
import { grant, startGuarded, user } from "./support.ts";

const TLS = { "listeners.ssl.default": 0, ...tlsSettings("ssl_options") };
const VERIFYING = {
  ...TLS,
  "ssl_options.cacertfile": path("ca.crt"),
  "ssl_options.verify": "verify_peer",
  "auth_mechanisms.1": "EXTERNAL",
  "auth_mechanisms.2": "PLAIN",
};

function dial(broker, options = {}) {
  const socket = tls.connect({ host: "127.0.0.1", port: broker.tlsPort, ca, ...options });
  onTestFinished(() => void socket.destroy());
  return new RawClient(socket);
}

test("messages pass through TLS, with a locked key and the plain port closed", async () => {
  const locked = { "ssl_options.keyfile": path("server-locked.key"), "ssl_options.password": "sesame" };
  const broker = await startGuarded({ ...TLS, ...locked, "listeners.tcp": "none" });
  expect(broker.port).toBeUndefined();
  const connection = await connect(`amqps://127.0.0.1:${broker.tlsPort}`, { ca });
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue("q");
  await publish(channel, "q", range(1, 20), { bodyBytes: 200_000 });
  const deliveries = await consume(channel, "q", { noAck: true });
  expect((await deliveries.atLeast(20)).map(numberOf)).toEqual(range(1, 20));
  await connection.close();
});

test("an alarm pushes back through TLS, and nothing is lost", async () => {
  const broker = await startGuarded(TLS);
  const [client, other] = [await dial(broker).open(), await broker.raw()];
  await client.call("queue.declare", { queue: "q" });
  broker.memory.usedBytes = 900_000_000;
  await broker.logged({ resource: "memory", level: "warn" });
  const flood = new Flood(client, "q");
  await client.next("connection.blocked");
  const sent = await flood.stopWhenPushedBack(() => other.roundTrip());
  broker.memory.usedBytes = 0;
  expect(await client.call("queue.declare", { queue: "q", passive: true })).toMatchObject({ messageCount: sent });
});

test.each([
  ["CN=ann,O=Shop\\, Inc", {}],
  ["ann", { ssl_cert_login_from: "common_name" }],
  ["b.example", { ssl_cert_login_from: "subject_alternative_name", ssl_cert_login_san_index: 1 }],
  ["ann@example.org", { ssl_cert_login_from: "subject_alternative_name", ssl_cert_login_san_type: "email" }],
])("EXTERNAL logs a certificate in as %s, once there is such a user", async (name, settings) => {
  const broker = await startGuarded({ ...VERIFYING, ...settings });
  const login = { mechanism: "EXTERNAL", response: "guest" };
  const early = dial(broker, identity("client"));
  await early.logIn(login);
  expect(await early.closedByBroker()).toMatchObject({ replyCode: 403 });
  await broker.change(user(name, { passwordHash: "" }), grant(name));
  await dial(broker, identity("client")).open(login);
  expect(await broker.logged({ msg: "connection opened" })).toMatchObject({ user: name });
  expect((await broker.api("GET", "/connections")).body).toMatchObject([
    {
      ssl: true,
      ssl_protocol: "tlsv1.3",
      ssl_cipher: expect.stringMatching(/^TLS_/),
      peer_cert_subject: "CN=ann,O=Shop\\, Inc",
    },
  ]);
});

test("without a verified certificate, EXTERNAL is not offered", async () => {
  const asking = await startGuarded({ ...VERIFYING, "ssl_options.fail_if_no_peer_cert": false });
  expect(String((await dial(asking).greet()).mechanisms)).toBe("PLAIN");
  const careless = await startGuarded({ ...VERIFYING, "ssl_options.verify": "verify_none" });
  expect(String((await dial(careless, identity("stranger")).greet()).mechanisms)).toBe("PLAIN");
});

test.each([
  ["is not trusted", {}, identity("stranger")],
  ["showed no certificate", { "ssl_options.fail_if_no_peer_cert": true }, {}],
  ["showed no certificate", {}, {}],
  ["longer than ssl_options.depth", { "ssl_options.depth": 0 }, identity("client")],
  ["unsupported protocol", { "ssl_options.versions.1": "tlsv1.3" }, { maxVersion: "TLSv1.2" }],
  [
    "no shared cipher",
    { "ssl_options.ciphers.1": "ECDHE-ECDSA-AES256-GCM-SHA384", "ssl_options.ciphers.2": "ECDH-RSA-AES128-GCM-SHA256" },
    { maxVersion: "TLSv1.2", ciphers: "ECDHE-ECDSA-AES128-GCM-SHA256" },
  ],
])("a client is turned away: %s", async (reason, settings, options) => {
  const broker = await startGuarded({ ...VERIFYING, ...settings });
  await expect(dial(broker, options).greet()).rejects.toThrow("the socket has closed");
  expect(await broker.logged({ msg: "TLS handshake failed" })).toMatchObject({
    reason: expect.stringContaining(reason),
    client: expect.stringContaining("127.0.0.1:"),
  });
});

test("an obsolete version in the list is passed over, and not spoken", async () => {
  const broker = await startGuarded({ ...TLS, "ssl_options.versions": "tlsv1.2,tlsv1.1" });
  const warning = await broker.logged({ msg: "these versions of TLS are obsolete, and not spoken" });
  expect(warning.versions).toEqual(["tlsv1.1"]);
  await dial(broker).open();
  const old = { minVersion: "TLSv1.1", maxVersion: "TLSv1.1", ciphers: "DEFAULT@SECLEVEL=0" };
  await expect(dial(broker, old).greet()).rejects.toThrow("the socket has closed");
  await broker.logged({ msg: "TLS handshake failed", reason: "unsupported protocol" });
});

test("a TLS handshake that stalls is dropped", async () => {
  const broker = await startGuarded({ ...TLS, handshake_timeout: 100 });
  const { socket } = await RawClient.connect(broker.tlsPort);
  await once(socket, "close");
  expect(socket.bytesRead).toBe(0);
});

test("a TLS handshake that stalls gives way to a newer client", async () => {
  const broker = await startGuarded({ ...TLS, connection_max: 1, handshake_timeout: 3_600_000 });
  const stalled = await RawClient.connect(broker.tlsPort);
  await dial(broker).open();
  await stalled.ended;
  expect(await broker.logged({ connection: stalled.name })).toMatchObject({ msg: "connection dropped" });
});

test.each([
  [{ "ssl_options.certfile": path("absent.crt") }, /^cannot use ssl_options.certfile .*absent.crt: ENOENT/],
  [{ "ssl_options.certfile": path("server.key") }, /it holds no certificate in PEM format$/],
  [{ "ssl_options.cacertfile": path("make.sh") }, /^cannot use ssl_options.cacertfile/],
  [{ "ssl_options.keyfile": path("client.key") }, /client.key is not the key of the first certificate in/],
  [{ "ssl_options.keyfile": path("server-locked.key") }, /ssl_options.password does not open it$/],
  [{ "ssl_options.verify": "verify_peer" }, /needs ssl_options.cacertfile$/],
  [{ "ssl_options.fail_if_no_peer_cert": true }, /needs ssl_options.verify = verify_peer$/],
  [{ "ssl_options.ciphers.1": "ECDH-RSA-AES128-GCM-SHA256" }, /^OpenSSL refuses the ssl_options: .*no cipher match/],
  [{ "ssl_options.versions.1": "tlsv1.1" }, /^ssl_options.versions needs tlsv1.2 or tlsv1.3$/],
])("a mistake stops the start: %j", async (settings, message) => {
  await expect(startGuarded({ ...TLS, ...settings })).rejects.toThrow(message);
});
