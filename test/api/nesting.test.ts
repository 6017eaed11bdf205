import { expect, test } from "vitest";
import { startGuarded } from "../access/support.ts";
import { startBroker } from "../support/broker.ts";
import { clientOf } from "./support.ts";

const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);

test("JSON that is nested too deep is refused wherever it stands", async () => {
  const broker = await startBroker();
  const headers = { authorization: `Basic ${btoa("guest:guest")}` };
  for (const [method, path, body] of [
    ["PUT", "/global-parameters/g", `{"value": ${nested(101)}}`],
    ["PUT", "/global-parameters/g", `{"value": ${nested(3000)}}`],
    ["PUT", "/policies/%2F/p", `{"pattern": "", "definition": {"expires": ${nested(50_000)}}}`],
    ["PUT", "/vhosts/v", `{"metadata": {"default_queue_type": ${nested(50_000)}}}`],
    ["PUT", "/users/u", `{"hashing_algorithm": ${nested(50_000)}}`],
    ["PUT", "/queues/%2F/q", `{"arguments": {"a": ${nested(50_000)}}}`],
    ["POST", "/definitions", `{"global_parameters": [{"name": "g", "value": ${nested(101)}}]}`],
  ]) {
    const response = await fetch(`${broker.managementUrl}/api${path}`, { method, headers, body });
    expect([response.status, await response.text()], path).toEqual([400, expect.stringContaining("nested more than")]);
  }
});

test("the deepest that is taken can be exported and imported", async () => {
  const api = clientOf(await startBroker());
  await api.put("/global-parameters/g", { value: JSON.parse(nested(100)) });
  await api.put("/queues/%2F/q", { arguments: { a: JSON.parse(nested(99)) } });
  await api.post("/definitions", await api.get("/definitions"));
});

test("a command that cannot be encoded does not hold up the next", async () => {
  const broker = await startGuarded();
  const unfit = { kind: "add-vhost", name: 1n };
  await expect(broker.groups().catalogReplica.propose(unfit)).rejects.toThrow("BigInt");
  expect(await clientOf(broker).status("PUT", "/vhosts/next")).toBe(201);
}, 5000);
