import { expect, test } from "vitest";
import { useFeatures } from "../support/features.ts";
import { catalogWith, declareQueue } from "./fixtures.ts";

useFeatures([{ level: 2, name: "a length limit", queueArguments: ["x-max-length"] }]);

const putNode = (name, featureLevel) => ({ kind: "put-node", node: { member: name, name, featureLevel } });

test("the cluster's level is the lowest of its nodes, and never falls", () => {
  const catalog = catalogWith(putNode("n1", 3), putNode("n2", 3));
  expect(catalog.apply(putNode("n3", 2)).refusal.message).toContain("n3 has feature level 2, and the cluster 3");
  expect(catalog.apply(putNode("n1", 2)).refusal.message).toContain("upgrade n1");
  catalog.apply(putNode("n1", 4));
  expect(catalog.featureLevel).toBe(3);
  catalog.apply({ kind: "forget-node", member: "n2", deletesQueues: false });
  expect(catalog.featureLevel).toBe(4);
});

test("an argument that an old node let through is neither judged nor obeyed until the last node knows it", () => {
  const catalog = catalogWith(
    putNode("n1", undefined),
    declareQueue("odd", { "x-max-length": "many" }),
    declareQueue("short", { "x-max-length": 1 }),
    declareQueue("short", { "x-max-length": 2 }),
  );
  const limit = () => catalog.argumentsOf(catalog.vhost("/").queues.get("short")).get("x-max-length")?.value;
  expect(limit()).toBeUndefined();

  expect(catalog.apply(putNode("n1", 2)).havePoliciesChanged).toBe(true);
  expect(limit()).toBe(1);
  expect(catalog.apply(declareQueue("new", { "x-max-length": "many" })).refusal.message).toContain("invalid arg");
});
