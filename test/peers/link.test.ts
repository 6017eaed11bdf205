import { expect, test } from "vitest";
import { Link } from "../../src/peers/link.ts";
import { ChunkPool } from "../../src/platform/chunk-pool.ts";
import { nodeClock } from "../../src/platform/clock.ts";
import { range } from "../support/clients.ts";
import { Arrivals } from "../support/waiting.ts";
import { socketPair } from "./sockets.ts";

const MiB = 1024 * 1024;

function linkOn(socket) {
  const [packets, drains, closes] = [new Arrivals(), new Arrivals(), new Arrivals()];
  const hear = (head, blobs) => packets.add({ ...head, blobs });
  const link = new Link(
    socket,
    { clock: nodeClock, chunks: new ChunkPool(0) },
    { urgent: hear, bulk: hear, drained: drains.add, closed: closes.add },
  );
  return { link, packets, drains, closes };
}

test("bulk packets of every size arrive whole and in order", async () => {
  const [near, far] = (await socketPair()).map(linkOn);
  // Packets that end just before, at and just after the end of a piece.
  const sizes = [...range(-25, -15).map((offset) => MiB / 4 + offset), 0, 1, MiB];
  for (const [n, size] of sizes.entries()) near.link.send({ n }, [Buffer.alloc(size, n)]);
  const packets = await far.packets.atLeast(sizes.length);
  expect(packets.map(({ n, blobs }) => blobs[0].equals(Buffer.alloc(sizes[n], n)) && n)).toEqual([...sizes.keys()]);
});

test("an urgent packet overtakes a bulk one that is half sent", async () => {
  const [near, far] = (await socketPair()).map(linkOn);
  near.link.send({ name: "first" });
  near.link.send({ name: "large" }, [Buffer.alloc(32 * MiB)]);
  await far.packets.atLeast(1);
  near.link.sendUrgent({ name: "ping" });
  expect((await far.packets.atLeast(3)).map(({ name }) => name)).toEqual(["first", "ping", "large"]);
});

test("a full link says so, and says when it has room again", async () => {
  const [near] = (await socketPair()).map(linkOn);
  near.link.send({}, [Buffer.alloc(MiB / 2)]);
  expect(near.link.hasRoom).toBe(true);
  near.link.send({}, [Buffer.alloc(2 * MiB)]);
  expect(near.link.hasRoom).toBe(false);
  await near.drains.atLeast(1);
  expect(near.link.hasRoom).toBe(true);
});

test("ending a link sends what waits, and then closes both sides", async () => {
  const [near, far] = (await socketPair()).map(linkOn);
  near.link.send({ name: "last words" }, [Buffer.alloc(MiB)]);
  near.link.end();
  expect(await far.closes.atLeast(1)).toEqual([undefined]);
  expect(far.packets.items.map(({ name }) => name)).toEqual(["last words"]);
  expect(await near.closes.atLeast(1)).toEqual([undefined]);
});

test("bytes that are no packet close the link with their fault", async () => {
  const [near, far] = await socketPair();
  const { closes } = linkOn(far);
  near.write([Buffer.from("GET / HTTP/1.1\r\n")], () => {});
  expect((await closes.atLeast(1)).map(String)).toEqual(["RangeError: a piece of no known stream"]);
});

test("a flood of packets gives the event loop back, and all arrive before the link's end", async () => {
  const [near, far] = (await socketPair()).map(linkOn);
  const countAtNextTurn = new Promise((resolve) => {
    far.link.listener.bulk = ({ n }) => {
      far.packets.add(n);
      if (n === 1) setImmediate(() => resolve(far.packets.items.length));
    };
  });
  for (const n of range(1, 2000)) near.link.send({ n });
  near.link.end();
  await far.closes.atLeast(1);
  expect(await countAtNextTurn).toBeLessThanOrEqual(250);
  expect(far.packets.items).toEqual(range(1, 2000));
});

test("what is put back comes before the packets that wait", async () => {
  const [near, far] = (await socketPair()).map(linkOn);
  const early = range(2, 600).map((n) => () => far.packets.add(n));
  far.link.listener.bulk = ({ n }) => {
    far.packets.add(n);
    if (n === 1) far.link.putBack(early);
  };
  for (const n of [1, 601]) near.link.send({ n });
  expect(await far.packets.atLeast(601)).toEqual(range(1, 601));
});
