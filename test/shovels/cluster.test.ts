import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { A_TO_B, collect, fill, numbers, putShovel, untilDepth, untilStatus } from "./support.ts";

const QUORUM = { arguments: { "x-queue-type": "quorum" } };

test.each([
  ["crashes", (node) => node.network.pull()],
  ["stops", (node) => node.stop()],
])("when its node %s with messages under way, another takes over and none is lost", async (_, lose) => {
  const { nodes } = await startCluster(3, {}, { clockRate: 2 });
  const far = await startBroker();
  const [into, outOf] = [await nodes[0].channel(), await far.channel()];
  await into.assertQueue("a", QUORUM);
  // The destination takes only a part for now, so that the shovel holds the rest when its node is lost.
  await outOf.assertQueue("b");
  await far.api("PUT", "/policies/%2F/short", {
    pattern: "b",
    definition: { "max-length": 100, overflow: "reject-publish" },
  });
  await fill(into, "a", numbers(500));
  await into.connection.close();
  await putShovel(nodes[0], { ...A_TO_B, "dest-uri": far.url });
  const { node: name } = await untilStatus(nodes[0], { state: "flow", forwarded: 100, pending: 400 });

  const survivor = nodes.find((node) => node.name !== name);
  await lose(nodes.find((node) => node.name === name));
  await untilStatus(survivor, { state: "flow", node: expect.not.stringMatching(name) });
  // The old node lets go too, although nobody can tell it to.
  await eventually(async () => expect((await far.api("GET", "/connections")).body).toHaveLength(2));
  await far.api("DELETE", "/policies/%2F/short");
  await untilDepth(survivor, "a", 0);
  expect((await collect(outOf, "b", 500)).sort((a, b) => a - b)).toEqual(numbers(500));
});

test("shovels are spread over the nodes, each runs once, and any node restarts one", async () => {
  const { nodes } = await startCluster();
  const names = ["r", "s", "t"];
  for (const name of names) await putShovel(nodes[0], { ...A_TO_B, "src-queue": `from-${name}` }, name);
  const statuses = await Promise.all(names.map((name) => untilStatus(nodes[1], { state: "running" }, name)));
  expect(statuses.map(({ node }) => node).sort()).toEqual(["n1", "n2", "n3"]);
  expect((await nodes[2].api("GET", "/consumers")).body).toHaveLength(3);

  await fill(await nodes[0].channel(), "from-s", [1]);
  const { node } = await untilStatus(nodes[0], { forwarded: 1 });
  await nodes.find(({ name }) => name !== node).api("DELETE", "/shovels/vhost/%2F/s/restart");
  await untilStatus(nodes[0], { state: "running", forwarded: 0, node });
});
