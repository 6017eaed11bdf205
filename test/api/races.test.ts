import { expect, test, vi } from "vitest";
import { startGuarded } from "../access/support.ts";
import { eventually } from "../support/waiting.ts";
import { clientOf } from "./support.ts";

const NEW_PASSWORD = ["PUT", "/users/ann", { password: "new" }];
const TAGS = ["PUT", "/users/ann", { tags: "monitoring" }];
const LIMIT = ["PUT", "/user-limits/ann/max-channels", { value: 7 }];

/** `race` has all its requests proposed, in order, before any is applied. */
async function start() {
  const broker = await startGuarded();
  const api = clientOf(broker);
  await api.put("/users/ann", { password: "old", tags: "management" });
  const race = async (...requests) => {
    const proposals = vi.spyOn(broker.groups().catalogReplica, "propose").mockClear();
    const statuses = [];
    broker.disk.hold();
    for (const request of requests) {
      statuses.push(api.status(...request));
      await eventually(() => expect(proposals).toHaveBeenCalledTimes(statuses.length));
    }
    broker.disk.release();
    return Promise.all(statuses);
  };
  return { broker, api, race };
}

test("limits that change at once all count", async () => {
  const { api, race } = await start();
  const limit = (name) => `/vhost-limits/%2F/${name}`;
  await race(["PUT", limit("max-queues"), { value: 1 }], ["PUT", limit("max-connections"), { value: 2 }]);
  expect(await api.get("/vhost-limits")).toEqual([{ vhost: "/", value: { "max-queues": 1, "max-connections": 2 } }]);
  await race(["PUT", limit("max-queues"), { value: 3 }], ["DELETE", limit("max-connections")]);
  expect(await api.get("/vhost-limits")).toEqual([{ vhost: "/", value: { "max-queues": 3 } }]);
});

test("a user's password, tags and limits that change at once all count, also after a restart", async () => {
  const { broker, api, race } = await start();
  await race(NEW_PASSWORD, TAGS, LIMIT);
  await broker.restart();
  expect(await api.get("/users/ann")).toMatchObject({ tags: ["monitoring"], limits: { "max-channels": 7 } });
  expect(await clientOf(broker, "ann:old").status("GET", "/whoami")).toBe(401);
  expect(await clientOf(broker, "ann:new").status("GET", "/whoami")).toBe(200);
});

test("a change does not bring back a user who was deleted meanwhile", async () => {
  const { api, race } = await start();
  expect(await race(["DELETE", "/users/ann"], TAGS, LIMIT)).toEqual([204, 404, 404]);
  expect(await api.status("GET", "/users/ann")).toBe(404);
});
