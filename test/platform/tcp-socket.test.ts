import { randomBytes } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { nodeNetwork } from "../../src/platform/network/node-network.ts";
import { READ_AHEAD_BYTES } from "../../src/platform/network/tcp-socket.ts";
import { Signal } from "../../src/primitives/signal.ts";

const MIB = 2 ** 20;

async function pair() {
  const change = new Signal();
  const accepted = [];
  const server = await nodeNetwork.listen({ host: "127.0.0.1", port: 0 }, 1, (socket) => {
    accepted.push(socket);
    socket.onReadable(() => change.notify());
    change.notify();
  });
  const client = net.connect({ ...server.address, allowHalfOpen: true }).on("error", () => {});
  await change.until(() => accepted.length > 0);
  const [socket] = accepted;
  server.close();
  onTestFinished(() => {
    client.destroy();
    socket.destroy();
  });
  return { client, socket, until: (condition) => change.until(condition) };
}

async function readToEnd({ socket, until }) {
  const parts = [];
  while (!socket.hasEnded) {
    if (socket.isReadable) parts.push(Buffer.from(socket.read()));
    socket.recycle();
    await until(() => socket.isReadable || socket.hasEnded);
  }
  return Buffer.concat(parts);
}

test("what one socket holds, read or unread, stays whole while another is read", async () => {
  const [held, busy] = [await pair(), await pair()];
  const [first, rest, other] = [randomBytes(100), randomBytes(MIB), randomBytes(4 * MIB)];
  held.client.write(first);
  await held.until(() => held.socket.isReadable);
  const lent = held.socket.read();
  held.client.end(rest);
  await held.until(() => held.socket.bufferedBytes >= READ_AHEAD_BYTES);
  busy.client.end(other);

  expect((await readToEnd(busy)).equals(other)).toBe(true);
  expect(lent).toEqual(first);
  expect(held.socket.bufferedBytes).toBeLessThan(READ_AHEAD_BYTES + 64 * 1024);
  expect((await readToEnd(held)).equals(rest)).toBe(true);
});

test("writes that the kernel cannot take at once arrive whole and in order", async () => {
  const { client, socket } = await pair();
  const writes = [[randomBytes(10)], [randomBytes(MIB), randomBytes(20 * MIB), randomBytes(3)], [randomBytes(10)]];
  const sent = [];
  for (const [i, parts] of writes.entries()) socket.write(parts, () => sent.push(i));
  expect(sent).toEqual([0]);
  socket.end();
  expect((await buffer(client)).equals(Buffer.concat(writes.flat()))).toBe(true);
  expect(sent).toEqual([0, 1, 2]);
});

test("a write to a closed socket is answered, and reaches nobody who has its descriptor now", async () => {
  const closed = await pair();
  closed.socket.destroy();
  closed.client.destroy();
  await once(closed.client, "close");
  const next = await pair();
  await new Promise((resolve) => closed.socket.write([Buffer.from("secret")], resolve));
  next.socket.end();
  expect(String(await buffer(next.client))).toBe("");
});
