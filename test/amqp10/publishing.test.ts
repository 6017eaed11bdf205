import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { clientOf } from "../api/support.ts";
import { KiB, MiB, SMALL_NODE, untilEmpty, untilUsed } from "../overload/support.ts";
import { queueAt, rawSession, SETTLED } from "../support/amqp10.ts";
import { message } from "../support/amqp10-frames.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drain, QUEUE_TYPES, range, readyCount } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";

async function setUp(settings, type = "classic", extraArguments = {}) {
  const broker = await startBroker(settings);
  const channel = await broker.channel();
  await declare(channel, "q", type, extraArguments);
  const texts = async (queue = "q") => (await drain(channel, queue)).map(({ content }) => String(content));
  return { broker, channel, texts, session: await rawSession(broker, {}, { nextOutgoingId: 2 ** 32 - 3 }) };
}

test.each(QUEUE_TYPES)("a %s queue gets all in order, while credit, window and ids go round", async (type) => {
  const { session, texts } = await setUp({}, type);
  const bodies = range(1, 5000).map(String);
  const sender = await session.sender(queueAt("q"), { initialDeliveryCount: 2 ** 32 - 40 });
  expect(new Set(await sender.publish(bodies))).toEqual(new Set(["accepted"]));
  expect(await texts()).toEqual(bodies);
});

test("in mixed mode, each rejection goes to its own message, and a settled one gets no outcome", async () => {
  const { session, texts } = await setUp({}, "classic", { "x-max-length": 3, "x-overflow": "reject-publish" });
  const sender = await session.sender(queueAt("q"), { sndSettleMode: 2 });
  await session.until(() => sender.credit > 0);
  session.peer.socket.cork();
  const ids = range(0, 5).map((i) => sender.transfer(message(`${i}`), { settled: i % 2 === 0 }));
  session.peer.socket.uncork();
  await sender.leave();
  expect(ids.map((id) => session.outcomes.get(id)?.kind).join()).toBe(",accepted,,rejected,,rejected");
  expect(await texts()).toEqual(["0", "1", "2"]);
});

test("a message for several queues is accepted when all have it, and rejected if one is full", async () => {
  const { session, channel, texts } = await setUp({}, "quorum");
  await declare(channel, "small", "classic", { "x-max-length": 1, "x-overflow": "reject-publish" });
  const sender = await session.sender("/exchanges/amq.fanout");
  expect(await sender.publish(["0"])).toEqual(["released"]);
  for (const queue of ["q", "small"]) await channel.bindQueue(queue, "amq.fanout", "");
  expect(await sender.publish(["1", "2"])).toEqual(["accepted", "rejected"]);
  expect([await texts(), await texts("small")]).toEqual([["1", "2"], ["1"]]);
});

test("a bad 'to' fails its message, or its link if no outcome could say so", async () => {
  const { session, texts } = await setUp();
  const sender = await session.sender(undefined);
  const send = async (to) => {
    const { kind, error } = await sender.outcome(await sender.post(message("m", { properties: { to } })));
    return error?.condition ?? kind;
  };
  const outcomes = [];
  for (const to of [undefined, "q", "q", "/exchanges/none", queueAt("none"), queueAt("q")])
    outcomes.push(await send(to));
  expect(outcomes).toEqual([...Array(3).fill("amqp:precondition-failed"), "amqp:not-found", "released", "accepted"]);
  const settled = await session.sender(undefined, SETTLED);
  await settled.post(message("m"));
  expect(await settled.refusal()).toBe("amqp:precondition-failed");
  expect(await texts()).toEqual(["m"]);
});

test.each([
  ["has no body", (link) => link.transfer(Buffer.from("00537045", "hex")), "decode-error"],
  ["has no id", (link) => link.transfer(message("m"), { deliveryId: undefined }), "invalid-field"],
  ["is settled against the link's mode", (link) => link.transfer(message("m"), { settled: true }), "invalid-field"],
  ["has another format", (link) => link.transfer(message("m"), { messageFormat: 1 }), "not-implemented"],
  [
    "is in another's name",
    (link) => link.transfer(message("m", { properties: { userId: "x" } })),
    "unauthorized-access",
  ],
  [
    "begins inside another",
    (link) => range(1, 2).map(() => link.transfer(message("m"), { more: true })),
    "invalid-field",
  ],
])("a message that %s ends its link, and the session goes on", async (_, send, condition) => {
  const { session, texts } = await setUp();
  const [sender, sibling] = [await session.sender(queueAt("q")), await session.sender(queueAt("q"))];
  send(sender);
  sender.transfer(message("behind it"));
  expect(await sender.refusal()).toBe(`amqp:${condition}`);
  expect(await sibling.publish(["good"])).toEqual(["accepted"]);
  expect(await texts()).toEqual(["good"]);
});

