import { describe, expect, test } from "vitest";
import { drainNumbers, publish, QUEUE_TYPES, readyCount } from "../support/clients.ts";
import { setUp } from "./support.ts";

async function transactionalClient(broker) {
  const client = await broker.raw();
  await client.call("tx.select");
  return client;
}

describe.each(QUEUE_TYPES)("a transaction on a %s queue", (type) => {
  test("does nothing until its commit, which is answered only after the sync", async () => {
    const { broker, channel } = await setUp(type);
    await publish(channel, "q", [1, 2]);
    const client = await transactionalClient(broker);
    for (const _ of [1, 2]) await client.call("basic.get", { queue: "q" });
    client.publish("q", "3");
    client.send("basic.ack", { deliveryTag: 1 });
    await client.call("tx.rollback");
    client.publish("q", "4");
    client.send("basic.ack", { deliveryTag: 2 });
    await client.roundTrip();
    expect(await readyCount(channel, "q")).toBe(0);

    broker.disk.hold();
    client.send("tx.commit");
    await broker.disk.holding();
    await client.call("channel.open", { channel: 2 });
    expect(client.received("tx.commit-ok")).toEqual([]);
    broker.disk.release();
    await client.next("tx.commit-ok");
    client.publish("q", "5");
    await client.roundTrip();
    client.socket.destroy();
    await broker.restart();
    expect(await drainNumbers(await broker.channel(), "q")).toEqual([1, 4]);
  });

  test("that is refused in part closes the channel, and its acks do not count", async () => {
    const { broker, channel } = await setUp(type, { "x-max-length": 1, "x-overflow": "reject-publish" });
    await publish(channel, "dead", [1]);
    const client = await transactionalClient(broker);
    await client.call("basic.get", { queue: "dead" });
    client.send("basic.ack", { deliveryTag: 1 });
    for (const body of ["2", "3"]) client.publish("q", body);
    client.send("tx.commit");
    expect((await client.next("channel.close")).replyText).toContain("partial tx completion");
    expect(await drainNumbers(channel, "q")).toEqual([2]);
    expect(await drainNumbers(channel, "dead")).toEqual([1]);
  });
});
