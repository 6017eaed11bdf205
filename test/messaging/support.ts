import { expect } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, numbered, publishOne, readyCount } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";

export const DROPPED = "weir_messages_dropped_total";

export const deadLettersTo = (queue) => ({ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue });

/** A broker with the queues `q`, which has these arguments, and `dead`. */
export async function setUp(type, queueArguments, options) {
  const broker = await startBroker({}, options);
  const channel = await broker.channel();
  await declare(channel, "q", type, queueArguments);
  await declare(channel, "dead", type);
  return { broker, channel };
}

export function send(channel, queue, number, properties) {
  return publishOne(channel, queue, numbered(number), { persistent: true, ...properties });
}

export function untilReady(channel, queue, count) {
  return eventually(async () => expect(await readyCount(channel, queue), queue).toBe(count));
}

export function deathsOf({ properties }) {
  return properties.headers["x-death"].map(({ queue, reason, count }) => [queue, reason, count]);
}
