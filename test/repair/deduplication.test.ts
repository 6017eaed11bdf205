import { expect, test } from "vitest";
import { FOR_AN_HOUR, keyed, ON, send } from "../deduplication/support.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, range } from "../support/clients.ts";
import { flip, recordWith, runRepair, SMALL_SEGMENTS } from "./support.ts";

test("a repair keeps the keys, but not that of a lost message, and gives none to another message", async () => {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  await declare(channel, "window", "quorum", FOR_AN_HOUR);
  await declare(channel, "queued", "quorum", ON);
  await declare(channel, "damaged", "classic", FOR_AN_HOUR);
  for (const queue of ["window", "queued"]) {
    await send(channel, keyed([1, 2]), { queue });
    await channel.purgeQueue(queue);
  }
  for (const pair of keyed(range(101, 160))) await send(channel, [pair], { queue: "damaged", bodyBytes: 2000 });
  await broker.stop();
  const { path, bodyAt } = recordWith(broker.dataDir, "107     ");
  flip(path, bodyAt + 500);

  expect((await runRepair(broker.dataDir)).refusal).toBeUndefined();
  const repaired = await (await startBroker({}, { dataDir: broker.dataDir })).channel();
  for (const queue of ["window", "queued"]) await send(repaired, keyed([3, 1]), { queue });
  await send(repaired, keyed(range(101, 160), 1000), { queue: "damaged" });
  expect(await drainNumbers(repaired, "window")).toEqual([3]);
  expect(await drainNumbers(repaired, "queued")).toEqual([3, 1]);
  expect(await drainNumbers(repaired, "damaged")).toEqual([...range(101, 106), ...range(108, 160), 1107]);
});
