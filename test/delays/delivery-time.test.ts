import { describe, expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, numberOf, publishOne, QUEUE_TYPES, range } from "../support/clients.ts";
import { at, browse, HOUR_MS, runJob, send, untilCounts, watch } from "./support.ts";

async function setUp(type, queueArguments, settings) {
  const broker = await startBroker(settings);
  const channel = await broker.channel();
  await declare(channel, "q", type, queueArguments);
  return { broker, channel };
}

const inAnHour = (numbers) => numbers.map((number) => [number, at(Date.now() + HOUR_MS)]);

describe.each(QUEUE_TYPES)("x-opt-delivery-time in a %s queue", (type) => {
  test.each([true, false])("is never early, and holds up nothing (persistent: %s)", async (persistent) => {
    const { channel } = await setUp(type, { "x-message-ttl": 250 });
    const until = await watch(channel, "q");
    const dueAtMs = { 1: Date.now() + 600, 2: Date.now() + 300 };
    await send(channel, "", "q", [[1, at(dueAtMs[1])], [2, at(dueAtMs[2])], [3]], { persistent });
    const seen = await until(3);
    expect(seen.map(numberOf)).toEqual([3, 2, 1]);
    for (const message of seen) {
      expect(message.atMs).toBeGreaterThanOrEqual(dueAtMs[numberOf(message)] ?? 0);
      expect(message.fields.redelivered).toBe(false);
    }
  });

  test("still counts when the message is dead-lettered or moved before its time", async () => {
    const toDead = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead" };
    const { broker, channel } = await setUp(type, { "x-max-length": 0, ...toDead });
    for (const queue of ["dead", "other"]) await declare(channel, queue, type);
    await send(channel, "", "q", inAnHour([1]));
    await untilCounts(broker, "dead", { messages: 1, messages_delayed: 1 });
    await runJob(broker, "dead", "release");
    await runJob(broker, "dead", "move", { to: "other" });
    await untilCounts(broker, "other", { messages: 1, messages_delayed: 1 });
  });

  test("that is past or malformed means no delay", async () => {
    const { channel } = await setUp(type);
    const values = [1, -5, "soon", true, null, [1], { a: 1 }, Buffer.from("x"), 0.5];
    await send(
      channel,
      "",
      "q",
      values.map((value, i) => [i, at(value)]),
    );
    expect(await drainNumbers(channel, "q")).toEqual(range(0, values.length - 1));
  });

  test("is counted, shown, released, deleted and purged, also after a restart", async () => {
    const { broker, channel } = await setUp(type);
    const dueAtMs = Date.now() + HOUR_MS;
    await send(channel, "", "q", [...range(1, 4).map((number) => [number, at(dueAtMs + number)]), [5]]);
    await broker.restart();
    await untilCounts(broker, "q", { messages: 5, messages_ready: 1, messages_delayed: 4, message_bytes: 5 });
    expect(await broker.metric("rabbitmq_queue_messages_delayed")).toBe(4);
    const [first, second] = await browse(broker, "q", "state=delayed");
    expect(second).toMatchObject({ payload: "2", due_at: new Date(dueAtMs + 2).toISOString() });
    expect(await runJob(broker, "q", "release", { ids: [second.id] })).toMatchObject({ state: "done", processed: 1 });
    expect(await runJob(broker, "q", "delete", { ids: [first.id] })).toMatchObject({ state: "done", processed: 1 });
    await broker.restart();
    const again = await broker.channel();
    expect(await drainNumbers(again, "q")).toEqual([2, 5]);
    await expect((await broker.channel()).deleteQueue("q", { ifEmpty: true })).rejects.toThrow("not empty");
    expect(await again.purgeQueue("q")).toEqual({ messageCount: 2 });
    await untilCounts(broker, "q", { messages: 0, messages_delayed: 0 });
  });

  test("counts towards a length limit", async () => {
    const { broker, channel } = await setUp(type, { "x-max-length": 2, "x-overflow": "reject-publish" });
    await send(channel, "", "q", inAnHour([1, 2]));
    expect(await publishOne(channel, "q", Buffer.from("3"))).toBe(false);
    await declare(channel, "short", type, { "x-max-length": 2 });
    await send(channel, "", "short", inAnHour(range(1, 5)));
    await untilCounts(broker, "short", { messages_delayed: 2 });
    expect((await browse(broker, "short")).map(({ payload }) => payload)).toEqual(["4", "5"]);
  });

  test.for([true, false])(
    "keeps its key and the order of its group when it is sorted (persistent: %s)",
    async (persistent) => {
      const table = { "x-group-header": "tenant", "x-group-limit": 1, "x-message-deduplication": true };
      const { broker, channel } = await setUp(type, table, { "storage.segment_size": "64KiB" });
      const [numbers, startMs] = [range(1, 300), Date.now() + HOUR_MS];
      const dueOf = (number) => startMs + ((number * 3) % 7);
      const sendAll = async (shift) => {
        for (let first = 0; first < numbers.length; first += 20) {
          const headersOf = (number) => ({
            ...at(dueOf(number)),
            tenant: number % 10,
            "x-deduplication-header": number,
          });
          const messages = numbers.slice(first, first + 20).map((number) => [number + shift, headersOf(number)]);
          await send(channel, "", "q", messages, { persistent });
        }
      };
      await sendAll(0);
      await sendAll(1000);
      expect((await browse(broker, "q", `cursor=${numbers.length + 1}`)).length).toBeGreaterThan(0);
      if (persistent) await broker.restart();
      const again = await broker.channel();
      await send(
        again,
        "",
        "q",
        numbers.map((number) => [2000, { "x-deduplication-header": number }]),
        { persistent },
      );
      await untilCounts(broker, "q", { messages: numbers.length });
      broker.skipWallTime(2 * HOUR_MS);
      // Any delayed message makes the queue look at the clock.
      await send(again, "", "q", [[3000, at(Date.now() + 3 * HOUR_MS)]]);
      const seen = (await (await watch(again, "q", { noAck: true }))(numbers.length)).map(numberOf);
      const byGroup = (a, b) => (a % 10) - (b % 10);
      expect(seen.sort(byGroup)).toEqual(numbers.sort((a, b) => byGroup(a, b) || dueOf(a) - dueOf(b)));
    },
  );

  test("with many random times is sorted on disk, and loses and repeats nothing", async () => {
    const { broker, channel } = await setUp(type, {}, { "storage.segment_size": "1MiB" });
    const [count, startMs] = [5000, Date.now() + HOUR_MS];
    const dueOf = (number) => startMs + ((number * 7919) % count);
    await send(
      channel,
      "",
      "q",
      range(1, count).map((number) => [number, at(dueOf(number))]),
    );
    const publishedByMs = Date.now();
    await untilCounts(broker, "q", { messages_delayed: count });
    await broker.restart();
    await untilCounts(broker, "q", { messages_delayed: count, messages_ready: 0 });
    const listed = await browse(broker, "q", "count=1000");
    const rewritten = await browse(broker, "q", `cursor=${count + 1}`);
    expect(rewritten.length).toBeGreaterThan(0);
    expect(rewritten.map(({ due_at }) => due_at)).toEqual(rewritten.map(({ due_at }) => due_at).sort());
    for (const { payload, due_at, enqueued_at } of [...listed, ...rewritten]) {
      expect(Date.parse(due_at)).toBe(dueOf(Number(payload)));
      expect(Date.parse(enqueued_at)).toBeLessThanOrEqual(publishedByMs);
    }
    expect(await runJob(broker, "q", "release")).toMatchObject({ state: "done", processed: count });
    expect((await drainNumbers(await broker.channel(), "q")).sort((a, b) => a - b)).toEqual(range(1, count));
  });
});
