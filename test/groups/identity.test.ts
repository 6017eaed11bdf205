import { expect, test } from "vitest";
import { IDENTITY_GROUP, Identity } from "../../src/groups/membership/identity.ts";
import { DATA, Machine } from "../log/machine.ts";

test("no two starts share a count, even if damage takes the flushes that counted them", async () => {
  const machine = new Machine();
  const { disk } = machine;
  const boots = [];
  for (const isDamaged of [false, true, true, false]) {
    const { log, replay } = await machine.open();
    const place = replay.checkpoints.groups.get(IDENTITY_GROUP)?.checkpoint;
    const [stored] = place ? await machine.finish(log.read([log.open(place)])) : [];
    boots.push(new Identity({ log, random: machine.random }, stored).boot);
    await machine.settle();
    machine.kill();
    const newest = disk.files(DATA).findLast((path) => path.endsWith(".log"));
    if (isDamaged) disk.flipBit(newest, disk.contents(newest).length - 1);
  }
  expect(boots).toEqual([1, 2, 3, 4]);
  expect(disk.files(DATA).filter((path) => path.endsWith(".pending"))).toHaveLength(2);
});
