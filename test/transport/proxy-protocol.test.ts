import { once } from "node:events";
import net from "node:net";
import { PassThrough } from "node:stream";
import tls from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { parseProxyHeader, readProxyHeader } from "../../src/platform/network/proxy-protocol.ts";
import { TcpSocket } from "../../src/platform/network/tcp-socket.ts";
import { startBroker } from "../support/broker.ts";
import { ca, tlsSettings } from "../support/certificates.ts";
import { range } from "../support/clients.ts";
import { RawClient } from "../support/raw-client.ts";
import { Arrivals } from "../support/waiting.ts";

const PROXIED = {
  proxy_protocol: true,
  handshake_timeout: 3_600_000,
  "listeners.ssl.default": 0,
  ...tlsSettings("ssl_options"),
};

const v1 = (rest) => Buffer.from(`PROXY ${rest}\r\n`);
function v2(commandAndFamily, rest = "") {
  const body = rest.replaceAll(" ", "");
  const length = (body.length / 2).toString(16).padStart(4, "0");
  return Buffer.from(`0d0a0d0a000d0a515549540a${commandAndFamily}${length}${body}`, "hex");
}

const OUTSIDER = v1("TCP4 192.0.2.7 198.51.100.1 40000 5672");
const V4 = "c0000207 c6336401 9c40 1628";
const V6 = `20010db8${"0".repeat(23)}7 20010db8${"0".repeat(23)}1 9c40 1628`;
const HEADERS = [
  [OUTSIDER, "192.0.2.7:40000 -> 198.51.100.1:5672"],
  [v1("TCP6 2001:DB8:0::7 2001:db8::1 40000 5672"), "[2001:db8::7]:40000 -> [2001:db8::1]:5672"],
  [v2("2111", `${V4} 04 0003 000000`), "192.0.2.7:40000 -> 198.51.100.1:5672"],
  [v2("2121", V6), "[2001:db8::7]:40000 -> [2001:db8::1]:5672"],
  [v1("UNKNOWN")],
  [v1("UNKNOWN 192.0.2.7 198.51.100.1 40000 5672")],
  [v2("2000")],
  [v2("2011", V4)],
  [v2("2100")],
  [v2("2131", "00".repeat(216))],
];

