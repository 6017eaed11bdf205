// Shorthands for amqplib's channels. Messages are numbered, so that a test can compare what came out with a range.
import { connect } from "amqplib";
import { onTestFinished } from "vitest";
import { Arrivals } from "./waiting.ts";

export const QUEUE_TYPES = ["classic", "quorum"];

/** The connection ends with the test. Errors reach the test as rejected calls. */
export async function openConnection(url) {
  const connection = await connect(url, { noDelay: true });
  connection.on("error", () => {});
  onTestFinished(() => void connection.connection.stream.destroy(new Error("the test is over")));
  return connection;
}

export async function openChannel(connection) {
  const channel = await connection.createConfirmChannel();
  return channel.on("error", () => {});
}

export function declare(channel, queue, type = "classic", extraArguments = {}) {
  return channel.assertQueue(queue, { durable: true, arguments: { "x-queue-type": type, ...extraArguments } });
}

export function range(first, last) {
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

export function numbered(number, bodyBytes = 0) {
  return Buffer.from(String(number).padEnd(bodyBytes));
}

export function numberOf({ content, body = content }) {
  return Number.parseInt(body.toString("latin1", 0, 16), 10);
}

/** Resolves to whether the broker acked it. */
export function publishOne(channel, queue, body, options = { persistent: true }) {
  return new Promise((resolve) => channel.sendToQueue(queue, body, options, (error) => resolve(!error)));
}

/** Resolves when all are confirmed. */
export function publish(channel, queue, numbers, { bodyBytes = 0, persistent = true } = {}) {
  for (const number of numbers) channel.sendToQueue(queue, numbered(number, bodyBytes), { persistent });
  return channel.waitForConfirms();
}

export async function consume(channel, queue, options = {}) {
  const deliveries = new Arrivals();
  const { consumerTag } = await channel.consume(queue, deliveries.add, options);
  return Object.assign(deliveries, { consumerTag });
}

export async function readyCount(channel, queue) {
  return (await channel.checkQueue(queue)).messageCount;
}

/** Takes all that is ready out of the queue. */
export async function drain(channel, queue) {
  const count = await readyCount(channel, queue);
  const deliveries = await consume(channel, queue, { noAck: true });
  await deliveries.atLeast(count);
  await channel.cancel(deliveries.consumerTag);
  return deliveries.items;
}

export async function drainNumbers(channel, queue) {
  return (await drain(channel, queue)).map(numberOf);
}
