import { expect, test } from "vitest";
import { run } from "../cli/processes.ts";
import { startBroker } from "../support/broker.ts";
import { clientOf } from "./support.ts";

test("a protected vhost outlasts a delete, a PUT, an import, a restart and an export", async () => {
  const [broker, other] = [await startBroker(), await startBroker()];
  const api = clientOf(broker);
  await api.post("/definitions", { vhosts: [{ name: "prod", metadata: { protected_from_deletion: true } }] });
  await api.put("/vhosts/prod", { description: "Orders" });
  await api.post("/definitions", { vhosts: [{ name: "prod" }] });
  await broker.restart();
  await clientOf(other).post("/definitions", await api.get("/definitions"));
  for (const client of [api, clientOf(other)]) {
    expect(await client.attempt("DELETE", "/vhosts/prod")).toMatchObject({
      status: 412,
      body: { error: "precondition_failed", reason: expect.stringContaining("protected from deletion") },
    });
    const protection = { protected_from_deletion: true };
    expect(await client.get("/vhosts/prod")).toMatchObject({ ...protection, metadata: protection });
  }
});

test("the commands protect a vhost, and lift that", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const weir = async (...words) => (await run(["vhost", ...words, "--url", broker.managementUrl])).status;
  await api.put("/vhosts/prod");
  expect([await weir("protect", "prod"), await api.status("DELETE", "/vhosts/prod")]).toEqual([0, 412]);
  expect([await weir("unprotect", "prod"), await api.status("DELETE", "/vhosts/prod")]).toEqual([0, 204]);
  expect(await api.status("POST", "/vhosts/prod/deletion/protection")).toBe(404);
});

test("a user with the tag 'protected' is neither changed nor deleted until that is lifted", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  await api.put("/users/ann", { password: "ann", tags: "monitoring,protected" });
  expect(await api.status("PUT", "/users/ann", { password: "other" })).toBe(400);
  expect(await api.status("DELETE", "/users/ann")).toBe(400);
  expect(await api.status("POST", "/users/bulk-delete", { users: ["ann"] })).toBe(400);
  await run(["user", "unprotect", "ann", "--url", broker.managementUrl]);
  expect(await clientOf(broker, "ann:ann").get("/whoami")).toMatchObject({ tags: ["monitoring"] });
  await api.delete("/users/ann");
});
