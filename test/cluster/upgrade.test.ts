import { expect, test } from "vitest";
import { checkHello } from "../../src/peers/hello.ts";
import { localBroker } from "../support/broker.ts";
import { declare, drainNumbers, publish } from "../support/clients.ts";
import { Cluster, untilLinked } from "../support/cluster.ts";
import { useFeatures } from "../support/features.ts";
import { eventually } from "../support/waiting.ts";

// Two features that exist stand in for those of a later release.
useFeatures([
  { level: 2, name: "the exchange type headers", isUsedBy: ({ type }) => type === "headers" },
  { level: 2, name: "a length limit", queueArguments: ["x-max-length"] },
]);

const OLD = { version: "1.0.0", featureLevel: 1 };
const NEW = { version: "2.0.0", featureLevel: 2 };
const NAMES = ["n1", "n2", "n3"];

async function clusterOf(...releases) {
  const cluster = new Cluster();
  const nodes = NAMES.map((name, i) => Object.assign(cluster.node(name, NAMES), { release: releases[i] }));
  await Promise.all(nodes.map((node) => node.start()));
  await untilLinked(nodes);
  return { cluster, nodes };
}

function restartOn(node, release) {
  node.release = release;
  return node.restart();
}

const declareHeaders = (node) => node.api("PUT", "/exchanges/%2F/by-header", { type: "headers" });
const refusalNaming = (nodes) => ({
  status: 400,
  body: { reason: expect.stringMatching(`the exchange type headers needs feature level 2: first upgrade ${nodes}$`) },
});

test("a feature is refused, with the nodes to upgrade, until a rolling upgrade has reached the last", async () => {
  const [first, second, third] = (await clusterOf(NEW, OLD, OLD)).nodes;
  const channel = await first.channel();
  await declare(channel, "jobs", "quorum");
  expect(await declareHeaders(first)).toMatchObject(refusalNaming("n2, n3"));
  const exchanges = [{ vhost: "/", name: "imported", type: "headers", durable: true }];
  expect(await first.api("POST", "/definitions", { exchanges })).toMatchObject(refusalNaming("n2, n3"));
  await expect(declare(await first.channel(), "short", "quorum", { "x-max-length": 1 })).rejects.toThrow(
    "PRECONDITION_FAILED - a length limit needs feature level 2: first upgrade n2, n3",
  );

  await restartOn(second, NEW);
  await third.stop();
  await publish(channel, "jobs", [1]);
  expect(await declareHeaders(first)).toMatchObject(refusalNaming("n3"));
  expect((await first.api("GET", "/nodes")).body).toMatchObject([
    { name: "n1", running: true, feature_level: 2 },
    { name: "n2", running: true, feature_level: 2 },
    { name: "n3", running: false, feature_level: 1, weir_version: "1.0.0" },
  ]);
  expect((await first.api("GET", "/cluster")).body).toMatchObject({
    feature_level: 1,
    nodes: [{ version: "2.0.0", feature_level: 2 }, { version: "2.0.0" }, { version: "1.0.0", feature_level: 1 }],
  });

  await restartOn(third, NEW);
  expect((await declareHeaders(third)).status).toBe(201);
  expect(await drainNumbers(channel, "jobs")).toEqual([1]);
});

test("a node may go back until the last is upgraded, and after that is refused on both sides", async () => {
  const { cluster, nodes } = await clusterOf(NEW, NEW, OLD);
  const [first, second, third] = nodes;
  await restartOn(second, OLD);
  await restartOn(third, NEW);
  expect(await declareHeaders(third)).toMatchObject(refusalNaming("n2"));
  await restartOn(second, NEW);
  await eventually(async () => expect((await first.api("GET", "/cluster")).body.feature_level).toBe(2));

  const newcomer = Object.assign(cluster.node("n4", ["n1", "n4"]), { release: OLD });
  const reason = "n4 is too old: it runs Weir 1.0.0 with feature level 1, and the cluster is at level 2: upgrade n4";
  for (const node of [first, newcomer]) node.expectedErrors.push("peer refused");
  await newcomer.open();
  for (const node of [first, newcomer]) await node.logged({ msg: "peer refused", reason });
});

test("a node does not serve a data directory of a higher level", async () => {
  const node = Object.assign(localBroker(), { release: NEW });
  await node.start();
  await node.stop();
  node.release = OLD;
  await node.open();
  const { message } = await node.fault();
  expect(message).toBe("the cluster is at feature level 2, and this Weir has level 1: upgrade this node");
});

test("a node of another version of the peer protocol is refused, with what to do", () => {
  expect(checkHello({}, { version: 1 })).toMatch(
    /^it speaks version 1 .* version 2: run the same release on every node/,
  );
});
