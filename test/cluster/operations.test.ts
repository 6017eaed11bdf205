import { expect, onTestFinished, test, vi } from "vitest";
import { Group } from "../../src/groups/host/group.ts";
import { declare, drainNumbers, publish, range } from "../support/clients.ts";
import { Cluster, leaderOf, memberNames, members, nodeStates, startCluster, untilLinked } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";

const DONE = { status: 204 };
const NAMES = ["n1", "n2", "n3"];

function refusal(reason, status = 400) {
  return { status, body: { error: expect.any(String), reason: expect.stringContaining(reason) } };
}

async function fill(node, queue, type = "quorum", extraArguments = {}) {
  const channel = await node.channel();
  await declare(channel, queue, type, extraArguments);
  await publish(channel, queue, range(1, 10));
  return channel;
}

async function expectWhole(node, queue) {
  expect(await drainNumbers(await node.channel(), queue)).toEqual(range(1, 10));
}

const grow = (via, queue, node) => via.api("POST", `/queues/quorum/%2F/${queue}/replicas/add`, { node });
const shrink = (via, queue, node) => via.api("DELETE", `/queues/quorum/%2F/${queue}/replicas/delete`, { node });

/** As if newcomers never caught up, in the groups that `isMeant` picks. */
function withholdPromotions(isMeant) {
  const { changeMembership } = Group.prototype;
  const spy = vi.spyOn(Group.prototype, "changeMembership").mockImplementation(function (change) {
    return !(change.kind === "promote" && isMeant(this.id)) && changeMembership.call(this, change);
  });
  onTestFinished(() => spy.mockRestore());
}

/** Leaves `q` led by the first node, with `voterCount` voters and a learner. */
async function withLearner(voterCount) {
  const { nodes } = await startCluster();
  await fill(nodes[0], "q", "quorum", { "x-quorum-initial-group-size": voterCount });
  const voters = await memberNames(nodes[0], "q");
  const learner = nodes.find(({ name }) => !voters.includes(name));
  withholdPromotions((group) => group > 0);
  // Its answer would come only with the promotion.
  grow(nodes[0], "q", learner.name).catch(() => {});
  const role = expect.objectContaining({ node: learner.name, role: "learner" });
  await eventually(async () => expect(await members(nodes[0], "q")).toContainEqual(role));
  return { leader: nodes[0], learner };
}

test("a node that ran alone grows into a cluster that outlives it", async () => {
  const cluster = new Cluster();
  const first = cluster.node("n1", NAMES);
  const { peers, ...alone } = first.settings;
  first.settings = { ...alone, node_name: "weir" };
  await first.start();
  await fill(first, "q");
  first.settings = { ...alone, peers };
  await first.restart();

  const others = [cluster.node("n2", NAMES), cluster.node("n3", NAMES)];
  for (const node of others) await node.open();
  for (const node of others) {
    await node.logged({ run: `weir cluster add ${node.name}` });
    expect(await first.api("PUT", `/cluster/nodes/${node.name}`)).toEqual(DONE);
    await node.serving();
    const grown = await first.api("POST", `/queues/quorum/replicas/on/${node.name}/grow`, { strategy: "all" });
    expect(grown).toEqual({ status: 200, body: { queues: 1 } });
  }
  await untilLinked([first, ...others]);
  first.network.pull();
  await expectWhole(others[1], "q");
});

test("transient exchanges outlive a restart of either node while the second is still a learner", async () => {
  const cluster = new Cluster();
  const [first, second] = ["n1", "n2"].map((name) => cluster.node(name, ["n1", "n2"]));
  const { peers, ...alone } = first.settings;
  first.settings = alone;
  await first.start();
  first.settings = { ...alone, peers };
  await first.restart();
  withholdPromotions(() => true);
  await second.open();
  first.api("PUT", "/cluster/nodes/n2").catch(() => {});
  await second.serving();

  await (await first.channel()).assertExchange("x", "fanout", { durable: false });
  for (const node of [second, first]) {
    await node.restart();
    await expect((await node.channel()).checkExchange("x")).resolves.toBeDefined();
  }
});