test("an aborted message is dropped, and its link goes on", async () => {
  const { broker, session, texts } = await setUp();
  const sender = await session.sender(queueAt("q"));
  sender.transfer(message(Buffer.alloc(MiB)).subarray(0, KiB), { more: true });
  await untilUsed(broker, "staged", MiB);
  sender.send("transfer", { aborted: true }, Buffer.alloc(100 * KiB));
  expect(await sender.publish(["next"])).toEqual(["accepted"]);
  expect([await texts(), session.outcomes.size]).toEqual([["next"], 1]);
  await untilEmpty(broker, "staged");
});

test("large messages of several links may alternate, and a lost client's halves are freed", async () => {
  const { broker, channel, session } = await setUp();
  const bodies = [300 * KiB, MiB, 20 * KiB].map((size) => randomBytes(size));
  const senders = await Promise.all(bodies.map(() => session.sender(queueAt("q"))));
  const payloads = bodies.map((body) => message(body));
  const ids = senders.map((sender, i) => sender.transfer(payloads[i].subarray(0, 3), { more: true }));
  for (let at = 3; at < MiB + 100; at += 50_000) {
    for (const [i, payload] of payloads.entries()) {
      const more = at + 50_000 < payload.length;
      if (at < payload.length) senders[i].send("transfer", { more }, payload.subarray(at, at + 50_000));
    }
  }
  await Promise.all(ids.map((id, i) => senders[i].outcome(id)));
  const got = (await drain(channel, "q")).map(({ content }) => bodies.findIndex((body) => body.equals(content)));
  expect(got).toEqual([2, 0, 1]);

  senders[0].transfer(payloads[1].subarray(0, KiB), { more: true });
  await untilUsed(broker, "staged");
  session.peer.socket.destroy();
  await untilEmpty(broker, "staged");
});

test("messages that are each larger than the staging pool all get in, one after another", async () => {
  const { broker, channel } = await setUp(SMALL_NODE);
  const body = Buffer.alloc(12 * MiB);
  const send = async () => (await (await rawSession(broker)).sender(queueAt("q"))).publish([body]);
  expect((await Promise.all(range(1, 3).map(send))).flat()).toEqual(Array(3).fill("accepted"));
  expect(await readyCount(channel, "q")).toBe(3);
});

test("a message above max_message_size is refused before its end", async () => {
  const { session } = await setUp({ max_message_size: KiB });
  const sender = await session.sender(queueAt("q"));
  expect(sender.remote.maxMessageSize).toBe(KiB);
  sender.transfer(message(Buffer.alloc(2 * KiB)), { more: true });
  expect(await session.refusal()).toBe("amqp:link:message-size-exceeded");
});

test("links end with their queue, and sessions with their user's permission", async () => {
  const { broker, channel, session } = await setUp();
  const links = [await session.sender(queueAt("q")), await session.receiver(queueAt("q"))];
  await channel.deleteQueue("q");
  for (const link of links) expect(await link.refusal()).toBe("amqp:resource-deleted");

  const [sender, reader] = [await session.sender("other"), await session.peer.begin()];
  await reader.receiver("other");
  await broker.api("PUT", "/permissions/%2F/guest", { configure: "", write: "", read: "" });
  await sender.post(message("m"));
  expect([await session.refusal(), await reader.refusal()]).toEqual(Array(2).fill("amqp:unauthorized-access"));
});

test.each([
  ["dynamic", { dynamic: true, capabilities: ["temporary-queue"] }],
  ["on an exchange", "/topic/news.*"],
])("the queue of a source that is %s ends with its link, even one that leaves at once", async (_, source) => {
  const { broker, session } = await setUp();
  const count = async () => (await broker.api("GET", "/queues")).body.length;
  const link = await session.receiver(source);
  expect(await count()).toBe(2);
  await link.leave();
  await session.beginAttach({ ...link.attach, handle: 7 }).leave();
  await eventually(async () => expect(await count()).toBe(1));
});

test("a message for a deleted exchange is released before its link ends, and one for a deleted queue just ends it", async () => {
  const broker = await startBroker();
  const [channel, session] = [await broker.channel(), await rawSession(broker)];
  await channel.assertExchange("x", "fanout");
  await declare(channel, "q");
  const [toExchange, toQueue] = [await session.sender("/exchanges/x"), await session.sender(queueAt("q"))];
  await channel.deleteExchange("x");
  expect([await toExchange.publish(["m"]), await toExchange.refusal()]).toEqual([["released"], "amqp:not-found"]);
  await channel.deleteQueue("q");
  const id = toQueue.transfer(message("m"));
  expect([await toQueue.refusal(), session.outcomes.has(id)]).toEqual(["amqp:resource-deleted", false]);
});

test("a link whose queue would pass its virtual host's limit is refused as over a limit", async () => {
  const broker = await startBroker();
  await clientOf(broker).put("/vhost-limits/%2F/max-queues", { value: 0 });
  expect(await (await (await rawSession(broker)).sender("new")).refusal()).toBe("amqp:resource-limit-exceeded");
});
