import { expect } from "vitest";
import { numbered } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";

export const HOUR_MS = 3_600_000;

export const at = (dueAtMs) => ({ "x-opt-delivery-time": dueAtMs });

/** Takes `[number, headers]` pairs, and resolves when all are confirmed. */
export function send(channel, exchange, key, messages, options = {}) {
  for (const [number, headers] of messages) {
    channel.publish(exchange, key, numbered(number), { persistent: true, headers, ...options });
  }
  return channel.waitForConfirms();
}

export async function declareDelayed(channel, name, type = "direct", more = {}) {
  await channel.assertExchange(name, "x-delayed-message", { arguments: { "x-delayed-type": type, ...more } });
}

export function untilCounts(broker, queue, counts) {
  return eventually(async () => expect((await broker.api("GET", `/queues/%2F/${queue}`)).body).toMatchObject(counts));
}

export async function browse(broker, queue, query = "") {
  return (await broker.api("GET", `/queues/%2F/${queue}/messages?${query}`)).body.items;
}

/** Resolves to the status of the job at its end. */
export async function runJob(broker, queue, action, order = {}) {
  const { body } = await broker.api("POST", `/queues/%2F/${queue}/messages/${action}`, order);
  return (await broker.api("GET", `/message-jobs/%2F/${body.id}?wait=20`)).body;
}

/** Consumes, and notes when each message came. */
export async function watch(channel, queue, options = {}) {
  const seen = [];
  await channel.consume(queue, (message) => seen.push({ ...message, atMs: Date.now() }), options);
  return async (count) => {
    await eventually(() => expect(seen.length).toBeGreaterThanOrEqual(count));
    return seen;
  };
}
