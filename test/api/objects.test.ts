import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { openConnection } from "../support/clients.ts";
import { clientOf, EVERYTHING } from "./support.ts";

test("each kind of object is put, read back and deleted, with RabbitMQ's statuses", async () => {
  const api = clientOf(await startBroker());
  const policy = { pattern: "^q", definition: { "max-length": 5 }, priority: 2, "apply-to": "queues" };
  const topic = { exchange: "amq.topic", write: "^a", read: "^b" };
  const objects = [
    ["/vhosts/v", undefined, { name: "v", default_queue_type: "classic" }],
    ["/users/u", { password: "p", tags: "monitoring, policymaker" }, { tags: ["monitoring", "policymaker"] }],
    ["/permissions/v/u", EVERYTHING],
    ["/topic-permissions/v/u", topic, [topic]],
    ["/exchanges/v/x", { type: "fanout", durable: true }],
    ["/queues/v/q", { durable: true, auto_delete: false, arguments: { "x-max-length": 2, own: [{ a: 1.5 }] } }],
    ["/policies/v/p", policy],
    ["/operator-policies/v/p", policy],
    ["/parameters/operator_policy/v/other", { value: policy }],
    ["/vhost-limits/v/max-queues", { value: 4 }],
    ["/user-limits/u/max-channels", { value: 4 }],
    ["/global-parameters/g", { value: { a: [1] } }],
  ];
  for (const [path, body, shown = body] of objects) {
    expect([await api.status("PUT", path, body), await api.status("PUT", path, body)], path).toEqual([201, 204]);
    expect(await api.get(path), path).toMatchObject(shown);
  }
  expect(await api.get("/permissions/v/guest")).toMatchObject(EVERYTHING);
  expect(await api.get("/vhost-limits")).toEqual([{ vhost: "v", value: { "max-queues": 4 } }]);
  for (const [path] of objects.reverse()) {
    const statuses = [
      await api.status("DELETE", path),
      await api.status("GET", path),
      await api.status("DELETE", path),
    ];
    expect(statuses, path).toEqual([204, 404, 404]);
  }
});

test("a binding is found again at its Location", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  await api.put("/queues/%2F/q", {});
  const url = `${broker.managementUrl}/api/bindings/%2F/e/amq.topic/q/q`;
  const bodies = [
    {},
    { routing_key: "a.*" },
    { routing_key: "~".repeat(255), arguments: { a: 1 } },
    { arguments: { a: 2 } },
  ];
  const paths = [];
  for (const body of bodies) {
    const request = { method: "POST", headers: { authorization: `Basic ${btoa("guest:guest")}` } };
    const { headers } = await fetch(url, { ...request, body: JSON.stringify(body) });
    paths.push(new URL(headers.get("location"), url).pathname.replace("/api", ""));
  }
  expect(paths.slice(0, 2).map((path) => path.split("/").at(-1))).toEqual(["~", "a.%252A"]);
  for (const [i, path] of paths.entries()) {
    expect(await api.get(path)).toMatchObject(bodies[i]);
    await api.delete(path);
  }
  expect(await api.get("/queues/%2F/q/bindings")).toMatchObject([{ source: "", routing_key: "q" }]);
});

test("a bad object is refused with its cause", async () => {
  const api = clientOf(await startBroker());
  await api.put("/queues/%2F/q", { durable: true });
  const deep = Array.from({ length: 200 }).reduce((inner) => [inner], 1);
  for (const [path, body, reason] of [
    ["/queues/%2F/q", { durable: false }, "inequivalent arg 'durable'"],
    ["/queues/%2F/r", { durable: "perhaps" }, "durable: must be true or false"],
    ["/queues/%2F/r", { arguments: { deep } }, "nested more than"],
    ["/queues/%2F/r", { arguments: { ["k".repeat(256)]: 1 } }, "at most 255 bytes"],
    [`/queues/%2F/${"q".repeat(256)}`, {}, "longer than 255 bytes"],
    ["/exchanges/%2F/x", { type: "delayed" }, "unknown exchange type"],
    ["/policies/%2F/p", { pattern: "", definition: { "ha-mode": "all" } }, "mirrored queues"],
    ["/users/u", { password_hash: "secret" }, "not base64 of a salt and a hash"],
    ["/vhosts/v", { default_queue_type: "stream" }, "default_queue_type: "],
    ["/vhost-limits/%2F/max-hats", { value: 1 }, "not 'max-hats'"],
    ["/parameters/federation-upstream/%2F/s", { value: {} }, "'federation-upstream', which Weir does not have"],
    ["/node-limits", { "vm_memory_high_watermark.relative": 60 }, "from 0 to 1"],
  ]) {
    expect(await api.attempt("PUT", path, body)).toMatchObject({
      status: 400,
      body: { reason: expect.stringContaining(reason) },
    });
  }
  expect(await api.get("/vhosts?columns=name")).toEqual([{ name: "/" }]);
});

