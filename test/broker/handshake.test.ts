import { expect, test } from "vitest";
import { asBoolean, asTable, asText, textField } from "../../src/amqp/field-table.ts";
import { encodeBareTable } from "../../src/amqp/field-table-codec.ts";
import { PROTOCOL_HEADER } from "../../src/amqp/frames.ts";
import { startBroker } from "../support/broker.ts";

function amqplain(fields) {
  const table = new Map(Object.entries(fields).map(([name, text]) => [name, textField(text)]));
  return { mechanism: "AMQPLAIN", response: encodeBareTable(table) };
}

test("it announces RabbitMQ's dialect, its own name and its limits", async () => {
  const broker = await startBroker({ heartbeat: 7, channel_max: 9, frame_max: 10_000 });
  const { serverProperties, mechanisms } = await (await broker.dial()).greet();
  expect(String(mechanisms)).toBe("PLAIN AMQPLAIN ANONYMOUS");
  expect(asText(serverProperties.get("product"))).toBe("RabbitMQ");
  expect(asText(serverProperties.get("platform"))).toMatch(/^Weir/);
  const client = await broker.dial();
  await client.logIn();
  expect(await client.next("connection.tune")).toMatchObject({ heartbeat: 7, channelMax: 9, frameMax: 10_000 });
});

test.each(["consumer_priorities", "direct_reply_to", "per_consumer_qos"])("it announces %s", async (capability) => {
  const { serverProperties } = await (await (await startBroker()).dial()).greet();
  expect(asBoolean(asTable(serverProperties.get("capabilities")).get(capability))).toBe(true);
});

test.each([
  ["PLAIN", { response: "\0shop\0secret" }],
  ["AMQPLAIN", amqplain({ LOGIN: "shop", PASSWORD: "secret" })],
])("%s logs in, and a close is answered", async (_, login) => {
  const broker = await startBroker({ default_user: "shop", default_pass: "secret", default_vhost: "v" });
  const client = await broker.raw({ ...login, virtualHost: "v" });
  await client.call("connection.close");
  await client.ended;
  expect(await broker.logged({ msg: "connection opened" })).toMatchObject({ user: "shop", vhost: "v" });
  await broker.logged({ msg: "connection closed", connection: client.name });
});

test.each([
  ["a wrong password", { response: "\0guest\0hunter2" }, 403],
  ["an unknown user", { response: "\0nobody\0hunter2" }, 403],
  ["a malformed PLAIN response", { response: "hunter2" }, 403],
  ["a wrong AMQPLAIN password", amqplain({ LOGIN: "guest", PASSWORD: "hunter2" }), 403],
  ["AMQPLAIN without a password", amqplain({ LOGIN: "guest" }), 403],
  ["a malformed AMQPLAIN response", { mechanism: "AMQPLAIN", response: "hunter2" }, 403],
  ["an unknown mechanism", { mechanism: "EXTERNAL" }, 503],
  ["an unknown vhost", { virtualHost: "elsewhere" }, 530],
  ["a frame_max above the broker's", { frameMax: 1_000_000 }, 530],
  ["a frame_max below the least", { frameMax: 100 }, 530],
  ["a channel_max above the broker's", { channelMax: 5000 }, 530],
])("%s is refused", async (_, options, replyCode) => {
  const broker = await startBroker();
  const client = await broker.dial();
  const refused = expect(client.open(options)).rejects.toThrow("the socket has closed");
  expect(await client.closedByBroker()).toMatchObject({ replyCode });
  await refused;
  await broker.logged({ level: "warn", connection: client.name });
  expect(JSON.stringify(broker.log.items)).not.toContain("hunter2");
});

test("a client that cannot take a refusal is just hung up on", async () => {
  const client = await (await startBroker()).dial();
  await client.logIn({ response: "\0guest\0wrong", capabilities: [] });
  await client.ended;
  expect(client.inbox.items).toEqual([]);
});

test.each(["AMQP\x01\x01\x00\x0a", "GET / HTTP/1.1\r\n\r\n"])(
  "%j is answered with our own header",
  async (greeting) => {
    const client = await (await startBroker()).dial();
    const chunks = [];
    client.socket.on("data", (chunk) => chunks.push(chunk)).write(greeting);
    await client.ended;
    expect(Buffer.concat(chunks)).toEqual(PROTOCOL_HEADER);
  },
);

test("the 0-9 header of older Python clients is taken for 0-9-1", async () => {
  const client = await (await startBroker()).dial();
  client.greet = () => {
    client.write(Buffer.from("AMQP\x01\x01\x00\x09", "latin1"));
    return client.next("connection.start");
  };
  await client.open();
  expect(await client.call("queue.declare", { queue: "q" })).toMatchObject({ queue: "q" });
});

test("a handshake that stalls is dropped", async () => {
  const broker = await startBroker({ handshake_timeout: 100 });
  const client = await broker.dial();
  await client.ended;
  expect(await broker.logged({ connection: client.name })).toMatchObject({ reason: "the handshake took too long" });
});

test("beyond connection_max a client is turned away, until another leaves", async () => {
  const broker = await startBroker({ connection_max: 1 });
  const first = await broker.raw();
  await expect(broker.raw()).rejects.toThrow("the socket has closed");
  await first.call("connection.close");
  await broker.untilMetric("rabbitmq_alarms_file_descriptor_limit", 0);
  await broker.raw();
  expect(await broker.metric("rabbitmq_connections_opened_total")).toBe(2);
});
