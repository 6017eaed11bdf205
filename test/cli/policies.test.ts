import { expect, test } from "vitest";
import { clientOf } from "../api/support.ts";
import { startBroker } from "../support/broker.ts";
import { run } from "./processes.ts";

test("a queue shows which of the policies that match it do not apply, and why", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  await api.put("/queues/%2F/jobs", { durable: true, arguments: { "x-queue-type": "quorum" } });
  const put = (path, fields) => api.put(path, { pattern: "^jobs", definition: { expires: 1e6 }, ...fields });
  await put("/policies/%2F/lazy", { priority: 3, definition: { "queue-mode": "lazy" } });
  await put("/policies/%2F/best", { priority: 2 });
  await put("/policies/%2F/tied", { priority: 2 });
  await put("/policies/%2F/low", {});
  await put("/policies/%2F/elsewhere", { pattern: "^other" });
  await put("/policies/%2F/routes", { "apply-to": "exchanges" });
  await put("/operator-policies/%2F/cap", { "apply-to": "classic_queues" });

  const { stdout } = await run(["queue", "policies", "jobs", "--url", broker.managementUrl]);
  expect(
    stdout
      .trimEnd()
      .split("\n")
      .map((line) => line.split(/ {2,}/)),
  ).toEqual([
    ["name", "kind", "applies", "reason"],
    ["best", "policy", "yes", "-"],
    ["lazy", "policy", "no", "it has queue-mode, which a quorum queue does not take"],
    ["tied", "policy", "no", "'best' has the same priority and comes first by name"],
    ["low", "policy", "no", "'best' has a higher priority"],
    ["cap", "operator_policy", "no", "its apply-to is classic_queues"],
  ]);

  for (const name of ["lazy", "best", "low"]) await api.delete(`/policies/%2F/${name}`);
  expect(await api.get("/queues/%2F/jobs")).toMatchObject({ policy: "tied", unapplied_policies: [{ name: "cap" }] });
});
