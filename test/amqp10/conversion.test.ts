import { once } from "node:events";
import amqplib from "amqplib";
import rhea from "rhea";
import { expect, onTestFinished, test } from "vitest";
import { hex } from "../amqp/arbitraries.ts";
import { openRhea, queueAt, SETTLED } from "../support/amqp10.ts";
import { consume, drain, publishOne } from "../support/clients.ts";
import { bareBytes, data, payloadOf, RICH, startWithQueues, types } from "./message-support.ts";

const UUID = hex("550e8400e29b41d4a716446655440000");
const URN = "urn:uuid:550e8400-e29b-41d4-a716-446655440000";
const BODY = "005375 a0 01 6d";
const LARGE = Buffer.from(Array.from({ length: 700_000 }, (_, i) => i % 251));

test("between two clients of 1.0 only the header and the annotations change", async () => {
  const { send, reader } = await startWithQueues({ q: {} });
  const stale = { "x-routing-key": "of an earlier delivery", ...RICH.message_annotations };
  const messages = [
    { ...RICH, priority: 7, ttl: 60_000, delivery_annotations: { "x-hop": 1 }, message_annotations: stale },
    { body: rhea.message.data_sections([Buffer.from("a"), Buffer.from("b")]) },
    { body: rhea.message.sequence_sections([[1], [2]]) },
    { body: data("") },
    { subject: "large", body: data(LARGE) },
    { delivery_annotations: { "x-hop": 1 }, body: LARGE },
    hex("00 a3 10 616d71703a646174613a62696e617279 b0 00000001 6d"),
  ];
  await send("q", ...messages);
  const next = await reader("q");
  const got = [];
  for (const message of messages) {
    got.push(await next());
    expect(got.at(-1).bare.equals(bareBytes(message))).toBe(true);
  }
  expect(got[0]).toMatchObject({ durable: true, priority: 7, ttl: 60_000, first_acquirer: true, delivery_count: 0 });
  expect(got[0].message_annotations).toEqual({ "x-opt-kept": "as sent", "x-exchange": "", "x-routing-key": "q" });
  expect(got[0].payload.includes("earlier")).toBe(false);
  expect(got.map((message) => message.delivery_annotations ?? [])).toEqual(messages.map(() => []));
});

test("rhea gets its own message back, with the footer that it sends too early in its place", async () => {
  const { broker, reader } = await startWithQueues({ q: {}, raw: {} });
  const connection = await openRhea(broker);
  const sender = connection.open_sender(queueAt("q"));
  await once(sender, "sendable");
  const message = { ...RICH, message_annotations: { "x-cc": ["raw"] }, body: data("m") };
  sender.send(message);
  const [{ message: got }] = await once(connection.open_receiver(queueAt("q")), "message");
  expect(got).toMatchObject({
    subject: "news",
    message_id: 7,
    footer: RICH.footer,
    body: { content: Buffer.from("m") },
  });
  expect((await (await reader("raw"))()).bare).toEqual(bareBytes(message));
});

test("a consumer of 0-9-1 gets a message of 1.0 converted, by delivery and by get", async () => {
  const { send, channel } = await startWithQueues({ q: {} });
  const message = {
    durable: true,
    priority: 7,
    ttl: 60_000,
    message_annotations: { "x-list": [1, "two"], "x-both": 1, "x-basic-type": "order", plain: 1 },
    message_id: UUID,
    correlation_id: 42,
    user_id: "guest",
    reply_to: "/queues/my%20replies",
    content_type: "text/plain",
    content_encoding: "utf-8",
    creation_time: new Date(1_700_000_000_999),
    group_id: "shop",
    application_properties: {
      "x-both": 2,
      id: types.wrap_uuid(UUID),
      price: types.Decimal64(hex("318000000000013a")),
      BCC: "no routing key",
      ["k".repeat(256)]: 1,
    },
    body: rhea.message.data_sections([Buffer.from("one "), Buffer.from("two")]),
    footer: { sum: 1 },
  };
  await send("q", message, message);
  for (const { content, properties } of [await channel.get("q"), ...(await drain(channel, "q"))]) {
    expect(String(content)).toBe("one two");
    expect(properties).toEqual({
      deliveryMode: 2,
      priority: 7,
      expiration: "60000",
      messageId: URN,
      correlationId: "42",
      userId: "guest",
      replyTo: "my replies",
      contentType: "text/plain",
      contentEncoding: "utf-8",
      timestamp: 1_700_000_000,
      appId: "shop",
      type: "order",
      headers: {
        "x-list": [1, "two"],
        "x-both": 1,
        id: URN,
        price: { "!": "decimal", value: { places: 2, digits: 314 } },
      },
    });
  }
});

