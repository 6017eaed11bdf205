import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { Node } from "../../src/daemon/node.ts";
import { nodeNetwork } from "../../src/platform/network/node-network.ts";
import { AMQP_091 } from "../../src/protocols/amqp091/protocol.ts";
import { Listener } from "../../src/transport/listener.ts";
import { startBroker } from "../support/broker.ts";
import { consume, declare, openConnection, publish, range } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";

const ECHO_HEADER = Buffer.from("ECHO\0\0\0\x01");

/** Logs everybody in as guest, and sends back each chunk. */
const ECHO = {
  name: "ECHO",
  header: ECHO_HEADER,
  recognizes: (header) => header.equals(ECHO_HEADER),
  accept(connection) {
    const send = (text) => connection.outbox.send(Buffer.from(text));
    const heartbeats = { frame: Buffer.from("."), sendAfterMs: Number.POSITIVE_INFINITY, maxSilenceMs: 60_000 };
    const user = connection.context.broker.authenticator.logIn({ name: "guest", password: "guest" }, true);
    const channels = { all: [], age() {}, outboxDrained() {}, mute() {}, async drain() {}, release() {} };
    void connection.open({ protocol: "ECHO", user, vhost: "/", heartbeats }, 0, () => channels);
    const chunks = [];
    return {
      framer: { heldBytes: 0, feed: (bytes) => chunks.push(bytes.toString()), advance: () => chunks.length > 0 },
      gate: () => connection.openingHold,
      take: () => send(chunks.shift()),
      chunkEnded() {},
      sendClose(error) {
        send(error.message);
        return false;
      },
    };
  },
};

async function startNode(options) {
  const serve = vi.spyOn(Node.prototype, "serve");
  onTestFinished(() => serve.mockRestore());
  const broker = await startBroker({}, options);
  return { broker, node: serve.mock.contexts.at(-1) };
}

test("the first eight bytes select one of the protocols that share a port", async () => {
  const { node } = await startNode();
  const listener = new Listener(node.context, 10, [AMQP_091, ECHO]);
  await listener.open(nodeNetwork, [{ address: { host: "127.0.0.1", port: 0 } }]);
  onTestFinished(() => listener.close());
  const [{ port }] = listener.addressesOf("amqp");
  const amqp = await openConnection(`amqp://127.0.0.1:${port}`);
  const reply = async (socket) => (await once(socket, "data"))[0].toString();

  const echo = connect(port, "127.0.0.1");
  echo.write(Buffer.concat([ECHO_HEADER, Buffer.from("hello")]));
  expect(await reply(echo)).toBe("hello");
  const stranger = connect(port, "127.0.0.1");
  stranger.write("GET / HTTP/1.1\r\n");
  expect(await reply(stranger)).toBe(AMQP_091.header.toString());
  const [first, second] = listener.connections;
  expect([first.login.protocol, second.login.protocol]).toEqual(["AMQP 0-9-1", "ECHO"]);
  second.closeFor({ user: "ann", protocol: "HTTP" }, "enough");
  expect(await reply(echo)).toBe("CONNECTION_FORCED - enough");
  await amqp.close();
});

test("each consumer and its channel count what becomes of their deliveries, and the age of the oldest", async () => {
  const { broker, node } = await startNode({ clockRate: 20 });
  const channel = await broker.channel();
  for (const queue of ["a", "b"]) await declare(channel, queue);
  const [stuck, busy] = [await consume(channel, "a"), await consume(channel, "b")];
  const [{ deliveries }] = [...node.listener.connections][0].channels;
  const figures = (queue) => [...deliveries.consumers.values()].find((of) => of.queue.record.name === queue);
  await publish(channel, "a", [1]);
  const [held] = await stuck.atLeast(1);
  await eventually(() => expect(figures("a").oldestUnackedMs).toBeGreaterThan(2000));

  await publish(channel, "b", range(1, 4));
  const [acked, requeued, rejected] = await busy.atLeast(4);
  channel.ack(acked);
  channel.nack(requeued, false, true);
  channel.reject(rejected, false);
  await busy.atLeast(5);
  await channel.checkQueue("b");
  const counts = ({ deliveredCount, redeliveredCount, unackedCount, settled }) => [
    [deliveredCount, redeliveredCount, unackedCount],
    [settled.acked, settled.requeued, settled.rejected],
  ];
  expect([figures("a"), figures("b"), deliveries].map((of) => counts(of).join(" "))).toEqual([
    "1,0,1 0,0,0",
    "5,1,2 1,1,1",
    "6,1,3 1,1,1",
  ]);
  expect(figures("a").oldestUnackedMs - figures("b").oldestUnackedMs).toBeGreaterThanOrEqual(2000);
  expect(deliveries.oldestUnackedMs).toBe(figures("a").oldestUnackedMs);

  channel.ack(held);
  await channel.checkQueue("a");
  expect([figures("a").oldestUnackedMs, deliveries.oldestUnackedMs]).toEqual([0, figures("b").oldestUnackedMs]);
});
