import { expect, test } from "vitest";
import { AmqpClient } from "../../src/amqp/client/client.ts";
import { dialBroker, plainResponse } from "../../src/amqp/client/endpoint.ts";
import { MessageChannel } from "../../src/amqp/client/message-channel.ts";
import { startBroker } from "../support/broker.ts";
import { declare, numberOf, publish } from "../support/clients.ts";

test("an ack that follows a cancel at once draws no further message, and still counts", async () => {
  const broker = await startBroker();
  const other = await broker.channel();
  await declare(other, "jobs");
  await publish(other, "jobs", [1, 2]);
  const { hostname, port } = new URL(broker.url);
  const endpoint = {
    vhost: "/",
    mechanism: "PLAIN",
    login: () => plainResponse("guest", "guest"),
    dial: (received) => dialBroker({ host: hostname, port: Number(port) }, undefined, received),
  };
  const client = new AmqpClient(endpoint, { name: "test", heartbeatSeconds: 0, onFailure: expect.unreachable });
  await client.open();
  const channel = new MessageChannel(client, expect.unreachable);
  await new Promise((resolve) => {
    channel.consume("jobs", 1, {
      delivered(message) {
        resolve(channel.cancel());
        channel.ack(message);
      },
    });
  });
  await channel.close();
  const next = await other.get("jobs");
  expect([numberOf(next), next.fields.redelivered]).toEqual([2, false]);
});