test("what does not fit a short string goes to a header or is left out, and a large body is whole", async () => {
  const { send, channel } = await startWithQueues({ q: {} });
  const long = "é".repeat(128);
  const ids = { message_id: long, correlation_id: types.wrap_binary(hex("00ff")) };
  await send("q", { ...ids, reply_to: long, group_id: long, body: data(LARGE) });
  const { content, properties } = await channel.get("q");
  expect(properties).toEqual({ headers: { "x-message-id": long, "x-correlation-id": hex("00ff") } });
  expect(content.equals(LARGE)).toBe(true);
});

test("headers that do not fit a consumer's frame are left out, the largest first, and counted", async () => {
  const { send, broker } = await startWithQueues({ q: {} });
  const headers = { small: "s", medium: "m".repeat(3000), large: "l".repeat(6000) };
  await send("q", { message_id: "id", application_properties: headers, body: data("m") });
  const connection = await amqplib.connect(`${broker.url}?frameMax=8192`);
  onTestFinished(() => connection.close());
  const { properties } = await (await connection.createChannel()).get("q");
  expect(properties).toEqual({
    messageId: "id",
    headers: { small: "s", medium: headers.medium, "x-omitted-headers": 1 },
  });
});

test("a consumer of 1.0 gets a message of 0-9-1 converted", async () => {
  const { reader, channel } = await startWithQueues({ q: {}, copy: {} });
  const price = { "!": "decimal", value: { places: 2, digits: 314 } };
  await publishOne(channel, "q", LARGE, {
    persistent: true,
    priority: 7,
    expiration: "9999999999",
    messageId: URN,
    correlationId: URN.toUpperCase(),
    userId: "guest",
    replyTo: "my/é",
    contentType: "text/plain",
    timestamp: 1_700_000_000,
    type: "order",
    appId: "shop",
    CC: ["copy"],
    headers: { text: "é", bytes: hex("ff"), price, list: [1], "x-table": { a: true }, "x-exchange": "forged" },
  });
  const got = await (await reader("q"))();
  expect(got).toMatchObject({
    durable: true,
    priority: 7,
    ttl: 2 ** 32 - 1,
    message_id: UUID,
    correlation_id: URN.toUpperCase(),
    user_id: Buffer.from("guest"),
    reply_to: "/queues/my%2F%C3%A9",
    content_type: "text/plain",
    creation_time: new Date(1_700_000_000_000),
    group_id: "shop",
  });
  expect(got.application_properties).toEqual({ text: "é", bytes: hex("ff"), price: hex("318000000000013a") });
  expect(got.message_annotations).toEqual({
    "x-table": { a: true },
    "x-cc": ["copy"],
    "x-basic-type": "order",
    "x-exchange": "",
    "x-routing-key": "q",
  });
  expect(got.body.content.equals(LARGE)).toBe(true);
});

