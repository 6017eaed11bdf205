import { writeFileSync } from "node:fs";
import https from "node:https";
import { join } from "node:path";
import { connect } from "amqplib";
import { expect, onTestFinished, test } from "vitest";
import { lastingPorts } from "../../src/embedded/thread/ports.ts";
import { WrongSecret } from "../../src/platform/network/network.ts";
import { nodeNetwork } from "../../src/platform/network/node-network.ts";
import { run, serve } from "../cli/processes.ts";
import { startBroker } from "../support/broker.ts";
import { ca, httpsRequest, identity, nameShownAt, pem, tlsSettings } from "../support/certificates.ts";
import { consume, declare, numberOf, openChannel, publish, range } from "../support/clients.ts";
import { Cluster, untilLinked } from "../support/cluster.ts";
import { temporaryDirectory } from "../support/processes.ts";

const [OLD, NEW] = ["the secret of last year", "the secret of this year"];
const PREFIXES = ["ssl_options", "management.ssl", "prometheus.ssl"];

/** A directory with a certificate in it, and the settings that use it on all three ports. */
function installation() {
  const directory = temporaryDirectory();
  const write = (name, content) => writeFileSync(join(directory, name), content);
  const install = (name) => {
    write("tls.crt", pem(`${name}.crt`));
    write("tls.key", pem(`${name}.key`));
  };
  install("server");
  const ports = { "listeners.ssl.default": 0, "management.ssl.port": 0, "prometheus.ssl.port": 0 };
  const settings = Object.assign(ports, ...PREFIXES.map((prefix) => tlsSettings(prefix, join(directory, "tls"))));
  const configure = (more) => {
    const lines = Object.entries({ ...settings, ...more }).map(([key, value]) => `${key} = ${value}\n`);
    write("weir.conf", lines.join(""));
  };
  return { directory, settings, write, install, configure, config: join(directory, "weir.conf") };
}

/** Returns the records that the reload has logged. */
async function hangUp({ weir }) {
  weir.stdout = "";
  weir.child.kill("SIGHUP");
  const lines = await weir.waitFor("stdout", /^.*"msg":"reloaded"[^\n]*/s);
  return lines.split("\n").map((line) => JSON.parse(line));
}

test("three nodes change their certificate and their secret under traffic, and nobody notices", async () => {
  const ports = await lastingPorts(3);
  const files = installation();
  const peers = ports.map((port, i) => `n${i + 1}=127.0.0.1:${port}`).join();
  files.configure({ peers, cluster_secret: "$(<secret)", cluster_secret_secondary: "$(<secondary)" });
  files.write("secret", `${OLD}\n`);
  files.write("secondary", "");
  const nodes = await Promise.all(range(1, 3).map((i) => serve(["--config", files.config, "--node-name", `n${i}`])));
  const securePorts = ({ listening }) => [listening.amqps, ...listening.more];
  const links = (secret) =>
    Promise.all(
      ports.map((port) =>
        nodeNetwork.connectSecure({ host: "127.0.0.1", port }, secret).then(
          (socket) => socket.destroy() ?? "linked",
          (error) => (error instanceof WrongSecret ? "refused" : error),
        ),
      ),
    );

  const losses = [];
  const channels = [];
  for (const { listening } of nodes) {
    const connection = await connect(listening.amqps, { ca, noDelay: true });
    connection.on("error", () => {}).on("close", () => losses.push(listening.node));
    channels.push(await openChannel(connection));
  }
  await declare(channels[0], "q", "quorum");
  const deliveries = await consume(channels[2], "q");
  const agent = new https.Agent({ ca, keepAlive: true });
  onTestFinished(() => agent.destroy());
  const ask = () => httpsRequest(`${nodes[0].listening.more[0]}/api/version`, { agent });
  await ask();
  const [httpSocket] = Object.values(agent.freeSockets).flat();
  let [sent, isDone] = [0, false];
  const traffic = (async () => {
    while (!isDone) await Promise.all([publish(channels[sent % 3], "q", [++sent]), ask()]);
  })();
  const reloadEach = async (changed) => {
    for (const node of nodes) {
      expect((await hangUp(node)).at(-1)).toMatchObject({ changed, failed: [] });
      await deliveries.atLeast(sent + 3);
    }
  };

  files.install("renewed");
  files.write("secret", `${NEW}\n`);
  files.write("secondary", `${OLD}\n`);
  await reloadEach([...PREFIXES, "cluster_secret"]);
  expect(await Promise.all(nodes.flatMap(securePorts).map(nameShownAt))).toEqual(Array(9).fill("renewed"));
  expect([...(await links(OLD)), ...(await links(NEW))]).toEqual(Array(6).fill("linked"));
  files.write("secondary", "");
  await reloadEach(["cluster_secret"]);
  expect(await links(OLD)).toEqual(Array(3).fill("refused"));

  isDone = true;
  await traffic;
  expect((await deliveries.atLeast(sent)).map(numberOf)).toEqual(range(1, sent));
  expect(deliveries.items.filter(({ fields }) => fields.redelivered)).toEqual([]);
  expect([losses, httpSocket.destroyed]).toEqual([[], false]);

  // A node that starts now has never seen the old secret, and listens only once it has linked to the others.
  await nodes[1].weir.kill("SIGTERM");
  const { url } = await nodes[1].restart();
  await publish(await openChannel((await connect(url)).on("error", () => {})), "q", [++sent]);
  expect(numberOf((await deliveries.atLeast(sent)).at(-1))).toBe(sent);
});

