import { expect, test } from "vitest";
import { mapValue, stringValue } from "../../src/amqp10/types/value.ts";
import { IdRanges } from "../../src/primitives/ids/id-ranges.ts";
import { MODIFICATIONS } from "../../src/queue/modifications/modification-section.ts";
import { decodeQueueCommand, encodeQueueCommand } from "../../src/queue/state/commands.ts";
import { QueueState } from "../../src/queue/state/state.ts";
import { browseAll, TO_DEAD } from "../api/message-support.ts";
import { clientOf } from "../api/support.ts";
import { queueAt } from "../support/amqp10.ts";
import { declare, publish, publishOne, range } from "../support/clients.ts";
import { leaderOf, startCluster } from "../support/cluster.ts";
import { bareBytes, clientOf10, RICH, startWithQueues } from "./message-support.ts";

const int = (value) => ({ type: "int", value });
const adding = (entries, more) => ({ annotations: mapValue("symbol", entries), ...more });
const FAILED = { deliveryFailed: true };

test.each(["1.0", "0-9-1"])(
  "a quorum queue counts failures and merges annotations into a message of %s",
  async (protocol) => {
    const { send, reader, channel } = await startWithQueues({ work: { ...TO_DEAD, "x-delivery-limit": 3 }, dead: {} });
    await (protocol === "1.0" ? send("work", RICH) : publishOne(channel, "work", Buffer.from("m")));
    const next = await reader("work");
    const seen = [];
    for (const outcome of [
      ["modified", adding({ "x-try": int(1), "x-why": stringValue("busy"), "x-cc": int(1), plain: int(1) }, FAILED)],
      ["released"],
      ["modified", adding({ "x-try": int(2) })],
      ["modified", adding({ "x-try": int(3) }, FAILED)],
    ]) {
      const { delivery_count: failed, message_annotations: annotations, settle } = await next();
      seen.push([failed, annotations["x-delivery-count"], annotations["x-try"]]);
      settle(...outcome);
    }
    expect(seen).toEqual([
      [0, undefined, undefined],
      [1, 1, 1],
      [1, 2, 1],
      [1, 3, 2],
    ]);
    const letter = await (await reader("dead"))();
    expect(letter.message_annotations).toMatchObject({
      "x-try": 3,
      "x-why": "busy",
      "x-first-death-reason": "delivery_limit",
    });
    expect([letter.delivery_count, letter.message_annotations["x-cc"], letter.message_annotations.plain]).toEqual([
      0,
      undefined,
      undefined,
    ]);
    // The key, and then 3 as an int.
    expect(letter.payload.includes("x-try\x54\x03")).toBe(true);
    if (protocol === "1.0") expect(letter.bare).toEqual(bareBytes(RICH));
  },
);

test("a classic queue requeues, and keeps nothing of it", async () => {
  const { send, reader, channel } = await startWithQueues({});
  await declare(channel, "q", "classic");
  await send("q", RICH);
  const next = await reader("q");
  (await next()).settle("modified", adding({ "x-try": int(1) }, FAILED));
  const again = await next();
  expect([again.first_acquirer, again.delivery_count, again.message_annotations["x-try"]]).toEqual([
    false,
    0,
    undefined,
  ]);
});

test("annotations beyond a message's or a queue's bound are left out, until there is room again", async () => {
  const { reader, session, broker, channel } = await startWithQueues({ one: {}, many: {} });
  const note = (size) => stringValue("n".repeat(size));
  await publish(channel, "one", [1]);
  const next = await reader("one");
  (await next()).settle("modified", adding({ "x-a": note(10_000) }));
  (await next()).settle("modified", adding({ "x-b": note(10_000) }, FAILED));
  const third = await next();
  expect([third.delivery_count, "x-a" in third.message_annotations, "x-b" in third.message_annotations]).toEqual([
    1,
    true,
    false,
  ]);

  const modifyAll = async (count) => {
    await publish(channel, "many", range(1, count));
    const link = await session.receiver(queueAt("many"), { credit: count });
    const deliveries = await link.deliveries.atLeast(count);
    link.settle(
      deliveries[0].id,
      { kind: "modified", ...adding({ "x-a": note(15_000) }) },
      { last: deliveries.at(-1).id },
    );
    await link.leave();
    await channel.checkQueue("many");
    const query = { header: "x-a", truncate: 0, count: 500 };
    return (await browseAll(clientOf(broker), "many", query)).length;
  };
  // Each takes a third more than its size.
  expect(await modifyAll(450)).toBe(417);
  await channel.purgeQueue("many");
  expect(await modifyAll(2)).toBe(2);
});

test("modifications cross nodes, and outlive the queue's leader", async () => {
  const { nodes } = await startCluster();
  const channel = await nodes[0].channel();
  await declare(channel, "q", "quorum");
  const leaderName = await leaderOf(nodes[0], "q");
  const [leader, other] = [true, false].map((isLeader) => nodes.find(({ name }) => (name === leaderName) === isLeader));
  const { send, reader } = await clientOf10(other);
  await send("q", RICH);
  const next = await reader("q");
  (await next()).settle("modified", adding({ "x-try": int(1) }, FAILED));
  const expected = { bare: bareBytes(RICH), delivery_count: 1, message_annotations: { "x-try": 1 } };
  const second = await next();
  expect(second).toMatchObject(expected);
  await leader.stop();
  second.settle("released");
  expect(await next()).toMatchObject(expected);
});

test("a snapshot has the modifications of the messages that are left, and of no others", () => {
  const withIds = () => {
    const state = new QueueState(undefined, 1);
    state.levelOf(1).ids.addRange(1, 3);
    return state;
  };
  const [state, follower] = [withIds(), withIds()];
  const modified = { failedCount: 2, annotations: "wQEA" };
  const command = encodeQueueCommand({ kind: "modify", ids: new IdRanges([2, 5]), ...modified });
  state.apply(decodeQueueCommand(command), undefined, true);
  follower.restore(state.snapshot(), follower.blank());
  const section = follower.sections.get(MODIFICATIONS);
  const none = { failedCount: 0, annotations: "" };
  expect([1, 2, 3].map((id) => section.get(id))).toEqual([none, modified, none]);
  follower.sections.remove(1, 1000);
  expect([section.isEmpty, section.annotationBytes]).toEqual([true, 0]);
});

test("what a session leaves unsettled counts as failed, unlike what a link does, and a dead letter is not first acquired", async () => {
  const { send, reader, broker } = await startWithQueues({ work: TO_DEAD, dead: {} });
  await send("work", RICH);
  const counts = [];
  for (const leave of [(link) => link.leave(), (link) => link.session.leave(), (link) => link.session.peer.leave()]) {
    const link = await (await clientOf10(broker)).session.receiver(queueAt("work"), { credit: 1 });
    counts.push((await link.deliveries.atLeast(1))[0].header.deliveryCount ?? 0);
    await leave(link);
  }
  const last = await (await reader("work"))();
  expect([...counts, last.delivery_count]).toEqual([0, 0, 1, 2]);
  last.settle("rejected");
  expect((await (await reader("dead"))()).first_acquirer).toBeFalsy();
});
