import { cpSync, readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, drain, numbered, numberOf, publish, QUEUE_TYPES, range } from "../support/clients.ts";
import { temporaryDirectory } from "../support/processes.ts";
import { FIXTURE, fixtureFiles } from "./machine.ts";

test("a migrated node restarts, and compaction removes the segments of format 1 and keeps their messages", async () => {
  const dataDir = temporaryDirectory();
  cpSync(FIXTURE, dataDir, { recursive: true });
  const broker = await startBroker({ node_name: "fixture", "storage.segment_size": "64KiB" }, { dataDir });
  await broker.restart();
  let channel = await broker.channel();
  // It fills more than half of its segment, which would therefore stay.
  expect((await drain(channel, "large")).map(({ content }) => content)).toEqual([numbered(1, 66_000)]);
  await declare(channel, "kept");
  const old = fixtureFiles();
  // Partly live segments move only once there are enough of them.
  for (let round = 0; readdirSync(dataDir).some((name) => name !== "lock" && old.has(name)); round++) {
    expect(round).toBeLessThan(200);
    await publish(channel, "kept", [round]);
    await publish(channel, "passing", [0], { bodyBytes: 66_000 });
    await drain(channel, "passing");
  }

  await broker.restart();
  channel = await broker.channel();
  for (const prefix of ["checkpoint", "tail"].flatMap((place) => QUEUE_TYPES.map((type) => `${place}.${type}`))) {
    expect((await drain(channel, `${prefix}.work`)).map(numberOf), prefix).toEqual(range(3, 12));
  }
  const copied = await drain(channel, "copied");
  expect(copied.map(({ content }) => content)).toEqual(range(1, 15).map((number) => numbered(number, 100)));
  expect(broker.log.items.filter(({ msg }) => msg === "migrated the data directory")).toHaveLength(1);
});
