import { expect, test } from "vitest";
import { Cluster, nodeStates, startCluster } from "../support/cluster.ts";

const NAMES = ["n1", "n2", "n3"];

/** Starts those that are given, and lets them log refusals. */
async function open(...nodes) {
  for (const node of nodes) {
    node.expectedErrors.push("peer refused");
    await node.open();
  }
  return nodes;
}

function refusalBy(node, pattern) {
  return node.log.until((records) => records.find(({ msg, reason }) => msg === "peer refused" && pattern.test(reason)));
}

async function expectBlank(node) {
  expect((await node.api("GET", "/cluster")).body).toMatchObject({ id: null, has_majority: false, nodes: [] });
}

test("a founder says whom it waits for, and serves when they come", async () => {
  const cluster = new Cluster({}, { clockRate: 2 });
  const [first, second, third] = NAMES.map((name) => cluster.node(name, NAMES));
  await second.open();
  await first.open();
  const report = await first.log.until((records) => records.find(({ waitingFor }) => waitingFor?.length === 1));
  expect(report).toMatchObject({ msg: "waiting for the other founders of the cluster", waitingFor: ["n3"] });
  await expectBlank(first);
  expect(await first.api("POST", "/rebalance/queues")).toMatchObject({
    status: 503,
    body: { error: "service_unavailable" },
  });

  await Promise.all([third.start(), first.serving(), second.serving()]);
  expect((await first.api("POST", "/rebalance/queues")).status).toBe(200);
});

test("a wrong secret is named by the side that dials and by the side that answers", async () => {
  const cluster = new Cluster();
  const [answering, dialling] = await open(
    cluster.node("n1", ["n1"]),
    cluster.node("n2", ["n1", "n2"], { cluster_secret: "some other secret, as long" }),
  );
  expect(await refusalBy(dialling, /^wrong secret/)).toMatchObject({ peer: "127.0.0.1:1" });
  expect(await refusalBy(answering, /^wrong secret/)).toMatchObject({ peer: "127.0.0.1" });
  expect(JSON.stringify([answering.log.items, dialling.log.items])).not.toMatch(/other secret|for tests only/);
  await expectBlank(dialling);
});

test("founders whose lists differ found nothing, and show both lists", async () => {
  const cluster = new Cluster();
  const [first, second] = await open(cluster.node("n1", ["n1", "n2"]), cluster.node("n2", NAMES));
  await refusalBy(first, /^the --peers lists differ: n2 has \S+,n3=\S+, and this node n1=\S+$/);
  await refusalBy(second, /^the --peers lists differ: n1 has/);
  await expectBlank(first);
});

test("a node of another cluster is refused on both sides", async () => {
  const cluster = await startCluster();
  const [first, second, third] = cluster.nodes;
  for (const node of [first, second]) node.expectedErrors.push("peer refused");
  await third.stop();
  const [foreign] = await open(cluster.node("n3", ["n3"]));
  await refusalBy(first, /^n3 belongs to another cluster/);
  await refusalBy(foreign, /^n1 belongs to another cluster/);
  expect(await nodeStates(first)).toEqual({ n1: "up", n2: "up", n3: "down" });
});

test("a second node of the same name is refused, and the first keeps its place", async () => {
  const cluster = await startCluster();
  const [first] = cluster.nodes;
  first.expectedErrors.push("peer refused");
  const [twin] = await open(cluster.node("n3", [], { peers: "n1=127.0.0.1:1,n3=127.0.0.1:4" }));
  for (const node of [first, twin]) await refusalBy(node, /^duplicate name: another running node is called n3$/);
  expect((await first.api("GET", "/cluster")).body.waiting).toEqual([]);
  expect(await nodeStates(first)).toEqual({ n1: "up", n2: "up", n3: "up" });
});

test("a list that gives a node the wrong name is refused", async () => {
  const cluster = new Cluster();
  const [first] = await open(cluster.node("n1", ["n1"]));
  await first.serving();
  const [second] = await open(cluster.node("n2", [], { peers: "one=127.0.0.1:1,n2=127.0.0.1:2" }));
  await refusalBy(second, /^the node at this address is called n1, and --peers says one$/);
  await expectBlank(second);
});
