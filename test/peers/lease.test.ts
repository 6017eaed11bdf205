import { expect, test } from "vitest";
import { Alarms } from "../../src/flow/alarms.ts";
import { Peers } from "../../src/peers/peers.ts";

const MEMBERS = ["a", "b", "c"];
const ignore = () => {};

/** Node a, and its links to the others. */
function linkedNode(voters = MEMBERS) {
  const ticks = [];
  const peers = new Peers({
    self: "a",
    clock: { nowMs: () => 0, soon: ignore, every: (_periodMs, tick) => ticks.push(tick) },
    logger: { info: ignore, warn: ignore },
    alarms: new Alarms("a"),
  });
  peers.start({ voters, members: voters, catalogVersion: 1 }, { linked: ignore, down: ignore, ticked: ignore });
  const [b, c, d] = voters.slice(1).map((member) => {
    const sent = [];
    const link = { sendUrgent: (packet) => sent.push(packet), close: ignore };
    peers.adopt(link, { member, name: member, boot: 1 }, true);
    return {
      sent,
      says: (packet) => link.listener.urgent({ catalogVersion: 1, down: [], alarms: [], isLeaving: false, ...packet }),
    };
  });
  return { peers, b, c, d, tick: ticks[0] };
}

test("a node answers pings only once its catalog has caught up", () => {
  const { peers, b } = linkedNode();
  const pongs = () => b.sent.filter(({ kind }) => kind === "pong");
  b.says({ kind: "ping", sentAtMs: 7 });
  expect(pongs()).toEqual([]);
  peers.startGrantingLeases();
  expect(pongs()).toMatchObject([{ sentAtMs: 7 }]);
});

test("a node that said goodbye is out only while a majority says that it is down", () => {
  const { peers, b, c } = linkedNode();
  b.says({ kind: "goodbye" });
  c.says({ kind: "status", down: ["b"] });
  expect(peers.isOut("b")).toBe(true);
  c.says({ kind: "status", down: [] });
  expect(peers.isOut("b")).toBe(false);
});

test("half of the voters cannot say that a node is out, since it may not know of the newest", () => {
  const { peers, b, c, d } = linkedNode([...MEMBERS, "d"]);
  b.says({ kind: "goodbye" });
  d.says({ kind: "status", down: ["b"] });
  expect(peers.isOut("b")).toBe(false);
  c.says({ kind: "status", down: ["b"] });
  expect(peers.isOut("b")).toBe(true);
});

test("the wait for a change to be everywhere runs out only after a majority has applied it", async () => {
  const { peers, b, tick } = linkedNode();
  let isAnswered = false;
  void peers.allApplied(2).then(() => {
    isAnswered = true;
  });
  const outwaitLeases = async () => {
    for (let i = 0; i < 20; i++) await new Promise((resolve) => setImmediate(resolve, tick()));
  };
  await outwaitLeases();
  expect(isAnswered).toBe(false);
  b.says({ kind: "status", catalogVersion: 2 });
  await outwaitLeases();
  expect(isAnswered).toBe(true);
});