test.each([
  ["the old secret", { cluster_secret: OLD }],
  ["the new secret", { cluster_secret: NEW }],
])("a node with both secrets links to one that has only %s", async (_, settings) => {
  const cluster = new Cluster();
  const both = cluster.node("n1", ["n1", "n2"], { cluster_secret: NEW, cluster_secret_secondary: OLD });
  const other = cluster.node("n2", ["n1", "n2"], settings);
  other.expectedErrors.push("peer refused");
  // Only the first can dial, so it must find the secret that the other knows.
  other.network.connectSecure = () => Promise.reject(new Error("no route"));
  await Promise.all([both.start(), other.start()]);
  await untilLinked([both, other]);
});

test("SIGHUP changes the log level, names what needs a restart, and survives a bad settings file", async () => {
  const files = installation();
  files.configure({});
  const node = await serve(["--config", files.config]);

  files.configure({ "log.console.level": "error", heartbeat: 5, default_pass: "hunter2" });
  expect(await hangUp(node)).toMatchObject([
    { level: "warn", keys: ["default_pass", "heartbeat"] },
    { changed: ["log.console.level"], unchanged: PREFIXES },
  ]);
  expect(node.weir.stdout).not.toContain("hunter2");
  await (await connect(node.url)).close();

  files.configure({ hartbeat: 5 });
  files.install("renewed");
  const earlier = node.weir.stdout;
  const records = await hangUp(node);
  expect(earlier + node.weir.stdout).not.toContain("connection opened");
  expect(records.find(({ level }) => level === "error").reason).toMatch(/weir.conf:\d+: unknown setting hartbeat/);
  expect(records.at(-1)).toMatchObject({ changed: PREFIXES, failed: ["settings"] });

  files.configure({});
  expect((await hangUp(node)).at(-1)).toMatchObject({ changed: ["log.console.level"], failed: [] });
  await (await connect(node.url)).close();
  await node.weir.waitFor("stdout", /connection opened/);
});

test("a bad file keeps the old certificate, and the cause is named", async () => {
  const files = installation();
  const broker = await startBroker(files.settings);
  broker.expectedErrors.push("cannot reload, and keeps what it had");
  for (const [name, content, cause] of [
    ["tls.crt", pem("server.crt"), /tls.key is not the key of the first certificate in .*tls.crt$/],
    ["tls.crt", "", /tls.crt: it holds no certificate in PEM format$/],
    ["tls.crt", pem("renewed.crt") + pem("ca.crt").subarray(0, 99), /tls.crt: it is cut short$/],
    ["tls.crt", pem("renewed.crt") + pem("ca.crt").subarray(0, 9), /tls.crt: it is cut short$/],
    [
      "tls.crt",
      `${pem("ca.crt").subarray(0, 99)}\n${pem("renewed.crt")}`,
      /tls.crt: it holds a certificate that is damaged/,
    ],
    ["tls.key", pem("renewed.key").subarray(0, 99), /tls.key: it is cut short$/],
    ["tls.crt", pem("expired.crt"), /tls.crt: it is valid only from \S+ to \S+$/],
    ["tls.key", "nonsense", /tls.key: it holds no private key/],
  ]) {
    files.install("renewed");
    files.write(name, content);
    const failures = PREFIXES.map((part) => ({ part, reason: expect.stringMatching(cause) }));
    expect(broker.reload()).toMatchObject({ changed: [], failures });
    expect(await nameShownAt(`amqps://127.0.0.1:${broker.tlsPort}`)).toBe("localhost");
  }
  const subjects = async () => (await broker.api("GET", "/certificates")).body.map(({ subject }) => subject);
  expect(await subjects()).toEqual(Array(3).fill("CN=localhost"));
  files.install("renewed");
  expect(broker.reload()).toMatchObject({ changed: PREFIXES, failures: [] });
  expect(await subjects()).toEqual(Array(3).fill("CN=renewed"));
});

test("files with byte order marks, CRLF and indents, joined without a line break, work like clean ones", async () => {
  const files = installation();
  const untidy = (name) => `\uFEFF${pem(name).toString().trim().replaceAll("\n", " \r\n  ")}`;
  files.write("tls.crt", untidy("server.crt") + untidy("ca.crt"));
  files.write("tls.key", untidy("server.key"));
  files.write("ca.crt", untidy("stranger.crt") + untidy("ca.crt"));
  const broker = await startBroker(files.settings);
  const url = broker.httpUrls[1];
  const { stdout } = await run(["certificate", "list", "--url", url, "--ca-file", join(files.directory, "ca.crt")]);
  expect(stdout.match(/CN=.*/g).slice(0, 2)).toEqual(["CN=localhost", "CN=Test authority"]);
});

test("a node that starts with an expired certificate says so", async () => {
  const files = installation();
  files.install("renewed");
  files.write("tls.crt", pem("expired.crt"));
  const broker = await startBroker(files.settings);
  const warning = await broker.logged({ msg: "clients will refuse this certificate", part: "ssl_options" });
  expect(warning.reason).toMatch(/^it is valid only from/);
});

test("a client whose authority is no longer trusted cannot resume its TLS session", async () => {
  const files = installation();
  files.write("ca.crt", pem("ca.crt"));
  const verifying = {
    "management.ssl.verify": "verify_peer",
    "management.ssl.cacertfile": `${files.directory}/ca.crt`,
  };
  const broker = await startBroker({ ...files.settings, ...verifying });
  const agent = new https.Agent();
  const ask = (name) => httpsRequest(`${broker.httpUrls[1]}/api/version`, { agent, ...identity(name) });
  expect((await ask("client")).status).toBe(200);
  files.write("ca.crt", pem("stranger.crt"));
  expect(broker.reload()).toMatchObject({ changed: ["management.ssl"] });
  await expect(ask("client")).rejects.toThrow();
  expect((await ask("stranger")).status).toBe(200);
});
