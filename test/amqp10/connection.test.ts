import { expect, test } from "vitest";
import { queueAt, RawPeer, rawSession } from "../support/amqp10.ts";
import { AMQP_HEADER, frame, message, rawFrame, SASL_HEADER } from "../support/amqp10-frames.ts";
import { startBroker } from "../support/broker.ts";
import { declare, readyCount } from "../support/clients.ts";

test("a whole conversation may come in one piece, or a byte at a time", async () => {
  const broker = await startBroker();
  const hello = Buffer.concat([
    SASL_HEADER,
    frame(0, "saslInit", { mechanism: "PLAIN", response: "\0guest\0guest" }),
    AMQP_HEADER,
    frame(0, "open", { containerId: "orders" }),
    frame(0, "close"),
  ]);
  for (const pieces of [[hello], [...hello].map((byte) => Buffer.of(byte))]) {
    const peer = await RawPeer.connect(broker.port);
    for (const piece of pieces) await new Promise((written) => peer.socket.write(piece, written));
    expect(await peer.next("open")).toMatchObject({
      channelMax: 63,
      maxFrameSize: 131_072,
      idleTimeOut: 30_000,
      offered: ["ANONYMOUS-RELAY", "LINK_PAIR_V1_0"],
      properties: { product: "RabbitMQ", version: "4.2.5" },
    });
    expect(await peer.refusal()).toBeUndefined();
  }
  await broker.logged({ msg: "connection opened", connection_name: "orders" });
});

test("PLAIN without an initial response is asked for one", async () => {
  const peer = await RawPeer.connect((await startBroker()).port);
  peer.socket.write(SASL_HEADER);
  peer.send("saslInit", { mechanism: "PLAIN" });
  await peer.next("saslChallenge");
  peer.send("saslResponse", { response: "\0guest\0guest" });
  expect(await peer.next("saslOutcome")).toMatchObject({ code: 0 });
});

test("a wrong password, an unknown mechanism and a skipped login all get nowhere", async () => {
  const broker = await startBroker();
  for (const login of [{ response: "\0guest\0wrong" }, { mechanism: "GSSAPI" }]) {
    const peer = await RawPeer.connect(broker.port);
    expect(await peer.logIn(login)).toBe(1);
    await peer.ended;
  }
  for (const header of [AMQP_HEADER, SASL_HEADER]) {
    const peer = await RawPeer.connect(broker.port);
    peer.socket.write(Buffer.concat([header, frame(0, "open", { containerId: "c" })]));
    await peer.ended;
    expect(peer.frames.items[0].header).toEqual(SASL_HEADER);
    expect(peer.frames.items.map(({ kind }) => kind)).not.toContain("open");
  }
});

test.each([
  [{ hostname: "vhost:missing" }, "amqp:not-allowed", "vhost missing not found"],
  [{ maxFrameSize: 511 }, "amqp:invalid-field", "max-frame-size is 511"],
  [{ idleTimeOut: 100 }, "amqp:invalid-field", "idle-time-out is 100"],
])("an open with %o is answered, and then closed with the reason", async (fields, condition, cause) => {
  const peer = await (await RawPeer.connect((await startBroker()).port)).open(fields);
  expect(peer.remote.properties["amqp:connection-establishment-failed"]).toBe(true);
  expect((await peer.next("close")).error).toMatchObject({ condition, description: expect.stringContaining(cause) });
});

test("a silent client is told why it is closed, and what it held is requeued", async () => {
  const broker = await startBroker({ heartbeat: 100 }, { clockRate: 100 });
  const session = await rawSession(broker, { idleTimeOut: 1000 });
  await (await session.sender("q")).publish(["m"]);
  await (await session.receiver("q", { credit: 1 })).texts(1);
  await session.peer.next("empty");
  expect(await session.peer.refusal()).toBe("amqp:resource-limit-exceeded");
  await broker.untilMetric("rabbitmq_queue_messages_ready", 1);
});

test.each([
  ["a frame that is too large", rawFrame(0, Buffer.alloc(131_072)), "connection:framing-error"],
  ["a body that begins outside its frame", Buffer.from("0000000809000000", "hex"), "connection:framing-error"],
  ["a list that claims 4 GiB", rawFrame(0, Buffer.from("005312d0ffffffff00000009", "hex")), "decode-error"],
  ["a frame on a channel without a session", frame(9, "end"), "illegal-state"],
  ["a second open", frame(0, "open", { containerId: "c" }), "illegal-state"],
  [
    "a channel above the limit",
    frame(64, "begin", { nextOutgoingId: 0, incomingWindow: 1, outgoingWindow: 1 }),
    "connection:framing-error",
  ],
  ["a handle above the limit", frame(0, "attach", { name: "n", handle: 256, role: true }), "connection:framing-error"],
])("%s ends its connection and no other", async (_, bytes, condition) => {
  const broker = await startBroker();
  const bystander = await (await rawSession(broker)).sender("q");
  const { peer } = await rawSession(broker);
  peer.socket.write(bytes);
  expect(await peer.refusal()).toBe(`amqp:${condition}`);
  expect(await bystander.publish(["m"])).toEqual(["accepted"]);
});

test("a session counts as a channel against its user's limit", async () => {
  const broker = await startBroker();
  await broker.api("PUT", "/user-limits/guest/max-channels", { value: 1 });
  const session = await rawSession(broker);
  await session.leave();
  await session.peer.begin();
  void session.peer.begin();
  expect((await session.peer.next("close")).error.description).toContain("user limit of (1)");
});

test("a close is answered only when what was sent before it is safe", async () => {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "q", "quorum");
  const session = await rawSession(broker);
  const sender = await session.sender(queueAt("q"));
  broker.disk.hold();
  const id = await sender.post(message("m"));
  session.peer.send("close");
  await broker.disk.holding();
  await (await rawSession(broker)).roundTrip();
  expect([session.outcomes.size, session.peer.frames.items.at(-1).kind]).toEqual([0, "protocol"]);
  broker.disk.release();
  await session.peer.next("close");
  expect(session.outcomes.get(id).kind).toBe("accepted");
  expect(await readyCount(channel, "q")).toBe(1);
});

test("a node that stops tells its clients", async () => {
  const broker = await startBroker();
  const { peer } = await rawSession(broker);
  const stopped = broker.stop();
  expect(await peer.refusal()).toBe("amqp:connection:forced");
  peer.send("close");
  await stopped;
});

test("a client whose frames are too small even for a refusal is sent none", async () => {
  const peer = await RawPeer.connect((await startBroker()).port);
  await peer.logIn();
  peer.socket.write(AMQP_HEADER);
  peer.send("open", { containerId: "test", maxFrameSize: 100 });
  await peer.ended;
  expect(peer.frames.items.filter(({ kind }) => kind === "open" || kind === "close")).toEqual([]);
});