/** Sends the header and the first bytes of the client in one write, as a proxy does. */
async function through(header, port, secure = false) {
  const tcp = net.connect(port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => void tcp.destroy());
  await once(tcp, "connect");
  const front = net.createServer((near) => {
    front.close();
    near
      .on("error", () => {})
      .once("data", (first) => {
        tcp.write(Buffer.concat([header, first]));
        near.pipe(tcp).pipe(near);
      });
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  const options = { host: "127.0.0.1", port: front.address().port, ca };
  const socket = secure ? tls.connect(options) : net.connect(options);
  onTestFinished(() => void socket.destroy());
  return Object.assign(new RawClient(socket), { realName: `127.0.0.1:${tcp.localPort} -> 127.0.0.1:${port}` });
}

test("a header is complete at its last byte, and no sooner", () => {
  for (const [header] of HEADERS) {
    const early = range(0, header.length - 1).map((length) => parseProxyHeader(header.subarray(0, length)));
    expect(early.filter((outcome) => outcome !== undefined)).toEqual([]);
    expect(parseProxyHeader(Buffer.concat([header, OUTSIDER]))).toMatchObject({ sizeBytes: header.length });
  }
});

test.each(["plain", "TLS"])("on a %s port, the log and the API name a client as its header does", async (kind) => {
  const broker = await startBroker({ ...PROXIED, "loopback_users.guest": false });
  for (const [header, expected] of HEADERS) {
    const client = await through(header, kind === "TLS" ? broker.tlsPort : broker.port, kind === "TLS");
    await client.open();
    const name = expected ?? client.realName;
    await broker.logged({ msg: "connection opened", connection: name });
    const { body } = await broker.api("GET", `/connections/${encodeURIComponent(name)}`);
    expect(name.replace(/[[\]]/g, "")).toBe(`${body.peer_host}:${body.peer_port} -> ${body.host}:${body.port}`);
    expect(body.ssl).toBe(kind === "TLS");
  }
});

test("guest gets in only if the client is local, whatever the proxy is", async () => {
  const broker = await startBroker(PROXIED);
  const outsider = await through(OUTSIDER, broker.port);
  await outsider.logIn();
  expect(await outsider.closedByBroker()).toMatchObject({ replyCode: 403 });
  await (await through(v1("TCP4 127.0.0.1 127.0.0.1 40000 5672"), broker.port)).open();
});

test.each(["TCP4 127.0.0.1 127.0.0.1", "TCP6 ::1 ::1", "TCP6 ::ffff:127.0.0.1 ::1"])(
  "%s from another host is not local",
  async (hosts) => {
    const socket = Object.assign(new PassThrough(), { remoteAddress: "192.0.2.9", remotePort: 1 });
    const read = new Promise((resolve) => readProxyHeader(socket, () => () => {}, resolve));
    socket.write(v1(`${hosts} 40000 5672`));
    expect((await read).remote).toEqual({ host: "192.0.2.9", port: 40_000 });
  },
);

test("all that comes with a header reaches the reader in order", async () => {
  const sent = Buffer.from(range(1, 60_000).join());
  const chunks = new Arrivals();
  const server = net.createServer({ pauseOnConnect: true }, (tcp) => {
    const proceed = (endpoints) => {
      const socket = new TcpSocket(tcp, endpoints);
      const drain = () => {
        while (socket.isReadable) chunks.add(Buffer.from(socket.read() ?? ""));
        if (socket.hasEnded) socket.destroy();
      };
      socket.onReadable(() => setImmediate(drain));
      setImmediate(drain);
    };
    readProxyHeader(tcp, () => () => {}, proceed);
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  net.connect(server.address().port, "127.0.0.1").end(Buffer.concat([OUTSIDER, sent]));
  await chunks.until((items) => Buffer.concat(items).length >= sent.length);
  expect(Buffer.concat(chunks.items).equals(sent)).toBe(true);
});

test("a bad header closes its socket, and the log says why", async () => {
  const broker = await startBroker(PROXIED);
  for (const [bytes, reason] of [
    [Buffer.from("AMQP\0\0\x09\x01"), "it sent no PROXY header"],
    [Buffer.from(`PROXY ${"x".repeat(101)}`), "over 107 bytes"],
    [v1("TCP4 ::1 ::1 1 2"), "malformed"],
    [v1("TCP4 192.0.2.7 192.0.2.256 1 2"), "malformed"],
    [v1("TCP4 192.0.2.7 192.0.2.8 65536 2"), "malformed"],
    [v1("UDP4 192.0.2.7 192.0.2.8 1 2"), "malformed"],
    [v2("3111", V4), "unknown version or command"],
    [v2("2112", V4), "not that of a stream"],
    [v2("2121", V4), "too short"],
    [v2("2111", "00".repeat(4081)).subarray(0, 16), "over 4096 bytes"],
  ]) {
    const client = await broker.dial();
    const address = `127.0.0.1:${client.socket.localPort}`;
    client.socket.write(bytes);
    await client.ended;
    expect((await broker.logged({ msg: "connection refused", client: address })).reason).toContain(reason);
  }
});

test("a failed TLS handshake is logged with the client's address", async () => {
  const broker = await startBroker(PROXIED);
  (await through(OUTSIDER, broker.tlsPort)).socket.write("GET / HTTP/1.1\r\n\r\n");
  await broker.logged({ msg: "TLS handshake failed", client: "192.0.2.7:40000" });
});

test("health checks leave nothing in the log", async () => {
  const broker = await startBroker(PROXIED);
  const before = broker.log.items.length;
  for (const port of [broker.port, broker.tlsPort]) {
    for (const header of [Buffer.alloc(0), v2("2000"), v1("UNKNOWN"), OUTSIDER]) {
      await once(net.connect(port, "127.0.0.1").resume().end(header), "close");
      const reset = net.connect(port, "127.0.0.1");
      reset.write(header, () => reset.resetAndDestroy());
      await once(reset, "close");
    }
  }
  await (await through(v2("2000"), broker.port)).open();
  const lines = broker.log.items.slice(before).filter(({ level }) => level !== "debug");
  expect(lines.map(({ msg }) => msg)).toEqual(["connection opened"]);
});

test("a header that stalls is dropped", async () => {
  const broker = await startBroker({ ...PROXIED, handshake_timeout: 50 });
  const client = await broker.dial();
  client.socket.write("PROXY TCP4 ");
  await client.ended;
  await broker.logged({ reason: "its PROXY header took too long" });
});

test("sockets without a header give way to newer ones, and end with the node", async () => {
  const broker = await startBroker({ ...PROXIED, connection_max: 1 });
  const silent = [];
  for (const _ of range(1, 16)) silent.push(await broker.dial());
  await (await through(v2("2000"), broker.port)).open();
  await silent[0].ended;
  await broker.logged({ reason: "it had sent no PROXY header, and a newer client needed its place" });
  await Promise.all([broker.stop(), ...silent.map(({ ended }) => ended)]);
});
