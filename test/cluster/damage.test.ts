import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, publish, QUEUE_TYPES, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { temporaryDirectory } from "../support/processes.ts";

const CUT = "cut a damaged flush off the log, which may have been confirmed";
const LOST = "these have no other copy, and may have lost confirmed messages or changes with the damaged flush";
const RECOVERED = "recovered from the damaged flush: this node counts towards majorities again";

/** Stops an idle node, and leaves it what a crash would have, with the last byte of its log damaged. */
async function crashAndDamage(node) {
  const dataDir = temporaryDirectory();
  cpSync(node.dataDir, dataDir, { recursive: true });
  await node.stop();
  const segments = readdirSync(dataDir).filter((name) => name.endsWith(".log"));
  const path = join(dataDir, segments.sort().at(-1));
  const bytes = readFileSync(path);
  bytes[bytes.length - 1] ^= 1;
  writeFileSync(path, bytes);
  node.dataDir = dataDir;
  node.expectedErrors.push(CUT);
}

test("a member with a damaged last flush gets its entries again, and then makes a majority", async () => {
  const [first, second, third] = (await startCluster()).nodes;
  const channel = await first.channel();
  await declare(channel, "jobs", "quorum");
  await second.stop();
  await publish(channel, "jobs", range(1, 20));
  await second.start();
  third.network.pull();
  await crashAndDamage(third);
  third.network.plugIn();
  await third.start();
  await third.logged({ msg: RECOVERED });
  expect(readdirSync(third.dataDir)).toContain("damaged-flush-1");

  await first.stop();
  expect(await drainNumbers(await third.channel(), "jobs")).toEqual(range(1, 20));
});

test.for(QUEUE_TYPES)(
  "a single node starts, names the %s queue that has lost a message, and keeps it",
  async (type) => {
    const node = await startBroker();
    const channel = await node.channel();
    for (const queue of ["jobs", "other"]) await declare(channel, queue, type);
    for (const queue of ["other", "jobs"]) await publish(channel, queue, [1]);
    await publish(channel, "jobs", [987_654]);
    node.expectedErrors.push(LOST);
    await crashAndDamage(node);
    await node.start();

    const queues = [{ vhost: "/", name: "jobs" }];
    expect(await node.logged({ msg: LOST })).toMatchObject({ queues, definitions: false });
    await node.logged({ msg: RECOVERED });
    expect(readFileSync(join(node.dataDir, "damaged-flush-1"), "latin1")).toContain("98765");
    expect(await drainNumbers(await node.channel(), "jobs")).toEqual([1]);
  },
);
