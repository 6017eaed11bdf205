import { expect, test } from "vitest";
import { MessageGroups } from "../../src/queue/fairness/message-groups.ts";
import { ReadyList } from "../../src/queue/leader/ready/ready-list.ts";
import { Batch } from "../../src/queue/state/batch.ts";

const COUNT = 540_000;
const NAMES = ["a", "b", "a", "c"];

test("groups keep their order and their limit when they are too deep for a span for each message", () => {
  const group = Array.from({ length: COUNT }, (_, offset) => NAMES[offset % NAMES.length]);
  const batch = new Batch({ firstId: 1, shape: { count: COUNT, sizes: 1, ttlsMs: -1, facts: { group } } }, {}, false);
  const list = new ReadyList({ horizon: 1, find: () => batch }, {}, () => {});
  list.addWhole(batch);
  const context = { clock: { nowMs: () => 0 } };
  const groups = new MessageGroups(
    context,
    { owners: { byMember: new Map() }, delays: {} },
    list,
    COUNT / 2 - 1,
    () => {},
  );
  groups.catchUp();
  const lastIds = { a: 0, b: 0, c: 0 };
  let outOfOrder = 0;
  for (let id = groups.nextId(); id !== undefined; id = groups.nextId()) {
    if (id <= lastIds[group[id - 1]]) outOfOrder++;
    lastIds[group[id - 1]] = id;
    groups.goesOut(id, batch);
    list.shift(id, batch);
  }
  expect({ outOfOrder, lastIds }).toEqual({ outOfOrder: 0, lastIds: { a: COUNT - 3, b: COUNT - 2, c: COUNT } });
  expect(groups.largest(1)).toEqual([{ name: "a", ready: 1, out: COUNT / 2 - 1 }]);
  expect(list.count).toBe(1);
});