test("messages that differ in little each get their own header, annotations and size", async () => {
  const { send, reader, channel } = await startWithQueues({ q: {} });
  await send("q", ...[6, 6, 5].map((priority) => ({ priority, body: "m" })));
  for (const body of ["a", "b", "cc"]) await publishOne(channel, "q", Buffer.from(body));
  const next = await reader("q");
  const first = await next();
  first.settle("released");
  const got = [first];
  while (got.length < 7) got.push(await next());
  const seen = got.map(
    ({ priority, first_acquirer: isFirst, body }) => `${priority} ${isFirst} ${body.content ?? body}`,
  );
  expect(seen.toSorted()).toEqual(
    [
      "6 true m",
      "6 false m",
      "6 true m",
      "5 true m",
      "undefined true a",
      "undefined true b",
      "undefined true cc",
    ].toSorted(),
  );
});

test("a body that is no data passes through 0-9-1 encoded, and one that only claims to be encoded is data", async () => {
  const { send, reader, channel } = await startWithQueues({ q: {}, relay: {} });
  await send("q", { body: { order: 7 }, footer: { sum: 1 } });
  const { content, properties } = await channel.get("q");
  expect(properties.type).toBe("amqp-1.0");
  for (const body of [content, content.subarray(0, -1)]) await publishOne(channel, "relay", body, { type: "amqp-1.0" });
  const next = await reader("relay");
  expect((await next()).body).toEqual({ order: 7 });
  expect(await next()).toMatchObject({
    body: { content: content.subarray(0, -1) },
    message_annotations: { "x-basic-type": "amqp-1.0" },
  });
});

test("direct replies cross the protocols in both directions", async () => {
  const { send, reader, session, channel } = await startWithQueues({ to10: {}, to091: {} });
  const replies = await consume(channel, "amq.rabbitmq.reply-to", { noAck: true });
  await publishOne(channel, "to10", Buffer.from("ping"), { replyTo: "amq.rabbitmq.reply-to" });
  const to = (await (await reader("to10"))()).reply_to;
  await (await session.sender({})).post(payloadOf({ to, correlation_id: "c", body: data("pong") }));
  expect((await replies.atLeast(1))[0]).toMatchObject({
    content: Buffer.from("pong"),
    properties: { correlationId: "c" },
  });

  const source = { dynamic: true, expiryPolicy: "link-detach", capabilities: ["rabbitmq:volatile-queue"] };
  const own = await session.receiver(source, { ...SETTLED, credit: 1 });
  await send("to091", { reply_to: own.remote.source.address, body: data("ping") });
  await publishOne(channel, (await channel.get("to091")).properties.replyTo, Buffer.from("pong"));
  expect(await own.texts(1)).toEqual(["pong"]);
});

test("a payload that is no message costs its link, with the cause, and is not stored", async () => {
  const { session, channel } = await startWithQueues({ q: {} });
  const causes = [
    [hex("005370 45"), "the message has no body"],
    [hex(`${BODY} 005373 45`), "section properties may not follow data"],
    [hex(`005370 45 005370 45 ${BODY}`), "section header may not follow header"],
    [hex(`${BODY} 005377 40`), "section amqp-value may not follow data"],
    [hex(`005378 c10100 ${BODY} 005378 c10100`), "two footers"],
    [hex(`005378 c10100 005373 45 ${BODY}`), "section properties may not follow footer"],
    [hex(`40 ${BODY}`), "a value that is not a section"],
    [hex(`005370 c0 03 01 5001 ${BODY}`), "section header is malformed: durable has the type ubyte, and not boolean"],
    [hex(`005374 c1 03 02 41 41 ${BODY}`), "application-properties is malformed: a key has the type boolean"],
    [hex("005375 a0 02 6d"), "section data is malformed: the bytes end in the middle of a value"],
    [hex("005377 f0 00000005 ffffffff 40"), "arrays have more than 65536 items of no size"],
    [payloadOf({ subject: "s".repeat(128 * 1024), body: "m" }), "take more than 131072 bytes"],
  ];
  for (const [payload, cause] of causes) {
    const link = await session.sender(queueAt("q"));
    await link.post(payload);
    const { error } = await link.next("detach");
    expect(error).toMatchObject({ condition: "amqp:decode-error", description: expect.stringContaining(cause) });
  }
  expect(await channel.get("q")).toBe(false);
});
