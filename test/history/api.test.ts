import { expect, test } from "vitest";
import { clientOf } from "../api/support.ts";
import { startBroker } from "../support/broker.ts";
import { consume, declare, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";

const history = (age, ...prefixes) => prefixes.map((prefix) => `${prefix}_age=${age}&${prefix}_incr=1`).join("&");
const ALL = history(600, "lengths", "msg_rates", "data_rates", "node_stats");
const valuesOf = ({ samples }) => samples.map(({ sample }) => sample);

test("each kind of object has its history in RabbitMQ's shape, and none unless that is asked for", async () => {
  const broker = await startBroker({}, { clockRate: 10 });
  const api = clientOf(broker);
  const channel = await broker.channel();
  await declare(channel, "q");
  await publish(channel, "q", range(1, 10));
  await channel.prefetch(4);
  await (await consume(channel, "q")).atLeast(4);
  const [{ name, connection_details: connection }] = await api.get("/channels");
  const channelPath = `/channels/${encodeURIComponent(name)}`;

  for (const [path, pick, newest] of [
    ["/overview", (body) => body.queue_totals.messages_details, 10],
    ["/overview", (body) => body.message_stats.publish_details, 10],
    ["/overview", (body) => body.churn_rates.queue_created_details, 1],
    ["/queues", ([row]) => row.messages_ready_details, 6],
    ["/queues/%2F/q", (row) => row.messages_unacknowledged_details, 4],
    ["/queues/%2F/q", (row) => row.message_stats.deliver_get_details, 4],
    ["/queues/%2F/q", (row) => row.consumer_details[0].message_stats.deliver_get_details, 4],
    ["/vhosts/%2F", (row) => row.messages_details, 10],
    ["/vhosts/%2F", (row) => row.message_stats.publish_details, 10],
    ["/exchanges/%2F/amq.default", (row) => row.message_stats.publish_in_details, 10],
    [channelPath, (row) => row.message_stats.confirm_details, 10],
    [channelPath, (row) => row.consumer_details[0].message_stats.deliver_get_details, 4],
    [`/connections/${encodeURIComponent(connection.name)}`, (row) => row.recv_oct_details, expect.any(Number)],
    ["/nodes/weir", (row) => row.sockets_used_details, 1],
  ]) {
    const details = await eventually(async () => {
      const found = pick(await api.get(`${path}?${ALL}`));
      expect(found.samples[0], path).toEqual({ sample: newest, timestamp: expect.any(Number) });
      return found;
    });
    expect(Object.keys(details)).toEqual(["rate", "samples", "avg", "avg_rate"]);
    expect(Object.keys(pick(await api.get(path)))).toEqual(["rate"]);
  }

  const { samples, avg_rate } = (await api.get(`/queues/%2F/q?${ALL}`)).message_stats.publish_details;
  expect(samples).toHaveLength(601);
  expect(samples[600]).toEqual({ sample: 0, timestamp: samples[0].timestamp - 600_000 });
  expect(avg_rate).toBe(0.02);
  expect(await api.attempt("GET", "/overview?lengths_age=60&lengths_incr=0")).toMatchObject({
    status: 400,
    body: { reason: expect.stringContaining("lengths_incr") },
  });
});

test("with a node down, the totals and their charts keep its messages, and mark them", async () => {
  const [node, , home] = (await startCluster(3, {}, { clockRate: 3 })).nodes;
  const api = clientOf(node);
  const sent = home.network.watchFor("update-message-totals");
  const channel = await home.channel();
  await declare(channel, "jobs");
  await eventually(() => expect(sent()).toBeGreaterThanOrEqual(2));
  await publish(channel, "jobs", range(1, 53));
  await eventually(async () => {
    const { queue_totals, message_stats } = await api.get(`/overview?${ALL}`);
    expect([queue_totals.messages_details, message_stats.publish_details].map((of) => valuesOf(of)[0])).toEqual([
      53, 53,
    ]);
  });
  home.network.pull();
  await home.stop();

  for (const [path, lengthsOf] of [
    ["/overview", (body) => body.queue_totals],
    ["/queues/%2F/jobs", (row) => row],
  ]) {
    const body = await eventually(async () => {
      const got = await api.get(`${path}?${ALL}`);
      expect(lengthsOf(got).messages_details.samples[0]).toMatchObject({ sample: 53, stale: true });
      return got;
    });
    const { messages_details: lengths } = lengthsOf(body);
    const published = valuesOf(body.message_stats.publish_details);
    expect(valuesOf(lengths)).toEqual(valuesOf(lengths).toSorted((a, b) => b - a));
    expect(lengths.samples).toContainEqual({ sample: 53, timestamp: expect.any(Number) });
    expect([published[0], published.at(-1)]).toEqual([53, 0]);
  }
  expect(await api.get("/flow")).toMatchObject({
    totals: { messages_ready: 53, stale: true, messages_stale: 53 },
    queues: [{ name: "jobs", stale: true, trend: { messages_ready: 53, publish_rate: 0 } }],
  });
});

test("a queue's history outlasts its leader", async () => {
  const [first, node] = (await startCluster(3, {}, { clockRate: 3 })).nodes;
  const published = async () =>
    valuesOf((await clientOf(node).get(`/queues/%2F/q?${ALL}`)).message_stats.publish_details);
  await declare(await first.channel(), "q", "quorum");
  const channel = await node.channel();
  await publish(channel, "q", range(1, 20));
  await eventually(async () => expect((await published())[0]).toBe(20));
  await first.stop();
  await publish(channel, "q", range(1, 5));
  await eventually(async () => expect((await published())[0]).toBe(25));
  const all = await published();
  expect(all).toEqual(all.toSorted((a, b) => b - a));
});

test("the samples of the totals follow gets, acks, a purge and the deletion of a queue", async () => {
  const broker = await startBroker({}, { clockRate: 10 });
  const channel = await broker.channel();
  const becomes = (...expected) =>
    eventually(async () => {
      const totals = (await clientOf(broker).get(`/overview?${history(1, "lengths")}`)).queue_totals;
      const newest = [totals.messages_ready_details, totals.messages_unacknowledged_details].map(
        (of) => valuesOf(of)[0],
      );
      expect(newest).toEqual(expected);
    });
  for (const queue of ["q", "other"]) await declare(channel, queue);
  await publish(channel, "other", range(1, 100));
  await publish(channel, "q", range(1, 5));
  await becomes(105, 0);
  const message = await channel.get("q");
  await channel.deleteQueue("other");
  await becomes(4, 1);
  channel.ack(message);
  await channel.purgeQueue("q");
  await becomes(0, 0);
});