test("tags and permissions decide who may do what", async () => {
  const broker = await startBroker();
  const admin = clientOf(broker);
  const tags = ["none", "management", "policymaker", "monitoring", "administrator"];
  for (const vhost of ["own", "other"]) {
    await admin.put(`/vhosts/${vhost}`);
    await admin.put(`/queues/${vhost}/secret`);
  }
  for (const name of tags) {
    await admin.put(`/users/${name}`, { password: "p", tags: name });
    await admin.put(`/permissions/own/${name}`, { configure: "^mine", write: "^$", read: "^mine" });
  }
  const policy = { pattern: "^$", definition: { expires: 1 } };
  const [anyTag, nobody] = [tags.slice(1), []];
  for (const [allowed, ...request] of [
    [anyTag, "GET", "/queues/own/secret"],
    [anyTag, "PUT", "/queues/own/mine"],
    [anyTag, "POST", "/queues/own/mine/get", { ackmode: "ack_requeue_true" }],
    [nobody, "POST", "/queues/own/secret/get", { ackmode: "ack_requeue_true" }],
    [nobody, "DELETE", "/queues/own/secret/contents"],
    [nobody, "DELETE", "/queues/own/secret"],
    [nobody, "POST", "/exchanges/own/amq.default/publish", { routing_key: "mine", payload: "" }],
    [nobody, "POST", "/bindings/own/e/amq.topic/q/mine"],
    [nobody, "PUT", "/queues/other/mine"],
    [["monitoring", "administrator"], "GET", "/queues/other"],
    [["monitoring", "administrator"], "GET", "/nodes"],
    [["monitoring", "administrator"], "GET", "/connections/username/guest"],
    [["policymaker", "administrator"], "PUT", "/policies/own/p", policy],
    [["administrator"], "PUT", "/policies/other/p", policy],
    [["administrator"], "PUT", "/operator-policies/own/p", policy],
    [["administrator"], "PUT", "/parameters/operator_policy/own/p", { value: policy }],
    [["administrator"], "PUT", "/vhost-limits/own/max-queues", { value: 9 }],
    [["administrator"], "PUT", "/vhosts/own"],
    [["administrator"], "GET", "/users"],
    [["administrator"], "GET", "/definitions"],
    [["administrator"], "DELETE", "/connections/username/guest"],
    [["administrator"], "DELETE", "/queues/own/mine?force=true"],
  ]) {
    for (const name of tags) {
      const status = await clientOf(broker, `${name}:p`).status(...request);
      expect(status < 300 ? "ok" : status, `${name}: ${request}`).toBe(allowed.includes(name) ? "ok" : 401);
    }
  }

  await broker.connect();
  await openConnection(`amqp://management:p@127.0.0.1:${broker.port}/own`);
  const modest = clientOf(broker, "management:p");
  const [foreign] = await admin.get("/connections/username/guest");
  expect(await modest.get("/connections?columns=user")).toEqual([{ user: "management" }]);
  expect(await modest.status("DELETE", `/connections/${encodeURIComponent(foreign.name)}`)).toBe(404);
  expect(await modest.get("/queues?columns=vhost")).toEqual([{ vhost: "own" }]);
  expect((await modest.get("/overview")).object_totals).toMatchObject({ queues: 1, connections: 1 });
});
