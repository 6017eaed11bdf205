import { expect, test } from "vitest";
import { lastingPorts } from "../../src/embedded/thread/ports.ts";
import { spawnBroker } from "../support/broker.ts";
import { declare, drainNumbers, range } from "../support/clients.ts";
import { leaderOf, SECRET, untilLinked } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { FOR_AN_HOUR, figuresOf, keyed, send } from "./support.ts";

test("a publisher that sends again after its leader got SIGKILL under traffic causes no repeat", async () => {
  const names = ["n1", "n2", "n3"];
  const peers = (await lastingPorts(3)).map((port, i) => `${names[i]}=127.0.0.1:${port}`).join(",");
  const spawn = async (name) =>
    Object.assign(await spawnBroker({ node_name: name, peers, cluster_secret: SECRET }), { name });
  const [first, second, third] = await Promise.all(names.map(spawn));
  await untilLinked([first, second, third]);
  const doomed = await first.channel();
  await declare(doomed, "q", "quorum", FOR_AN_HOUR);
  expect(await leaderOf(second, "q")).toBe("n1");

  let [sentCount, confirmedCount] = [0, 0];
  const publishUntilCutOff = async () => {
    for (let isAcked = true; isAcked; ) {
      const numbers = range(sentCount + 1, sentCount + 25);
      sentCount += numbers.length;
      isAcked = (await send(doomed, keyed(numbers)).catch(() => [false])).every(Boolean);
      if (isAcked) confirmedCount += numbers.length;
    }
  };
  const traffic = range(1, 8).map(publishUntilCutOff);
  await eventually(() => expect(confirmedCount).toBeGreaterThan(1000));
  await first.process.kill("SIGKILL");
  await Promise.all(traffic);
  expect(sentCount).toBeGreaterThan(confirmedCount);

  // All of them and not only the unconfirmed, so that there surely are duplicates.
  const all = range(1, sentCount);
  expect(await send(await second.channel(), keyed(all))).not.toContain(false);
  expect((await drainNumbers(await third.channel(), "q")).sort((a, b) => a - b)).toEqual(all);
  const { keys, duplicates } = await figuresOf(third);
  expect(keys).toBe(sentCount);
  expect(duplicates).toBeGreaterThanOrEqual(confirmedCount);
});
