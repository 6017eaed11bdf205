import { expect, onTestFinished, test, vi } from "vitest";
import { isWellShaped } from "../../src/groups/remote/protocol-shapes.ts";
import { Link } from "../../src/peers/link.ts";
import { consume, declare, drainNumbers, publish, range } from "../support/clients.ts";
import { startCluster, untilLinked } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { misshapings } from "./support.ts";

const FAULT = "peer sent what is no packet";
/** Whoever asked looks at these. An append's entries travel as blobs. */
const UNCHECKED = /^\.(said\.value|input|output|message\.entries)/;

function spyOnLinks() {
  const spy = vi.spyOn(Link.prototype, "send");
  onTestFinished(() => spy.mockRestore());
  return spy;
}

test("real packets pass, and none does with a part of the wrong type", async () => {
  const spy = spyOnLinks();
  const [n1, n2] = (await startCluster(2)).nodes;
  await declare(await n1.channel(), "q", "quorum");
  const channel = await n2.channel();
  await publish(channel, "q", range(1, 20));
  channel.ack(await channel.get("q"));
  const deliveries = await consume(channel, "q");
  await deliveries.atLeast(19);
  await channel.cancel(deliveries.consumerTag);
  await channel.deleteQueue("q");

  const kindOf = ({ kind, said, message }) => `${kind} ${(said ?? message)?.kind}`;
  const samples = new Map(spy.mock.calls.map(([head, blobs = []]) => [kindOf(head), [JSON.stringify(head), blobs]]));
  expect(samples.size).toBeGreaterThan(20);
  for (const [kind, [json, blobs]] of samples) {
    expect(isWellShaped(JSON.parse(json), blobs), kind).toBe(true);
    const passing = [...misshapings(JSON.parse(json))].filter(([, head]) => isWellShaped(head, blobs));
    expect(passing.filter(([path]) => !UNCHECKED.test(path))).toEqual([]);
  }
});

test("a peer that sends a packet of the wrong shape loses its link, and nothing else is lost", async () => {
  const spy = spyOnLinks();
  const { nodes } = await startCluster(2);
  const channel = await nodes[0].channel();
  await declare(channel, "q", "quorum");
  const junk = Buffer.of(0xff);
  const append = { kind: "append", from: "", to: "", term: 0, previousIndex: 0, previousTerm: 0, commitIndex: 0 };
  const wrongs = [
    (link) => link.send(null),
    (link) => link.sendUrgent({ kind: "ping", alarms: 7 }),
    (link) => link.send({ kind: "propose", group: 0 }, [junk]),
    (link) => link.send({ kind: "raft", group: 1, message: append }, [junk, junk]),
  ];
  for (const node of nodes) node.expectedErrors.push(FAULT);
  const faults = () => nodes.flatMap(({ log }) => log.items.filter(({ msg }) => msg === FAULT));
  for (const [i, send] of wrongs.entries()) {
    await publish(channel, "q", [i]);
    send(spy.mock.contexts.at(-1));
    await eventually(() => expect(faults()).toHaveLength(i + 1));
    await untilLinked(nodes);
  }
  expect(await drainNumbers(channel, "q")).toEqual([0, 1, 2, 3]);
});
