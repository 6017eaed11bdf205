import { expect, test } from "vitest";
import { requireFeaturesOf } from "../../src/catalog/features/levels.ts";
import { catalogWith, replyTo } from "./fixtures.ts";

const put = (name, value = {}, vhost = "/") => ({ kind: "put-shovel", vhost, name, value });
const start = (fields) => ({ kind: "start-shovel", vhost: "/", name: "s", ...fields });
const recordIn = (catalog) => catalog.vhost("/").shovels.get("s");

test("of two takeovers of one run only the first counts, and a finished run does not delete the next", () => {
  const catalog = catalogWith(put("s"));
  const { run } = recordIn(catalog);
  catalog.apply(start({ member: "n1", run }));
  catalog.apply(start({ member: "n2", run }));
  catalog.apply({ kind: "delete-shovel", vhost: "/", name: "s", run });
  expect(recordIn(catalog).member).toBe("n1");
});

test("each change begins a new run on the same node, and the same value does not", () => {
  const catalog = catalogWith(put("s"), start({ member: "n1" }));
  const commands = [{ kind: "batch", commands: [put("s", { a: 1 })] }, put("s", { a: 2 }), start(), put("s", { a: 2 })];
  const runs = commands.map((command) => catalog.apply(command) && recordIn(catalog).run);
  expect(new Set(runs).size).toBe(3);
  expect(recordIn(catalog)).toMatchObject({ member: "n1", run: runs[2] });
});

test("a cluster has 1000 shovels at most, and those of a deleted vhost no longer count", () => {
  const many = Array.from({ length: 1000 }, (_, i) => put(`s${i}`, {}, "v"));
  const catalog = catalogWith({ kind: "add-vhost", name: "v" }, ...many);
  expect(replyTo(catalog, put("s"))).toContain("shovel limit (1000) is reached");
  catalog.apply({ kind: "delete-vhost", name: "v" });
  expect(replyTo(catalog, put("s"))).toBe("ok");
  expect(catalog.shovelCount).toBe(1);
});

test("a shovel is refused while a node is of the first feature level", () => {
  const { nodes } = catalogWith({ kind: "put-node", node: { member: "m", name: "n1" } });
  expect(() => requireFeaturesOf(nodes, put("s"))).toThrow("a shovel needs feature level 2: first upgrade n1");
});
