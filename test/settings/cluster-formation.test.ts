import { expect, test } from "vitest";
import { formatList } from "../../src/peers/hello.ts";
import { startBroker } from "../support/broker.ts";
import { declare } from "../support/clients.ts";
import { Cluster, memberNames, SECRET, startCluster, untilLinked } from "../support/cluster.ts";
import { loadLines } from "./support.ts";

const listed = (...names) => names.map((name, i) => `cluster_formation.classic_config.nodes.${i + 1}=${name}`);
const TWO = listed("rabbit@a.example", "rabbit@b.example");
const K8S = "cluster_formation.peer_discovery_backend=rabbit_peer_discovery_k8s";
const THREE_PODS = [K8S, "cluster_formation.target_cluster_size_hint=3"];

function load(lines, environment = {}, ignored = new Set()) {
  return loadLines(lines, { hostname: "B", ignored, environment: { RABBITMQ_ERLANG_COOKIE: SECRET, ...environment } });
}

test("a list of nodes gives the peers, the machine's name this node, and the cookie the secret", () => {
  const ignored = new Set();
  const settings = load([...TWO, "cluster_formation.node_type=disc"], {}, ignored);
  expect(formatList(settings.peers)).toBe("rabbit@a.example=a.example:25672,rabbit@b.example=b.example:25672");
  expect(settings).toMatchObject({ node_name: "rabbit@b.example", cluster_secret: SECRET });
  expect([...ignored]).toEqual(["cluster_formation.node_type"]);
});

test.each([
  [{ RABBITMQ_NODENAME: "rabbit@a.example" }, { node_name: "rabbit@a.example" }],
  [{ RABBITMQ_NODENAME: "rabbit" }, { node_name: "rabbit@b.example" }],
  [{ RABBITMQ_NODENAME: "other", WEIR_NODE_NAME: "rabbit@a.example" }, { node_name: "rabbit@a.example" }],
  [{ WEIR_CLUSTER_SECRET: `not ${SECRET}` }, { cluster_secret: `not ${SECRET}` }],
  [{ RABBITMQ_DIST_PORT: "7" }, { peers: [{ port: 7 }, { port: 7 }] }],
])("%j counts", (environment, settings) => {
  expect(load(TWO, environment)).toMatchObject(settings);
});

test("the pods of a StatefulSet follow from one's name and their count", () => {
  const lines = [...THREE_PODS, "cluster_formation.k8s.ordinal_start=1"];
  const settings = load(lines, { RABBITMQ_NODENAME: "rabbit@mq-2-server-2.mq-nodes.shop" });
  expect(settings.peers.map(({ host }) => host)).toEqual([1, 2, 3].map((i) => `mq-2-server-${i}.mq-nodes.shop`));
  expect(settings.node_name).toBe("rabbit@mq-2-server-2.mq-nodes.shop");
});

test.each([
  [listed("rabbit@b"), {}],
  [["cluster_formation.peer_discovery_backend=classic_config"], {}],
  [[K8S, "cluster_formation.target_cluster_size_hint=1"], { RABBITMQ_NODENAME: "rabbit@mq-0.mq" }],
])("%j is a node alone", (lines, environment) => {
  expect(load(lines, environment).peers).toBeUndefined();
});

test("--peers beats it", () => {
  const ignored = new Set();
  const { peers } = load([K8S, "peers=weir=w:1"], { WEIR_CLUSTER_SECRET: SECRET }, ignored);
  expect(formatList(peers)).toBe("weir=w:1");
  expect(ignored).toContain("cluster_formation.peer_discovery_backend");
});

test.each([
  [["cluster_formation.peer_discovery_backend=dns"], {}, 'does not discover nodes by "dns"; list the nodes in --peers'],
  [["cluster_formation.target_cluster_size_hint=3"], {}, "it expects 3 nodes and lists 0"],
  [[K8S], {}, "does not say how many pods"],
  [[K8S, "cluster_formation.target_cluster_size_hint=many"], {}, "must be a whole number"],
  [THREE_PODS, {}, "RABBITMQ_NODENAME is not the name of a pod"],
  [THREE_PODS, { RABBITMQ_NODENAME: "rabbit@mq-3.mq" }, "which of rabbit@mq-0.mq,"],
  [[...THREE_PODS, "cluster_formation.k8s.seed_node=rabbit@x"], {}, "names only one of the nodes"],
  [listed("rabbit@a"), {}, "which of rabbit@a this node is"],
  [listed("a", "b"), {}, "nodes.1 must be a name such as rabbit@host"],
  [listed("one@b", "two@b"), {}, "two of its nodes share a host"],
  [TWO, { RABBITMQ_ERLANG_COOKIE: undefined }, "needs the secret that the nodes share"],
  [TWO, { RABBITMQ_ERLANG_COOKIE: "short" }, "RABBITMQ_ERLANG_COOKIE: cluster_secret must be text of 16"],
])("%j with %j stops the start", (lines, environment, message) => {
  expect(() => load(lines, environment)).toThrow(message);
});

test("nodes that are given RabbitMQ's list found one cluster", async () => {
  // The cluster of the tests tells its nodes apart by port, and here they differ by host.
  const cluster = new Cluster();
  const names = ["rabbit@127.0.0.1", "rabbit@127.0.0.2"];
  const nodes = names.map((name) => {
    const node = cluster.node(name, [], Object.fromEntries(listed(...names).map((line) => line.split("="))));
    delete node.settings.peers;
    for (const method of ["listenSecure", "connectSecure"]) {
      const original = node.network[method].bind(node.network);
      node.network[method] = ({ host }, ...rest) => original({ host: "127.0.0.1", port: host }, ...rest);
    }
    return node;
  });
  await Promise.all(nodes.map((node) => node.start()));
  await untilLinked(nodes);
  await declare(await nodes[0].channel(), "q", "quorum");
  expect(await memberNames(nodes[1], "q")).toEqual(names);
});

test("a node that ran alone says that those on its new list are no members", async () => {
  const alone = await startBroker({ node_name: "n1" });
  await alone.stop();
  const node = new Cluster().node("n1", ["n1", "n2"], {}, { dataDir: alone.dataDir });
  await node.start();
  const warning = await node.logged({ msg: "these peers are listed, but are no members of this node's cluster" });
  expect(warning.peers).toEqual(["n2"]);
});

test("quorum_queue.initial_cluster_size counts unless a queue has its own", async () => {
  const [node] = (await startCluster(3, { "quorum_queue.initial_cluster_size": 2 })).nodes;
  const channel = await node.channel();
  await declare(channel, "plain", "quorum");
  await declare(channel, "own", "quorum", { "x-quorum-initial-group-size": 3 });
  expect(await memberNames(node, "plain")).toHaveLength(2);
  expect(await memberNames(node, "own")).toHaveLength(3);
});
