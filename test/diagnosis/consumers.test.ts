// The troubles of consumers, made by real clients. The brokers' clocks run fast, since a finding takes up to a minute.
import { expect, onTestFinished, test } from "vitest";
import { clientOf } from "../api/support.ts";
import { operatorOf } from "../cli/processes.ts";
import { startBroker } from "../support/broker.ts";
import { consume, declare, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { namedChannel, untilFlow } from "./troubles.ts";

const FAST = { clockRate: 20 };

/** On a fast clock, an ordinary sync can pass for a slow one. */
const aboutQueues = ({ findings }) => findings.filter(({ cause }) => cause !== "slow_disk");

async function expectFinding(node, cause, sentence, headers) {
  const expected = [{ cause, sentence: expect.stringMatching(sentence), queue: { vhost: "/", name: "jobs" } }];
  const body = await untilFlow(node, (flow) => expect(aboutQueues(flow)).toMatchObject(expected), headers);
  return { ...body, findings: aboutQueues(body) };
}

async function expectMetric(node, cause, client) {
  const metrics = await node.metrics();
  expect(metrics.value("weir_findings", { cause })).toBe(1);
  expect(metrics.value("weir_finding_info", { cause, vhost: "/", queue: "jobs", client })).toBe(1);
}

async function untilCalm(node, cause) {
  await untilFlow(node, (flow) => expect(aboutQueues(flow)).toEqual([]));
  expect(await node.metric("weir_findings", { cause })).toBe(0);
}

async function withJobs(count) {
  const node = await startBroker({}, FAST);
  const channel = await node.channel();
  await declare(channel, "jobs");
  await publish(channel, "jobs", range(1, count));
  return { node, channel };
}

test("a queue that grows without consumers is named until one comes, and one that delays messages is not", async () => {
  const { node, channel } = await withJobs(1);
  await declare(channel, "delayed", "classic", { "x-message-ttl": 3_600_000, "x-dead-letter-exchange": "" });
  const trickle = setInterval(() => {
    for (const queue of ["jobs", "delayed"]) channel.sendToQueue(queue, Buffer.alloc(1));
  }, 50);
  onTestFinished(() => clearInterval(trickle));
  await expectFinding(node, "no_consumers", /^queue jobs grows by \d+ a \w+, to \d+ messages: it has no consumers$/);
  await expectMetric(node, "no_consumers", "");
  await consume(channel, "jobs", { noAck: true });
  await untilCalm(node, "no_consumers");
});

test("a consumer without a prefetch that hoards is named, and shows what it holds", async () => {
  const { node } = await withJobs(4000);
  const greedy = await namedChannel(node.url, "greedy");
  await (await consume(greedy, "jobs")).atLeast(4000);
  const sentence = /^greedy has no prefetch and holds 4,000 messages of queue jobs, the oldest for \d+ s$/;
  const { findings, consumers } = await expectFinding(node, "consumer_hoards", sentence);
  expect(findings[0].advice).toMatch(/prefetch/);
  expect(consumers).toMatchObject([{ label: "greedy", connection: findings[0].connection, prefetch_count: 0 }]);
  await expectMetric(node, "consumer_hoards", "greedy");
  const shown = await operatorOf(node).weir("flow");
  expect(shown).toMatch(/^greedy has no prefetch.*0 ready and 4,000 unacknowledged in 1 queue/s);
  expect(shown).toMatch(/^greedy +amq\.ctag\S+ +jobs +weir +none +4000 /m);

  const api = clientOf(node);
  const rows = async () => [
    ...(await api.get("/consumers")),
    ...(await api.get(`/connections/${encodeURIComponent(findings[0].connection)}/channels`)),
  ];
  const atRest = { ack: 0, ack_details: { rate: 0 }, redeliver: 0, redeliver_details: { rate: 0 } };
  expect(await rows()).toMatchObject(Array(2).fill({ messages_unacknowledged: 4000, message_stats: atRest }));
  for (const row of await rows()) expect(row.oldest_unacknowledged_ms).toBeGreaterThanOrEqual(5000);
  greedy.ackAll();
  await untilCalm(node, "consumer_hoards");
  for (const row of await rows()) {
    expect(row).toMatchObject({ oldest_unacknowledged_ms: 0, message_stats: { ack: 4000 } });
    expect(row.message_stats.ack_details.rate).toBeGreaterThan(0);
  }
});

test("a consumer that never acknowledges is named beside a good one, from any node", async () => {
  const [leader, other] = (await startCluster(2, {}, { clockRate: 6 })).nodes;
  const channel = await leader.channel();
  await declare(channel, "jobs");
  const [hung, good] = [await namedChannel(other.url, "hung"), await namedChannel(other.url, "good")];
  for (const worker of [hung, good]) await worker.prefetch(10);
  await publish(channel, "jobs", range(1, 100));
  await (await consume(hung, "jobs")).atLeast(10);
  await good.consume("jobs", (message) => good.ack(message));
  const sentence = /^hung has held 10 messages of queue jobs for up to \d+ s, and does not acknowledge$/;
  await expectFinding(leader, "consumer_stuck", sentence);
  await expectMetric(other, "consumer_stuck", "hung");
  await hung.close();
  await untilCalm(other, "consumer_stuck");
});

test("a consumer that acknowledges most messages and forgets a few is named", async () => {
  const { node, channel } = await withJobs(3);
  const leaky = await namedChannel(node.url, "leaky");
  await leaky.prefetch(10);
  await leaky.consume("jobs", (message) => message.fields.deliveryTag > 3 && leaky.ack(message));
  const trickle = setInterval(() => channel.sendToQueue("jobs", Buffer.alloc(1)), 20);
  onTestFinished(() => clearInterval(trickle));
  const sentence = /^leaky holds \d+ messages of queue jobs, the oldest for .+, and has acknowledged newer ones$/;
  await expectFinding(node, "consumer_leaks", sentence);
  await expectMetric(node, "consumer_leaks", "leaky");
  await leaky.close();
  await consume(channel, "jobs", { noAck: true });
  await untilCalm(node, "consumer_leaks");
});

test("a client is named that holds messages from basic.get and from a cancelled consumer", async () => {
  const { node } = await withJobs(3);
  const poller = await namedChannel(node.url, "poller");
  await poller.get("jobs");
  await (await consume(poller, "jobs", { consumerTag: "brief" })).atLeast(2);
  await poller.cancel("brief");
  const sentence =
    /^poller has held 3 messages of queue jobs \(fetched with basic\.get, or by a cancelled consumer\) for/;
  const { consumers } = await expectFinding(node, "consumer_stuck", sentence);
  expect(consumers).toMatchObject([{ label: "poller", consumer_tag: null, messages_unacknowledged: 3 }]);
  await expectMetric(node, "consumer_stuck", "poller");
  poller.ackAll();
  await untilCalm(node, "consumer_stuck");
});

test("a message that is requeued again and again is named, but its client only to those who may see it", async () => {
  const { node } = await withJobs(1);
  const api = clientOf(node);
  await api.put("/users/clerk", { password: "secret", tags: "management" });
  await api.put("/permissions/%2F/clerk", { configure: "", write: "", read: "" });
  const worker = await namedChannel(node.url, "retrier");
  let isPoison = true;
  await worker.consume("jobs", (message) => (isPoison ? worker.nack(message) : worker.ack(message)));
  const requeued = "has requeued the same message of queue jobs [\\d,]+ times in [\\d.]+ (s|min)$";
  const { findings } = await expectFinding(node, "requeue_loop", new RegExp(`^retrier ${requeued}`));
  expect(findings[0].advice).toMatch(/dead-letter exchange/);
  await expectMetric(node, "requeue_loop", "retrier");
  expect((await api.get("/consumers"))[0].message_stats.redeliver_details.rate).toBeGreaterThan(0);

  const clerk = { authorization: `Basic ${btoa("clerk:secret")}` };
  const seen = await expectFinding(node, "requeue_loop", new RegExp(`^A client of another user ${requeued}`), clerk);
  expect(JSON.stringify(seen)).not.toMatch(/retrier|127\.0\.0\.1/);
  isPoison = false;
  await untilCalm(node, "requeue_loop");
  await untilFlow(node, ({ summary }) => expect(summary).toBe("None of your connections is held back"), clerk);
});

test("a client that dies of the same message each time is named, though it is hardly ever connected", async () => {
  const { node } = await withJobs(3);
  const findings = await eventually(async () => {
    const worker = await namedChannel(node.url, "crasher");
    await (await consume(worker, "jobs")).atLeast(3);
    await worker.close();
    const { body } = await node.api("GET", "/flow");
    expect(aboutQueues(body)).not.toEqual([]);
    return aboutQueues(body);
  });
  expect(findings).toMatchObject([{ cause: "requeue_loop", sentence: expect.stringMatching(/^crasher has requeued/) }]);
});