test("a fourth node is added through one that its list names, and the others find it", async () => {
  const cluster = await startCluster();
  const [first, second] = cluster.nodes;
  await fill(first, "q");
  const fourth = cluster.node("n4", ["n2", "n4"]);
  await fourth.open();
  expect(await second.api("PUT", "/cluster/nodes/n4")).toEqual(DONE);
  expect((await second.api("GET", "/cluster")).body.waiting).toEqual([]);
  await fourth.serving();
  await untilLinked([...cluster.nodes, fourth]);
  await fourth.restart();
  await expectWhole(fourth, "q");
  expect(await second.api("PUT", "/cluster/nodes/n4")).toEqual(refusal("already has a node 'n4'"));
});

test("a wiped node votes nowhere until it replaces its old self, and then has its queues again", async () => {
  const cluster = await startCluster();
  const [first, second, old] = cluster.nodes;
  await fill(old, "q");
  await old.stop();
  const wiped = cluster.node("n3", NAMES);
  await wiped.open();
  await wiped.logged({ run: "weir cluster replace n3" });
  expect(await nodeStates(first)).toEqual({ n1: "up", n2: "up", n3: "down" });

  expect(await first.api("POST", "/cluster/nodes/n3/replace")).toEqual(DONE);
  await wiped.serving();
  expect(await shrink(wiped, "q", "n1")).toEqual(DONE);
  expect(await shrink(wiped, "q", "n2")).toEqual(DONE);
  await second.stop();
  await expectWhole(wiped, "q");
});

test("a stopped node is forgotten, its own queues only on request, and it cannot come back", async () => {
  const [first, second, third] = (await startCluster()).nodes;
  await fill(third, "replicated");
  await fill(third, "local", "classic");
  expect(await first.api("DELETE", "/cluster/nodes/n3")).toEqual(refusal("is running: stop it first"));
  await third.stop();
  expect(await first.api("DELETE", "/cluster/nodes/n3")).toEqual(refusal("--delete-queues: queue 'local'"));
  expect(await first.api("DELETE", "/cluster/nodes/n3?delete_queues=true")).toEqual(DONE);

  expect(await nodeStates(second)).toEqual({ n1: "up", n2: "up" });
  expect(await memberNames(second, "replicated")).toEqual(["n1", "n2"]);
  await expectWhole(second, "replicated");
  await expect((await second.channel()).checkQueue("local")).rejects.toThrow("no queue 'local'");

  for (const node of [first, second, third]) node.expectedErrors.push("peer refused");
  await third.open();
  await third.logged({ reason: "this node was forgotten: it can return only with a blank data directory" });
});

test("a learner does not make up for a voter that is forgotten", async () => {
  const { leader, learner } = await withLearner(2);
  leader.network.pull();
  await eventually(async () => expect((await nodeStates(learner)).n1).toBe("down"));
  expect(await learner.api("DELETE", "/cluster/nodes/n1")).toEqual(refusal("--delete-queues: queue 'q'"));
  expect(await learner.api("DELETE", "/cluster/nodes/n1?delete_queues=true")).toEqual(DONE);
  await expect((await learner.channel()).checkQueue("q")).rejects.toThrow("no queue 'q'");
});

test("forgetting a learner costs no queue", async () => {
  const { leader, learner } = await withLearner(1);
  learner.network.pull();
  await eventually(async () => expect((await nodeStates(leader))[learner.name]).toBe("down"));
  expect(await leader.api("DELETE", `/cluster/nodes/${learner.name}`)).toEqual(DONE);
  await expectWhole(leader, "q");
});

