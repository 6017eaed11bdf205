import { describe, expect, test } from "vitest";
import { at, HOUR_MS, runJob, untilCounts, watch } from "../delays/support.ts";
import { untilFlow } from "../diagnosis/troubles.ts";
import { startBroker } from "../support/broker.ts";
import { declare, numberOf, QUEUE_TYPES, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { GROUPED, getAll, numbersOf, STRICT, send, setPolicy, setUp } from "./support.ts";

const TWO_GROUPS = Object.entries({ a: [1, 2, 3], b: [11, 12] });

describe.each(QUEUE_TYPES)("the message groups of a %s queue", (type) => {
  test("take turns, and an overtaken message is not flagged", async () => {
    const { channel } = await setUp(type, GROUPED);
    await send(channel, [...TWO_GROUPS, [undefined, [21, 22]]]);
    await send(channel, [["a", [4]]], { priority: 9 });
    const messages = await getAll(channel);
    expect(numbersOf(messages)).toEqual([1, 11, 21, 2, 12, 22, 3, 4]);
    expect(messages.filter(({ fields }) => fields.redelivered)).toEqual([]);
    channel.nackAll();
    const again = await getAll(channel);
    expect(numbersOf(again).filter((number) => number < 10)).toEqual([1, 2, 3, 4]);
    expect(again.filter(({ fields }) => fields.redelivered)).toHaveLength(8);
  });

  test("a deep one holds up no other, also after a restart", async () => {
    const { broker, channel } = await setUp(type, STRICT);
    await send(channel, Object.entries({ deep: range(1, 20_000), small: [50_000] }));
    await broker.restart();
    expect(numbersOf(await getAll(await broker.channel()))).toEqual([1, 50_000]);
    const largest = [
      { name: "deep", messages_ready: 19_999, messages_in_progress: 1 },
      { name: "small", messages_ready: 0, messages_in_progress: 1 },
    ];
    await untilCounts(broker, "q", { message_groups: { count: 2, largest } });
  });

  test("keep to a limit that a policy changes, which messages without a usable header do not have", async () => {
    const { broker, channel } = await setUp(type);
    await setPolicy(broker, { "group-header": "tenant", "group-limit": 2 });
    const unusable = [undefined, { a: 1 }, [1], null, ""].map((tenant, i) => [tenant, [21 + i]]);
    await send(channel, [["a", [1, 2, 3, 4]], ...unusable]);
    const messages = await getAll(channel);
    expect(numbersOf(messages)).toEqual([1, 21, 2, 22, 23, 24, 25]);
    await setPolicy(broker, { "group-header": "tenant", "group-limit": 1 });
    channel.ack(messages[0]);
    expect(await getAll(channel)).toEqual([]);
    channel.ack(messages[2]);
    expect(numbersOf(await getAll(channel))).toEqual([3]);
    await broker.api("DELETE", "/policies/%2F/p");
    expect(numbersOf(await getAll(channel))).toEqual([4]);
  });

  test("with a limit of 1 overtake nothing that came before their policy", async () => {
    const { broker, channel } = await setUp(type);
    await send(channel, [["a", [1]]], { priority: 1 });
    await send(channel, [["a", [2, 3, 4]]]);
    await setPolicy(broker, { "group-header": "tenant", "group-limit": 1 });
    await send(channel, [[undefined, [21, 22]]]);
    await send(channel, [["a", [5, 6]]]);
    expect(numbersOf(await getAll(channel))).toEqual([1, 2, 3, 4, 5, 21, 22]);
  });

  test("a message that keeps failing holds up its own and no other", async () => {
    const { channel } = await setUp(type, STRICT);
    await send(channel, TWO_GROUPS);
    const done = [];
    let failures = 0;
    await channel.consume("q", (message) => {
      if (numberOf(message) === 1 && (++failures < 30 || done.length < 2)) return channel.nack(message);
      done.push(numberOf(message));
      channel.ack(message);
    });
    await eventually(() => expect(done).toEqual([11, 12, 1, 2, 3]));
  });

  test("a delayed retry keeps its place through a restart, until it is released or deleted", async () => {
    const { broker, channel } = await setUp(type, { ...STRICT, "x-delayed-retry-min": HOUR_MS });
    await send(channel, [["a", [1, 2]]]);
    channel.nack(await channel.get("q"));
    expect(await getAll(channel)).toEqual([]);
    await broker.restart();
    const again = await broker.channel();
    expect(await getAll(again)).toEqual([]);
    await runJob(broker, "q", "release");
    const messages = await getAll(again);
    expect(numbersOf(messages)).toEqual([1]);
    again.nack(messages[0]);
    await untilCounts(broker, "q", { messages_delayed: 1 });
    await runJob(broker, "q", "delete", { filter: { state: "delayed" } });
    expect(numbersOf(await getAll(again))).toEqual([2]);
  });

  test("a message that comes due waits until the attempts of a later one are over, also after a restart", async () => {
    const { broker, channel } = await setUp(type, STRICT);
    await send(channel, [["a", [1]]], { headers: { tenant: "a", ...at(Date.now() + 300) } });
    await send(channel, [["a", [2]]]);
    const begun = await channel.get("q");
    await untilCounts(broker, "q", { messages_ready: 1, messages_delayed: 0 });
    channel.nack(begun);
    expect(numbersOf(await getAll(channel))).toEqual([numberOf(begun)]);
    await broker.restart();
    const again = await broker.channel();
    await untilCounts(broker, "q", { messages_ready: 2 });
    again.nack(await again.get("q"));
    const last = await again.get("q");
    again.ack(last);
    const rest = await getAll(again);
    expect([numberOf(last), ...numbersOf(rest)]).toEqual([numberOf(begun), 3 - numberOf(begun)]);
  });

  test("with a TTL of 0 lose only the messages of a group that is at its limit", async () => {
    const { broker, channel } = await setUp(type, { ...STRICT, "x-message-ttl": 0 });
    const until = await watch(channel, "q");
    await send(channel, [["busy", [1]]]);
    await send(channel, [["a", [2]]]);
    const seen = await until(2);
    await send(channel, [["busy", [3]]]);
    await untilCounts(broker, "q", { messages_ready: 0 });
    for (const number of range(4, 15)) {
      channel.ack(seen.at(-1));
      await send(channel, Object.entries({ busy: [100], a: [number] }));
      await until(number - 1);
    }
    expect(numbersOf(seen)).toEqual([1, 2, ...range(4, 15)]);
  });

  test("get no message back that a length limit has pushed out, though it cannot leave", async () => {
    const toDead = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead" };
    const { broker, channel } = await setUp(type, { ...STRICT, ...toDead });
    await declare(channel, "dead", type, { "x-max-length": 0, "x-overflow": "reject-publish" });
    await send(channel, [["a", [1, 2]]]);
    await setPolicy(broker, { "max-length": 1 });
    await untilCounts(broker, "q", { messages_ready: 1, messages_dlx: 1 });
    expect(numbersOf(await getAll(channel))).toEqual([2]);
    await broker.api("DELETE", "/policies/%2F/p");
    await broker.restart();
    expect(numbersOf(await getAll(await broker.channel()))).toEqual([2]);
    await untilCounts(broker, "q", { messages_dlx: 1 });
  });

  test("TTLs, length limits and purges reach the messages that a limit holds back", async () => {
    const { broker, channel } = await setUp(type, { ...STRICT, "x-max-length": 3 });
    const until = await watch(channel, "q");
    await send(channel, [["a", [1]]]);
    const seen = await until(1);
    await send(channel, [["a", range(2, 9)]]);
    await untilCounts(broker, "q", { messages_ready: 3 });
    channel.ack(seen[0]);
    await until(2);
    await channel.purgeQueue("q");
    await send(channel, [["a", [10]]], { expiration: 20 });
    await untilCounts(broker, "q", { messages_ready: 0 });
    await send(channel, [["a", [11]]]);
    channel.ack(seen[1]);
    expect(numbersOf(await until(3))).toEqual([1, 7, 11]);
    channel.ack(seen[2]);
    await untilCounts(broker, "q", { message_groups: { count: 0, largest: [] } });
  });
});

test("numbers, long values and bytes name groups", async () => {
  const { channel } = await setUp("classic", STRICT);
  const long = "x".repeat(1000);
  const tenants = [7, "7", `${long}a`, `${long}b`, `${long}a`, Buffer.of(0xff), Buffer.of(0xfe), Buffer.of(0xff)];
  await send(
    channel,
    tenants.map((tenant, i) => [tenant, [i]]),
  );
  expect(numbersOf(await getAll(channel))).toEqual([0, 2, 3, 5, 6]);
});

test("a new leader knows which groups have a delivery out", async () => {
  const { nodes } = await startCluster();
  await declare(await nodes[0].channel(), "q", "quorum", STRICT);
  const [channel, other] = [await nodes[1].channel(), await nodes[2].channel()];
  await send(channel, TWO_GROUPS);
  const [first, second] = await getAll(channel);
  channel.ack(second);
  await nodes[0].stop();
  await eventually(async () => expect(numberOf(await other.get("q"))).toBe(12));
  expect(await getAll(other)).toEqual([]);
  channel.ack(first);
  await eventually(async () => expect(numberOf(await other.get("q"))).toBe(2));
});

test("the diagnosis names a group that is stuck", async () => {
  const { broker, channel } = await setUp("classic", { ...STRICT, "x-delayed-retry-min": HOUR_MS }, { clockRate: 20 });
  await send(channel, TWO_GROUPS);
  await channel.consume("q", (message) => (numberOf(message) === 1 ? channel.nack(message) : channel.ack(message)));
  const sentence = expect.stringMatching(
    /^group "a" of queue q has finished no message for .*, and has 2 messages waiting$/,
  );
  await untilFlow(broker, ({ findings }) =>
    expect(findings).toContainEqual(expect.objectContaining({ cause: "group_stuck", sentence })),
  );
});

test("wrong arguments get 406 with their names", async () => {
  const broker = await startBroker();
  for (const [given, text] of [
    [{ "x-delivery-rate": -1 }, /'x-delivery-rate'/],
    [{ "x-delivery-rate": 1.5 }, /'x-delivery-rate'/],
    [{ "x-group-header": "" }, /'x-group-header'/],
    [{ "x-group-header": 5 }, /'x-group-header'/],
    [{ ...GROUPED, "x-group-limit": 0 }, /'x-group-limit'/],
    [{ "x-group-limit": 1 }, /'x-group-limit'.*'x-group-header'/],
    [{ ...GROUPED, "x-max-priority": 5 }, /'x-max-priority'.*'x-group-header'/],
  ]) {
    const refusal = await declare(await broker.channel(), "q", "classic", given).catch((error) => error);
    expect(refusal).toMatchObject({ code: 406, message: expect.stringMatching(text) });
  }
  for (const definition of [{ "delivery-rate": -1 }, { "group-header": "" }, { "group-limit": 0 }]) {
    expect((await broker.api("PUT", "/policies/%2F/p", { pattern: "", definition })).status).toBe(400);
  }
});
