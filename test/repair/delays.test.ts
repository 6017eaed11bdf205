import { expect, test } from "vitest";
import { at, browse, declareDelayed, HOUR_MS, send, untilCounts } from "../delays/support.ts";
import { startBroker } from "../support/broker.ts";
import { declare, range } from "../support/clients.ts";
import { flip, publishEach, recordWith, runRepair, SMALL_SEGMENTS } from "./support.ts";

test("a repair keeps the messages that wait, with their times", async () => {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  await declare(channel, "q", "quorum", { "x-delayed-retry-min": HOUR_MS });
  await declare(channel, "damaged");
  await declareDelayed(channel, "later");
  await send(channel, "", "q", [[1], [2, at(Date.now() + HOUR_MS)]]);
  channel.nack(await channel.get("q"));
  await publishEach(channel, "damaged", range(1, 60));
  await send(
    channel,
    "later",
    "k",
    range(1, 300).map((number) => [number, { "x-delay": HOUR_MS + ((number * 7919) % 300) }]),
  );
  const waiting = async (node) => [await browse(node, "q"), await browse(node, "amq.delayed.later", "count=1000")];
  await broker.restart();
  const before = await waiting(broker);
  await broker.stop();
  const { path, bodyAt } = recordWith(broker.dataDir, "7 damaged ");
  flip(path, bodyAt + 500);

  expect((await runRepair(broker.dataDir)).refusal).toBeUndefined();
  const repaired = await startBroker({}, { dataDir: broker.dataDir });
  await untilCounts(repaired, "damaged", { messages: 59 });
  await untilCounts(repaired, "q", { messages_delayed: 2, messages_ready: 0 });
  expect(await waiting(repaired)).toEqual(before);
});