test("a queue moves to other nodes and back under a publisher, which notices nothing", async () => {
  const [first, second, third] = (await startCluster()).nodes;
  await declare(await first.channel(), "q", "quorum", { "x-quorum-initial-group-size": 1 });
  const channel = await third.channel();
  let [sent, isMoving] = [0, true];
  const publishing = (async () => {
    while (isMoving) await publish(channel, "q", [++sent]);
  })();
  for (const [from, to] of ["12", "23", "31"]) {
    expect(await grow(second, "q", `n${to}`)).toEqual(DONE);
    expect(await shrink(second, "q", `n${from}`)).toEqual(DONE);
    expect(await memberNames(second, "q")).toEqual([`n${to}`]);
  }
  isMoving = false;
  await publishing;
  expect(await drainNumbers(channel, "q")).toEqual(range(1, sent));
});

test("all queues shrink off a node or none does, and growing selects by name and by parity", async () => {
  const [first, second] = (await startCluster()).nodes;
  for (const queue of ["a1", "a2", "b"]) await fill(first, queue);
  await fill(first, "classic", "classic");
  const channel = await fill(first, "single", "quorum", { "x-quorum-initial-group-size": 1 });
  const onFirst = (method, change, body) => second.api(method, `/queues/quorum/replicas/on/n1/${change}`, body);
  expect(await onFirst("DELETE", "shrink")).toEqual(refusal("only member of queue 'single'"));
  expect(await memberNames(second, "a1")).toEqual(NAMES);

  await channel.deleteQueue("single");
  expect(await onFirst("DELETE", "shrink")).toEqual({ status: 200, body: { queues: 3 } });
  expect(await shrink(second, "a2", "n3")).toEqual(DONE);
  expect((await onFirst("POST", "grow", { queue_pattern: "^a", strategy: "even" })).body).toEqual({ queues: 1 });
  const placed = await Promise.all(["a1", "a2", "b"].map((queue) => memberNames(first, queue)));
  expect(placed).toEqual([NAMES, ["n2"], ["n2", "n3"]]);
  for (const queue of ["a1", "a2", "b"]) await expectWhole(first, queue);
});

test("rebalancing gives each node its share of leaders, once", async () => {
  const [first, second] = (await startCluster()).nodes;
  for (const number of range(1, 6)) await fill(first, `q${number}`);
  expect(await second.api("POST", "/rebalance/queues")).toEqual({ status: 200, body: { queues: 4 } });
  const leaders = await Promise.all(range(1, 6).map((number) => leaderOf(first, `q${number}`)));
  expect(leaders.sort()).toEqual(["n1", "n1", "n2", "n2", "n3", "n3"]);
  expect((await second.api("POST", "/rebalance/queues")).body).toEqual({ queues: 0 });
  for (const number of range(1, 6)) await expectWhole(second, `q${number}`);
});

test("what cannot be done is refused with its cause", async () => {
  const [first, second, third] = (await startCluster(3, {}, { clockRate: 2 })).nodes;
  await fill(first, "q");
  await fill(first, "classic", "classic");
  expect(await first.api("PUT", "/cluster/nodes/n4")).toEqual(refusal("no blank node 'n4' has called", 404));
  expect(await grow(first, "q", "n4")).toEqual(refusal("no node 'n4'", 404));
  expect(await grow(first, "missing", "n2")).toEqual(refusal("no queue 'missing' in vhost '/'", 404));
  expect(await grow(first, "classic", "n2")).toEqual(refusal("is not a quorum queue"));
  expect(await grow(first, "q", "n2")).toEqual(DONE);

  await third.stop();
  expect(await members(first, "q")).toContainEqual(expect.objectContaining({ node: "n3", role: "down", term: null }));
  expect(await grow(first, "q", "n3")).toEqual(refusal("that node is down"));
  expect(await shrink(first, "q", "n2")).toEqual(refusal("would be left without a majority"));
  await second.stop();
  expect(await first.api("DELETE", "/cluster/nodes/n3")).toEqual(refusal("cannot reach a majority"));
});

test("a cluster's data directory does not start alone", async () => {
  const [first] = (await startCluster()).nodes;
  first.settings = { node_name: "n1" };
  await expect(first.restart()).rejects.toThrow("belongs to a cluster of several nodes: start it with --peers");
});
