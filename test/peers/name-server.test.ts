import dns from "node:dns";
import { expect, onTestFinished, test, vi } from "vitest";
import { Resolver } from "../../src/platform/network/resolver.ts";
import { Cluster, untilLinked } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";

const LOOPBACK = [{ address: "127.0.0.1", family: 4 }];
const failure = (code) => Object.assign(new Error(code), { code });

/** Takes the lookups of names under .test, which `reply(done)` is to finish. */
function mockNameServer(reply) {
  const real = dns.lookup;
  const server = { reply, asked: [] };
  const spy = vi.spyOn(dns, "lookup").mockImplementation((host, ...rest) => {
    if (!host.endsWith(".test")) return real(host, ...rest);
    server.asked.push(host);
    setImmediate(server.reply, rest.at(-1));
  });
  onTestFinished(() => spy.mockRestore());
  return server;
}

/** Two founders that know each other by name, and listen on loopback. A process remembers names, so each test has its own. */
function namedNodes(domain) {
  const cluster = new Cluster();
  return ["n1", "n2"].map((name) => {
    const node = cluster.node(name, [], { peers: `n1=n1.${domain}:1,n2=n2.${domain}:2` });
    const listenSecure = node.network.listenSecure.bind(node.network);
    node.network.listenSecure = ({ port }, ...rest) => listenSecure({ host: "127.0.0.1", port }, ...rest);
    return node;
  });
}

test("a cluster forms though each lookup takes 2.5 s, and the log says why it is slow", async () => {
  mockNameServer((done) => setTimeout(done, 2500, null, LOOPBACK));
  const nodes = namedNodes("slow.test");
  await Promise.all(nodes.map((node) => node.start()));
  await untilLinked(nodes);
  await nodes[0].logged({ peer: "n2", reason: "the name server takes over 1000 ms to look up n2.slow.test" });
});

test("a name that is not known is logged once, however often it is tried", async () => {
  const server = mockNameServer((done) => done(failure("ENOTFOUND")));
  const nodes = namedNodes("unknown.test");
  await Promise.all(nodes.map((node) => node.open()));
  await eventually(() => expect(server.asked.filter((host) => host === "n2.unknown.test").length).toBeGreaterThan(2));
  expect(nodes[0].log.items.filter(({ reason }) => reason === "the name server does not know n2.unknown.test")).toEqual(
    [
      expect.objectContaining({
        level: "warn",
        msg: "peer cannot be reached",
        peer: "n2",
        address: "n2.unknown.test:2",
      }),
    ],
  );
});

test("the last addresses outlast a name server's failure, but not its word that the name is gone", async () => {
  const server = mockNameServer((done) => done(null, LOOPBACK));
  const resolver = new Resolver();
  await Promise.all([resolver.resolve("a.test"), resolver.resolve("a.test")]);
  expect(server.asked).toEqual(["a.test"]);

  server.reply = (done) => done(failure("EAI_AGAIN"));
  expect(await resolver.resolve("a.test")).toEqual(LOOPBACK);
  await expect(resolver.resolve("b.test")).rejects.toThrow("the name server failed (EAI_AGAIN) to look up b.test");

  const moved = [{ address: "127.0.0.2", family: 4 }];
  server.reply = (done) => done(null, moved);
  expect(await resolver.resolve("a.test")).toEqual(moved);

  server.reply = (done) => done(failure("ENOTFOUND"));
  await expect(resolver.resolve("a.test")).rejects.toThrow("does not know a.test");
});
