// The broker's features, for messages that are stored in the encoding of AMQP 1.0.
import { expect, test } from "vitest";
import { hex } from "../amqp/arbitraries.ts";
import { browse, runJob, TO_DEAD, untilReady } from "../api/message-support.ts";
import { clientOf } from "../api/support.ts";
import { declareDelayed } from "../delays/support.ts";
import { A_TO_B, putShovel } from "../shovels/support.ts";
import { queueAt } from "../support/amqp10.ts";
import { declare, drain, publishOne, range, readyCount } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";
import { bareBytes, data, payloadOf, RICH, startWithQueues, types } from "./message-support.ts";

const annotated = (annotations, message = RICH) => ({
  ...message,
  message_annotations: { ...message.message_annotations, ...annotations },
});
const bodiesOf = async (channel, queue) => (await drain(channel, queue)).map(({ content }) => String(content));

test("exchanges route by application properties, x-cc and ids", async () => {
  const { send, session, channel } = await startWithQueues({ a: {}, b: {} });
  await channel.bindQueue("a", "amq.match", "", { "x-match": "all-with-x", colour: "red", "x-size": 3 });
  await send("/exchanges/amq.match", {
    application_properties: { colour: "red" },
    message_annotations: { "x-size": 3 },
    body: data("matched"),
  });
  await send("a", { message_annotations: { "x-cc": ["b"] }, body: data("copied") });
  await send("a", { application_properties: { CC: ["b"] }, body: data("alone") });
  expect([await bodiesOf(channel, "a"), await bodiesOf(channel, "b")]).toEqual([
    ["matched", "copied", "alone"],
    ["copied"],
  ]);

  const link = await session.sender(queueAt("a"));
  const id = await link.post(payloadOf({ message_annotations: { "x-cc": "b" }, body: "m" }));
  expect((await link.outcome(id)).error.description).toContain("unacceptable_type_in_header");

  await channel.assertExchange("spread", "x-consistent-hash", { arguments: { "hash-property": "message_id" } });
  for (const queue of ["a", "b"]) await channel.bindQueue(queue, "spread", "1");
  const texts = range(1, 12).map(String);
  for (const id of texts) channel.publish("spread", "", Buffer.from(id), { messageId: id });
  await channel.waitForConfirms();
  const [inA] = [await bodiesOf(channel, "a"), await bodiesOf(channel, "b")];
  await send("/exchanges/spread", ...texts.map((id) => ({ message_id: id, body: data(id) })));
  expect([await bodiesOf(channel, "a"), (await bodiesOf(channel, "b")).length]).toEqual([inA, 12 - inA.length]);
  await send(
    "/exchanges/spread",
    ...texts.map((id) => ({ message_id: types.wrap_binary(Buffer.from(id)), body: "m" })),
  );
  expect(Math.min(await readyCount(channel, "a"), await readyCount(channel, "b"))).toBeGreaterThan(0);
});

test("a priority orders, a durable message survives a restart, and a body's bytes count as in 0-9-1", async () => {
  const { send, session, broker, channel } = await startWithQueues({});
  await declare(channel, "q", "classic", { "x-max-priority": 9 });
  await send("q", ...[1, 9, 5].map((priority) => ({ durable: true, priority, body: data(`p${priority}`) })), {
    body: data("lost"),
  });
  await eventually(async () => expect((await clientOf(broker).get("/queues/%2F/q")).message_bytes).toBe(10));
  session.peer.socket.destroy();
  await broker.restart();
  expect(await bodiesOf(await broker.channel(), "q")).toEqual(["p9", "p5", "p1"]);
});

test("a dead letter keeps its bare message, loses its ttl, and shows its deaths in both protocols", async () => {
  const { send, reader, channel } = await startWithQueues({ work: TO_DEAD, dead: {} });
  await send("work", annotated({ "x-cc": ["nowhere"] }, { ...RICH, ttl: 1 }));
  await untilReady(channel, "dead", 1);
  const got = await channel.get("dead");
  const death = { queue: "work", reason: "expired", count: 1, exchange: "", "routing-keys": ["work", "nowhere"] };
  expect(got.properties.headers["x-death"]).toEqual([
    { ...death, time: expect.anything(), "original-expiration": "1" },
  ]);
  expect([got.properties.expiration, got.properties.headers.CC]).toEqual([undefined, undefined]);
  channel.nack(got);

  const letter = await (await reader("dead"))();
  expect([letter.bare, letter.ttl, letter.first_acquirer, letter.delivery_count]).toEqual([
    bareBytes(RICH),
    undefined,
    false,
    0,
  ]);
  expect(letter.message_annotations).toMatchObject({
    "x-opt-kept": "as sent",
    "x-opt-deaths": [{ ...death, ttl: 1, "first-time": expect.any(Date), "last-time": expect.any(Date) }],
    "x-first-death-reason": "expired",
    "x-last-death-queue": "work",
    "x-delivery-count": 1,
  });
});

