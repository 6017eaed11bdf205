import { expect } from "vitest";
import { eventually } from "../support/waiting.ts";

export const LOCAL = { "src-uri": "amqp://", "dest-uri": "amqp://" };
export const A_TO_B = { ...LOCAL, "src-queue": "a", "dest-queue": "b", "reconnect-delay": 0.1 };

export const tryPut = (broker, value, name = "s") => broker.api("PUT", `/parameters/shovel/%2F/${name}`, { value });

export async function putShovel(broker, value, name = "s") {
  expect((await tryPut(broker, value, name)).body).toBeUndefined();
}

/** Resolves to the shovel's status once it has these fields. */
export function untilStatus(broker, fields, name = "s") {
  return eventually(async () => {
    const { body } = await broker.api("GET", `/shovels/vhost/%2F/${name}`);
    expect(body).toMatchObject(fields);
    return body;
  });
}

export const numbers = (count, from = 0) => Array.from({ length: count }, (_, i) => from + i);

/** Publishes these numbers as bodies, padded to `bytes`. */
export async function fill(channel, queue, values, bytes = 0) {
  for (const value of values)
    channel.sendToQueue(queue, Buffer.from(String(value).padEnd(bytes)), { persistent: true });
  await channel.waitForConfirms();
}

/** Consumes until `count` different numbers have come, and returns them in the order in which each first came. */
export async function collect(channel, queue, count) {
  const seen = new Set();
  const take = ({ content }) => seen.add(Number(content.toString()));
  const { consumerTag } = await channel.consume(queue, take, { noAck: true });
  await eventually(() => expect(seen.size).toBe(count));
  await channel.cancel(consumerTag);
  return [...seen];
}

export function untilDepth(broker, queue, messages) {
  return eventually(async () =>
    expect((await broker.api("GET", `/queues/%2F/${queue}`)).body).toMatchObject({ messages }),
  );
}
