import { expect } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, numbered, numberOf } from "../support/clients.ts";

export const GROUPED = { "x-group-header": "tenant" };
export const STRICT = { ...GROUPED, "x-group-limit": 1 };

export async function setUp(type, queueArguments, options) {
  const broker = await startBroker({}, options);
  const channel = await broker.channel();
  await declare(channel, "q", type, queueArguments);
  return { broker, channel };
}

/** Takes `[tenant, numbers]` pairs, and resolves when all are confirmed. */
export function send(channel, groups, options = {}) {
  for (const [tenant, numbers] of groups) {
    const headers = tenant === undefined ? {} : { tenant };
    for (const number of numbers) channel.sendToQueue("q", numbered(number), { persistent: true, headers, ...options });
  }
  return channel.waitForConfirms();
}

/** Gets, without acknowledging, all that the queue will hand out now. */
export async function getAll(channel) {
  const messages = [];
  for (let message = await channel.get("q"); message; message = await channel.get("q")) messages.push(message);
  return messages;
}

export const numbersOf = (messages) => messages.map(numberOf);

export async function setPolicy(broker, definition) {
  expect((await broker.api("PUT", "/policies/%2F/p", { pattern: "^q$", definition })).status).toBeLessThan(300);
}
