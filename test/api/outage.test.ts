import { expect, test } from "vitest";
import { declare, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { clientOf } from "./support.ts";

test("a queue whose node is down keeps its counts, though nobody had asked, and on a node that restarts", async () => {
  const { nodes } = await startCluster(4, {}, { clockRate: 2 });
  const [first, second, , home] = nodes;
  const channel = await home.channel();
  await declare(channel, "jobs");
  const toldCount = home.network.watchFor('{"ready":7,');
  await publish(channel, "jobs", range(1, 7));
  await eventually(() => expect(toldCount()).toBe(3));
  home.network.pull();
  await home.stop();

  const api = clientOf(first);
  const known = { messages: 7, messages_ready: 7, stale: true };
  expect(await api.get("/queues/%2F/jobs")).toMatchObject({ ...known, state: "down" });
  expect(await api.get("/queues")).toMatchObject([known]);
  expect(await api.get("/overview")).toMatchObject({ stale: true, queue_totals: { messages: 7 } });
  expect(await api.get("/vhosts")).toMatchObject([{ ...known, cluster_state: { n1: "running", n4: "nodedown" } }]);
  expect(await api.get("/nodes/n4/memory")).toEqual({ memory: "not_available" });
  expect(await api.status("GET", "/healthchecks/node/n4")).toBe(503);

  await second.restart();
  await eventually(async () => expect(await clientOf(second).get("/queues/%2F/jobs")).toMatchObject(known));

  home.network.plugIn();
  await home.start();
  await eventually(async () => {
    expect(await api.get("/overview")).toMatchObject({ stale: false, queue_totals: { messages: 7 } });
  });
});

test("the totals of messages do not fall with a node, and a queue without a majority is named", async () => {
  const { nodes } = await startCluster();
  const api = clientOf(nodes[0]);
  const channel = await nodes[2].channel();
  await declare(channel, "frail", "quorum", { "x-quorum-initial-group-size": 1 });
  await publish(channel, "frail", range(1, 5));
  const check = "/health/checks/quorum-queues-without-elected-leaders";
  await eventually(async () => {
    expect(await api.get("/overview")).toMatchObject({ stale: false, message_stats: { publish: 5 } });
  });
  await api.get(`${check}/all-vhosts/`);
  nodes[2].network.pull();
  await nodes[2].stop();

  expect(await api.get("/overview")).toMatchObject({
    stale: true,
    message_stats: { publish: 5, publish_details: { rate: 0 } },
    queue_totals: { messages: 5 },
    object_totals: { connections: 0 },
  });
  expect(await api.attempt("GET", `${check}/vhost/%2F/`)).toMatchObject({
    status: 503,
    body: { queues: [{ name: "frail" }] },
  });
  await api.get(`${check}/all-vhosts/pattern/sound`);
});
