import { expect, test } from "vitest";
import { startGuarded } from "../access/support.ts";
import { declare, drainNumbers, publish, QUEUE_TYPES, range, readyCount } from "../support/clients.ts";
import { DROPPED, untilReady } from "./support.ts";

const POLICY = { vhost: "/", name: "p", isOperator: false };
const policy = (definition, fields) => ({
  kind: "put-policy",
  ...POLICY,
  pattern: "^q$",
  applyTo: "queues",
  priority: 0,
  definition,
  ...fields,
});

test.each(QUEUE_TYPES)("policies act on the messages that a %s queue already has, until they go", async (type) => {
  const broker = await startGuarded();
  const channel = await broker.channel();
  for (const queue of ["q", "dead"]) await declare(channel, queue, type);
  await publish(channel, "q", range(1, 5));
  const deadLetters = { "dead-letter-exchange": "", "dead-letter-routing-key": "dead" };

  await broker.change(policy({ "max-length": 3, ...deadLetters }));
  await untilReady(channel, "dead", 2);
  expect(await readyCount(channel, "q")).toBe(3);
  await broker.change(policy({ "message-ttl": 1 }, { isOperator: true }));
  await untilReady(channel, "dead", 5);
  expect(await drainNumbers(channel, "dead")).toEqual(range(1, 5));

  await broker.change(...[true, false].map((isOperator) => ({ kind: "delete-policy", ...POLICY, isOperator })));
  await publish(channel, "q", range(1, 5));
  expect(await readyCount(channel, "q")).toBe(5);
  await broker.change(policy({ expires: 1 }));
  await broker.untilMetric(DROPPED, 5, { reason: "queue_expired" });
});

test("a policy cannot give dead letters a routing key that no message could carry", async () => {
  const broker = await startGuarded();
  const definition = { "dead-letter-exchange": "", "dead-letter-routing-key": "k".repeat(256) };
  await expect(broker.change(policy(definition))).rejects.toThrow("dead-letter-routing-key");
});

test("dead letters that still wait when their policy goes are counted as dropped", async () => {
  const broker = await startGuarded({}, { clockRate: 10 });
  const channel = await broker.channel();
  await declare(channel, "q", "quorum", { "x-message-ttl": 0 });
  await broker.change(policy({ "dead-letter-exchange": "missing", "dead-letter-strategy": "at-least-once" }));
  await publish(channel, "q", range(1, 3));
  await broker.untilMetric("rabbitmq_global_messages_dead_lettered_expired_total", 3);
  expect(await broker.metric(DROPPED)).toBe(0);
  await broker.change({ kind: "delete-policy", ...POLICY });
  await broker.untilMetric(DROPPED, 3, { reason: "expired" });
});
