// Shorthands for browsing and moving messages through the HTTP API.

import { expect } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, readyCount } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";
import { clientOf } from "./support.ts";

export const TO_DEAD = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead" };

/** A broker whose queue `work` sends its dead letters to the queue `dead`. */
export async function startWithDeadLetters(type = "quorum", workArguments = {}, settings = {}, options = {}) {
  const broker = await startBroker(settings, options);
  const channel = await broker.channel();
  await declare(channel, "dead", type);
  await declare(channel, "work", type, { ...TO_DEAD, ...workArguments });
  return { broker, channel, api: clientOf(broker) };
}

/** Rejects so many messages of a queue, and resolves when `dead` has them. */
export async function kill(channel, queue, count) {
  await channel.waitForConfirms();
  const before = await readyCount(channel, "dead");
  for (let left = count; left > 0; left--) channel.reject(await channel.get(queue), false);
  await untilReady(channel, "dead", before + count);
}

export function untilReady(channel, queue, count) {
  return eventually(async () => expect(await readyCount(channel, queue), queue).toBe(count));
}

export function browse(api, queue, query = {}) {
  return api.get(`/queues/%2F/${queue}/messages?${new URLSearchParams(query)}`);
}

/** Follows the cursor to the end. */
export async function browseAll(api, queue, query = {}) {
  const [parameters, items] = [new URLSearchParams(query), []];
  for (;;) {
    const page = await browse(api, queue, parameters);
    items.push(...page.items);
    if (page.cursor === null) return items;
    parameters.set("cursor", page.cursor);
  }
}

export function numbersIn(items) {
  return items.map(({ payload }) => Number.parseInt(payload, 10));
}

export function startJob(api, action, queue, order = {}) {
  return api.post(`/queues/%2F/${queue}/messages/${action}`, order);
}

export function jobNow(api, { id }) {
  return api.get(`/message-jobs/%2F/${id}`);
}

export function jobAtEnd(api, { id }) {
  return api.get(`/message-jobs/%2F/${id}?wait=20`);
}

export async function runJob(api, ...order) {
  return jobAtEnd(api, await startJob(api, ...order));
}

export function untilJob(api, job, fields) {
  return eventually(async () => expect(await jobNow(api, job)).toMatchObject(fields));
}