test.each(["1.0", "0-9-1"])(
  "a message of %s that dies again has the time of its first death and of its last, also after a move",
  async (protocol) => {
    const queues = { loop: { "x-dead-letter-exchange": "" }, other: TO_DEAD, dead: {} };
    const { send, reader, channel, broker } = await startWithQueues(queues);
    await (protocol === "1.0" ? send("loop", RICH) : publishOne(channel, "loop", Buffer.from("m")));
    const next = await reader("loop");
    (await next()).settle("rejected");
    const second = await next();
    const firstTime = second.message_annotations["x-opt-deaths"][0]["first-time"];
    await eventually(() => expect(Date.now()).toBeGreaterThan(firstTime.getTime() + 1000));
    second.settle("rejected");
    const third = await next();
    const [death] = third.message_annotations["x-opt-deaths"];
    expect(death).toMatchObject({ count: 2, "first-time": firstTime });
    expect(death["last-time"].getTime()).toBeGreaterThan(firstTime.getTime());

    third.settle("released");
    await untilReady(channel, "loop", 1);
    await runJob(clientOf(broker), "move", "loop", { to: "other" });
    const moved = await (await reader("other"))();
    expect(moved.message_annotations["x-opt-deaths"]).toEqual([death]);
    moved.settle("rejected");
    expect((await (await reader("dead"))()).message_annotations["x-opt-deaths"]).toMatchObject([
      { queue: "other" },
      death,
    ]);
  },
);

test("x-delay and x-opt-delivery-time hold a message back, which then is as it was", async () => {
  const { send, reader, broker, channel } = await startWithQueues({ q: {}, timed: {} });
  await declareDelayed(channel, "later", "fanout");
  await channel.bindQueue("q", "later", "");
  const byProperty = { application_properties: { "x-delay": 30 }, body: "m" };
  await send("/exchanges/later", annotated({ "x-delay": 20 }), byProperty);
  const next = await reader("q");
  expect(await next()).toMatchObject({
    bare: bareBytes(RICH),
    message_annotations: { "x-delay": -20, "x-opt-kept": "as sent" },
  });
  expect(await next()).toMatchObject({ bare: bareBytes(byProperty), message_annotations: { "x-delay": -30 } });

  const dueAt = new Date(Date.now() + 3_600_123);
  await send("timed", annotated({ "x-opt-delivery-time": dueAt }));
  const [held] = (await browse(clientOf(broker), "timed")).items;
  expect(held).toMatchObject({
    state: "delayed",
    due_at: dueAt.toJSON(),
    properties: { headers: { "x-opt-delivery-time": dueAt.getTime() } },
  });
});

test("a deduplication key counts the same in both protocols", async () => {
  const { send, channel } = await startWithQueues({ q: { "x-message-deduplication": true } });
  const key = { "x-deduplication-header": "k" };
  await publishOne(channel, "q", Buffer.from("first"), { headers: key });
  await send(
    "q",
    { message_annotations: key, body: data("annotated") },
    { application_properties: key, body: data("property") },
    { body: data("keyless") },
  );
  expect(await bodiesOf(channel, "q")).toEqual(["first", "keyless"]);
});

test("a message's group is the queue's header, or else its group-id", async () => {
  const { send, reader } = await startWithQueues({ q: { "x-group-header": "tenant", "x-group-limit": 1 } });
  await send(
    "q",
    { group_id: "a", body: "a1" },
    { group_id: "a", body: "a2" },
    { group_id: "b", application_properties: { tenant: "a" }, body: "a3" },
    { group_id: "b", body: "b1" },
  );
  const next = await reader("q");
  const [first, second] = [await next(), await next()];
  first.settle("accepted");
  const third = await next();
  third.settle("accepted");
  expect([first, second, third, await next()].map(({ body }) => body)).toEqual(["a1", "b1", "a2", "a3"]);
});

