import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { consume, declare, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { clientOf } from "./support.ts";

test("any node answers for the cluster, with the counts of this moment", async () => {
  const { nodes } = await startCluster();
  const [producer, worker] = [await nodes[0].channel(), await nodes[1].channel()];
  const api = clientOf(nodes[2]);
  await declare(producer, "jobs", "quorum");
  expect(await api.get("/queues/%2F/jobs")).toMatchObject({ messages: 0, state: "running", leader: "n1" });
  await publish(producer, "jobs", range(1, 10));
  await worker.prefetch(3);
  await (await consume(worker, "jobs")).atLeast(3);

  const queue = await api.get("/queues/%2F/jobs");
  expect(queue).toMatchObject({ messages: 10, messages_ready: 7, messages_unacknowledged: 3, consumers: 1 });
  expect(queue.message_stats).toMatchObject({ publish: 10, deliver_get: 3 });
  expect(queue.message_stats.publish_details.rate).toBeGreaterThan(0);
  expect(queue.consumer_details).toMatchObject([{ prefetch_count: 3, channel_details: { node: "n2" } }]);
  expect(await api.get("/overview")).toMatchObject({
    queue_totals: { messages: 10 },
    object_totals: { queues: 1, connections: 2, channels: 2, consumers: 1 },
    message_stats: { publish: 10, deliver: 3 },
  });
  const channels = await api.get("/channels?sort=node");
  expect(channels).toMatchObject([{ message_stats: { publish: 10 } }, { messages_unacknowledged: 3 }]);
  expect(await api.get(`/channels/${encodeURIComponent(channels[1].name)}`)).toMatchObject({ consumer_details: [{}] });

  const closed = new Promise((resolve) => worker.connection.once("close", resolve));
  await api.delete(`/connections/${encodeURIComponent(channels[1].connection_details.name)}?reason=enough`);
  expect((await closed).message).toMatch(/320.*enough/);
  expect(await api.status("DELETE", "/connections/nobody")).toBe(404);
  expect(await api.status("DELETE", "/connections/username/gest")).toBe(404);
  expect(await api.put("/node-limits/n2", { "vm_memory_high_watermark.relative": 0.25 })).toMatchObject([
    { name: "n2" },
  ]);
  expect((await api.get("/nodes")).map((node) => node.mem_limit)).toEqual([6e8, 2.5e8, 6e8]);
});

test("a node that is silent is left out, and its queue can be deleted only by force", async () => {
  const { nodes } = await startCluster(3, {}, { clockRate: 2 });
  const api = clientOf(nodes[0]);
  await declare(await nodes[2].channel(), "lost");
  await eventually(async () => expect((await api.get("/queues/%2F/lost")).state).toBe("running"));
  expect(await api.status("GET", "/health/checks/node-is-quorum-critical")).toBe(200);
  nodes[2].network.freeze();
  const closings = ["username/guest", "unknown"].map((path) => api.attempt("DELETE", `/connections/${path}`));
  const [connections, listed, queue] = await Promise.all(
    ["/connections", "/nodes", "/queues/%2F/lost"].map((path) => api.get(path)),
  );
  for (const closing of closings) {
    expect(await closing).toMatchObject({ status: 503, body: { reason: expect.stringContaining("from node 'n3'") } });
  }
  expect(connections).toEqual([]);
  expect(listed.map(({ running }) => running)).toEqual([true, true, false]);
  expect(queue).toMatchObject({ state: "down", stale: true, messages: 0 });

  nodes[2].network.pull();
  await nodes[2].stop();
  await eventually(async () => expect(await api.status("GET", "/health/checks/node-is-quorum-critical")).toBe(503));
  expect(await api.attempt("DELETE", "/queues/%2F/lost")).toMatchObject({
    status: 503,
    body: { reason: expect.stringContaining("with force") },
  });
  await api.delete("/queues/%2F/lost?force=true");
  nodes[2].network.plugIn();
  await nodes[2].start();
  expect(await clientOf(nodes[2]).get("/queues")).toEqual([]);
});

test("long lists are filtered, sorted, paged and cut to columns", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const nameOf = (number) => `q${String(number).padStart(3, "0")}`;
  await api.post("/definitions/%2F", { queues: range(1, 600).map((number) => ({ name: nameOf(601 - number) })) });
  await publish(await broker.channel(), "q377", [1, 2]);

  expect(await api.get("/queues?columns=name")).toEqual(range(1, 600).map((number) => ({ name: nameOf(number) })));
  expect(
    await api.get("/queues/%2F?page=2&use_regex=true&pagination=false&name=^Q.[0-4]7$&page_size=25"),
  ).toMatchObject({
    total_count: 600,
    filtered_count: 30,
    item_count: 5,
    page_count: 2,
    items: ["q507", "q517", "q527", "q537", "q547"].map((name) => ({ name, messages: 0 })),
  });
  const busiest = "/queues?page=1&page_size=1&sort=messages&sort_reverse=true&columns=name,message_stats.publish,x.y";
  expect((await api.get(busiest)).items).toEqual([{ name: "q377", message_stats: { publish: 2 } }]);
  for (const query of ["page=7", "page=0", "page=1&page_size=501", "use_regex=true&name=("]) {
    expect(await api.status("GET", `/queues?${query}`), query).toBe(400);
  }

  const connections = await Promise.all(range(1, 3).map(() => broker.connect()));
  await Promise.all(connections.flatMap((connection) => range(1, 200).map(() => connection.createChannel())));
  expect(new Set((await api.get("/channels?columns=name")).map(({ name }) => name)).size).toBe(601);
});

test("only a queue's single active consumer is shown as active", async () => {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "one", "quorum", { "x-single-active-consumer": true });
  for (const consumerTag of ["first", "second"]) await consume(channel, "one", { consumerTag });
  expect(await clientOf(broker).get("/consumers/%2F?columns=consumer_tag,activity_status")).toEqual([
    { consumer_tag: "first", activity_status: "single_active" },
    { consumer_tag: "second", activity_status: "waiting" },
  ]);
});

test("a rate falls to zero when the traffic ends", async () => {
  const broker = await startBroker({}, { clockRate: 20 });
  const channel = await broker.channel();
  await declare(channel, "q");
  await publish(channel, "q", range(1, 100));
  await eventually(async () => {
    const { message_stats } = await clientOf(broker).get("/queues/%2F/q");
    expect(message_stats).toMatchObject({ publish: 100, publish_details: { rate: 0 } });
  });
});
