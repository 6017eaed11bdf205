import { expect, test } from "vitest";
import { firstVotersOf } from "../../src/catalog/plans/nodes.ts";
import { catalogWith, declareQueue } from "./fixtures.ts";

const FOUNDERS = ["a", "b", "c"];

function cluster() {
  const catalog = catalogWith(
    ...FOUNDERS.map((member) => ({ kind: "put-node", node: { member, name: member } })),
    declareQueue("q", { "x-queue-type": "quorum" }, { members: FOUNDERS }),
  );
  const [queue] = catalog.queues();
  return { catalog, queue };
}

const replace = (member) => ({
  kind: "forget-node",
  member,
  successor: { member: "c2", name: "c" },
  deletesQueues: true,
});

test("a founder that has never started a queue still founds it after a move, and a newcomer starts blank", () => {
  const { catalog, queue } = cluster();
  catalog.apply(replace("c"));
  expect(firstVotersOf(queue, "a")).toEqual(FOUNDERS);
  expect(firstVotersOf(queue, "c2")).toEqual([]);
});

test("a founder that has been out of a queue comes back blank", () => {
  const { catalog, queue } = cluster();
  catalog.apply({ kind: "move-queue", id: queue.id, change: "shrink", member: "a" });
  catalog.apply({ kind: "queue-moved", id: queue.id, moves: 1 });
  catalog.apply({ kind: "move-queue", id: queue.id, change: "grow", member: "a" });
  expect(firstVotersOf(queue, "a")).toEqual([]);
});

test("replacing a node by itself changes nothing", () => {
  const { catalog, queue } = cluster();
  catalog.apply(replace("c"));
  catalog.apply(replace("c2"));
  expect([...catalog.forgotten]).toEqual(["c"]);
  expect([...catalog.queues()]).toEqual([queue]);
});