test("an operator sees, finds and gets a message", async () => {
  const { send, broker } = await startWithQueues({ q: {} });
  const api = clientOf(broker);
  await send("q", { ...RICH, group_id: "g", body: "some text" }, { body: data("other") });
  const [found, ...others] = (await browse(api, "q", { contains: "me te", header: "x-opt-kept=as sent", truncate: 4 }))
    .items;
  expect(others).toEqual([]);
  expect(found).toMatchObject({
    payload: "some",
    payload_bytes: 9,
    amqp10: { body: "amqp-value", subject: "news", group_id: "g" },
  });
  expect(found.properties).toMatchObject({ message_id: "7", timestamp: 1_700_000_000 });
  expect(found.properties.type).toBeUndefined();
  await eventually(async () => expect((await api.get("/queues/%2F/q")).head_message_timestamp).toBe(1_700_000_000));
  expect(
    await api.post("/queues/%2F/q/get", { count: 2, ackmode: "ack_requeue_false", encoding: "auto" }),
  ).toMatchObject([{ properties: { type: "amqp-1.0" }, payload_bytes: 14 }, { payload: "other" }]);
});

test("a dead letter that is moved back has its bare message and its deaths", async () => {
  const { send, reader, broker, channel } = await startWithQueues({ work: TO_DEAD, dead: {} });
  await send("work", RICH);
  const next = await reader("work");
  (await next()).settle("rejected");
  await untilReady(channel, "dead", 1);
  expect(await runJob(clientOf(broker), "move", "dead", { to_origin: true })).toMatchObject({
    state: "done",
    processed: 1,
  });
  const back = await next();
  expect(back).toMatchObject({
    bare: bareBytes(RICH),
    message_annotations: { "x-routing-key": "work", "x-opt-deaths": [{ count: 1 }] },
  });
  back.settle("rejected");
  expect((await (await reader("dead"))()).message_annotations["x-opt-deaths"]).toMatchObject([
    { queue: "work", count: 2 },
  ]);
});

test("a shovel within the broker keeps the bare message, and any other converts it", async () => {
  const { send, reader, broker, channel } = await startWithQueues({ a: {}, b: {}, c: {}, d: {}, copy: {} });
  const large = { subject: "large", body: data(Buffer.alloc(400_000, "ab")) };
  await putShovel(broker, { ...A_TO_B, "dest-add-timestamp-header": true });
  await send("a", annotated({ "x-cc": ["copy"] }), large);
  await publishOne(channel, "a", Buffer.from("old"), { messageId: "0-9-1" });
  const next = await reader("b");
  expect(await next()).toMatchObject({
    bare: bareBytes(RICH),
    message_annotations: { "x-shovelled-timestamp": expect.any(Number) },
  });
  expect((await next()).bare.equals(bareBytes(large))).toBe(true);
  expect([(await next()).message_id, await readyCount(channel, "copy")]).toEqual(["0-9-1", 1]);

  await putShovel(
    broker,
    { ...A_TO_B, "src-queue": "c", "dest-queue": "d", "dest-uri": broker.url.replace("//", "//guest:guest@") },
    "far",
  );
  await send("c", RICH);
  const converted = await (await reader("d"))();
  expect([converted.body, converted.message_id, converted.subject, converted.user_id]).toEqual([
    RICH.body,
    "7",
    undefined,
    undefined,
  ]);
});

test("a client cannot send what a shovel sends", async () => {
  const { broker } = await startWithQueues({ q: {} });
  const client = await broker.raw();
  client.send("basic.publish", { routingKey: "q" });
  client.write(hex("02 0001 00000013 003c 0000 0000000000000000 0001 01 00000000 ce"));
  expect(await client.next("connection.close")).toMatchObject({ replyCode: 501 });
});

test("a search by a timestamp goes by the seconds that an operator sees", async () => {
  const { send, broker } = await startWithQueues({ q: {} });
  await send("q", { application_properties: { at: new Date(1_700_000_000_999) }, body: "m" });
  const { items } = await browse(clientOf(broker), "q", { header: "at=1700000000" });
  expect(items).toMatchObject([{ properties: { headers: { at: 1_700_000_000 } } }]);
});
