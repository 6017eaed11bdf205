import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { consume, declare, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { Metrics } from "../support/metrics.ts";
import { eventually } from "../support/waiting.ts";

const fetchText = async (node, path) => (await fetch(node.metricsUrl + path)).text();
const scrape = async (node, path) => new Metrics(await fetchText(node, path));
const ODD_NAME = 'q"} 1 \\ ü';

test("per object, a queue has its own series under the names of the sums", async () => {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, ODD_NAME);
  await declare(channel, "plain");
  await publish(channel, ODD_NAME, range(1, 5), { bodyBytes: 10 });
  await publish(channel, "plain", [1]);
  await channel.prefetch(2);
  await (await consume(channel, ODD_NAME)).atLeast(2);

  const text = await fetchText(broker, "/per-object");
  const metrics = new Metrics(text);
  const figures = { messages: 5, messages_ready: 3, messages_ready_bytes: 30, messages_unacked: 2, consumers: 1 };
  for (const [name, value] of Object.entries({
    ...figures,
    messages_bytes: 50,
    messages_unacked_bytes: 20,
    consumer_capacity: 0,
    messages_published_total: 5,
    messages_delivered_total: 2,
  })) {
    expect(metrics.value(`rabbitmq_queue_${name}`, { vhost: "/", queue: ODD_NAME }), name).toBe(value);
  }
  expect(metrics.value("rabbitmq_queue_messages")).toBe(await broker.metric("rabbitmq_queue_messages"));
  expect(metrics.value("rabbitmq_channel_messages_unacked")).toBe(2);
  expect(metrics.value("rabbitmq_connection_channels")).toBe(1);
  expect(metrics.value("rabbitmq_identity_info", { rabbitmq_endpoint: "per-object" })).toBe(1);
  expect(metrics.value("rabbitmq_connection_incoming_bytes_total")).toBeGreaterThan(50);
  expect(await broker.metric("rabbitmq_channel_messages_published_total")).toBe(6);
  expect(await broker.metric("rabbitmq_channel_messages_delivered_ack_total")).toBe(2);
  for (const whole of [text, await fetchText(broker, "")]) {
    const declared = whole.match(/^# TYPE \S+/gm);
    expect(new Set(declared).size).toBe(declared.length);
  }
});

test("the detailed metrics are those of the families and vhosts that are asked for", async () => {
  const broker = await startBroker();
  await declare(await broker.channel(), "q");
  const names = async (query) => (await fetchText(broker, `/detailed${query}`)).match(/^rabbitmq_\w+/gm).slice(2);
  expect(await names("")).toEqual([]);
  expect(await names("?family=queue_coarse_metrics&vhost=other")).toEqual([]);
  expect(
    await names(
      "?family=queue_consumer_count&family=queue_coarse_metrics&family=node_coarse_metrics&vhost=%2F&vhost=other",
    ),
  ).toEqual(
    `process_resident_memory_bytes disk_space_available_bytes process_open_fds queue_messages_ready
      queue_messages_unacked queue_messages queue_consumers queue_info`
      .split(/\s+/)
      .map((name) => `rabbitmq_detailed_${name}`),
  );
  await (await broker.channel()).bindQueue("q", "amq.topic", "#");
  const ofCluster = await scrape(broker, "/detailed?family=exchange_bindings&family=vhost_status");
  expect(ofCluster.value("rabbitmq_cluster_exchange_bindings", { exchange: "amq.topic", type: "topic" })).toBe(1);
  expect(ofCluster.value("rabbitmq_cluster_vhost_status", { vhost: "/" })).toBe(1);
  const refused = await fetch(`${broker.metricsUrl}/detailed?family=queue_metric`);
  expect([refused.status, await refused.text()]).toEqual([
    400,
    expect.stringMatching(/^no family "queue_metric"; there are /),
  ]);
});

test("every member has Raft's figures for a queue, and only the leader its messages", async () => {
  const [leader, follower] = (await startCluster(2)).nodes;
  const channel = await leader.channel();
  await declare(channel, "q", "quorum");
  await publish(channel, "q", [1]);
  const path = "/detailed?family=ra_metrics&family=queue_coarse_metrics";
  const led = await scrape(leader, path);
  const commitIndex = led.value("rabbitmq_detailed_raft_commit_index", { queue: "q" });
  expect(commitIndex).toBeGreaterThan(0);
  expect(led.value("rabbitmq_detailed_queue_messages")).toBe(1);
  expect(led.value("rabbitmq_detailed_raft_commit_latency_seconds")).toBeGreaterThan(0);
  await eventually(async () => {
    const followed = await scrape(follower, path);
    expect(followed.value("rabbitmq_detailed_raft_commit_index", { queue: "q" })).toBe(commitIndex);
    expect(followed.all("rabbitmq_detailed_queue_messages")).toEqual([]);
  });
});

test("messages pass in the middle of a scrape of many queues", async () => {
  const broker = await startBroker();
  const client = await broker.raw();
  await Promise.all(
    range(0, 11).map(async (hundred) => {
      const channel = await broker.channel();
      for (const number of range(1, 100)) await channel.assertQueue(`q${100 * hundred + number}`, { durable: false });
    }),
  );
  let text = "";
  const scraping = fetchText(broker, "/per-object").then((whole) => {
    text = whole;
  });
  while (!text) {
    client.publish("q1", "1");
    await client.roundTrip();
  }
  await scraping;
  const metrics = new Metrics(text);
  expect(metrics.all("rabbitmq_queue_messages_ready")).toHaveLength(1200);
  // The queue is read early in the scrape and the channel late. In one turn, they would differ by a message at most.
  const inQueue = metrics.value("rabbitmq_queue_messages_published_total", { queue: "q1" });
  const inChannel = metrics.value("rabbitmq_channel_messages_published_total");
  expect(inChannel).toBeGreaterThan(inQueue + 2);
});

test("all that RabbitMQ's Overview dashboard queries is there", async () => {
  const metrics = await (await startBroker()).metrics();
  const names = `identity_info build_info connections channels queues consumers queue_messages_ready
    queue_messages_unacked erlang_uptime_seconds process_resident_memory_bytes resident_memory_limit_bytes
    disk_space_available_bytes process_open_fds process_max_fds global_publishers global_consumers
    message_size_bytes_bucket message_size_bytes_sum message_size_bytes_count`.split(/\s+/);
  const totals = `connections_opened connections_closed channels_opened channels_closed queues_declared queues_created
    queues_deleted`.split(/\s+/);
  const messages = `received received_confirm routed confirmed unroutable_dropped unroutable_returned delivered
    redelivered acknowledged get_empty delivered_consume_auto_ack delivered_consume_manual_ack delivered_get_auto_ack
    delivered_get_manual_ack`.split(/\s+/);
  const all = [...names, ...totals.map((of) => `${of}_total`), ...messages.map((of) => `global_messages_${of}_total`)];
  expect(all.filter((name) => metrics.all(`rabbitmq_${name}`).length === 0)).toEqual([]);
});
