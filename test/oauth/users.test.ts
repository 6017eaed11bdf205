// A token's user wherever the broker deals with users: beside one of the same name, in sessions, jobs and commands.
import { expect, test } from "vitest";
import { publishing } from "../access/support.ts";
import { EVERYTHING } from "../api/support.ts";
import { expectFailure, run } from "../cli/processes.ts";
import { consume, declare, openChannel, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { inSeconds } from "./issuer.ts";
import { callWith, connectWith, movableWallClock, startIssuer, startWithIssuer, statusWith } from "./support.ts";

test("an internal user of the same name lends a token its limits and nothing else, and may be deleted", async () => {
  const { issuer, broker } = await startWithIssuer();
  await broker.api("PUT", "/users/ada", { password: "ada", tags: "administrator" });
  await broker.api("PUT", "/permissions/%2F/ada", EVERYTHING);
  await broker.api("PUT", "/topic-permissions/%2F/ada", { exchange: "amq.topic", write: "^$", read: "^$" });
  await broker.api("PUT", "/user-limits/ada/max-connections", { value: 1 });
  const bare = issuer.token({ scope: "" });
  expect(await statusWith(broker, bare)).toBe(401);
  await expect(connectWith(broker, bare)).rejects.toThrow();

  const token = issuer.token();
  const channel = await openChannel(await connectWith(broker, token));
  await publishing("amq.topic", "key")(channel);
  await expect(connectWith(broker, token)).rejects.toThrow();
  expect((await callWith(broker, token, "PUT", "/vhosts/a", {})).status).toBe(201);
  expect((await callWith(broker, token, "POST", "/definitions", { vhosts: [{ name: "b" }] })).status).toBeLessThan(300);
  expect((await broker.api("GET", "/users/ada/permissions")).body.map(({ vhost }) => vhost)).toEqual(["/"]);

  const { body: session } = await broker.api("POST", "/session", { token });
  await broker.api("DELETE", "/users/ada");
  await channel.assertQueue("q");
  expect(await statusWith(broker, session.token)).toBe(200);
  expect((await callWith(broker, token, "PUT", "/vhosts/c", {})).status).toBe(201);
  expect((await broker.api("DELETE", "/connections/username/bob")).status).toBe(204);
});

test("every node knows a token's session and what its user may see, until the token ends", async () => {
  const pass = movableWallClock();
  const issuer = await startIssuer();
  const { nodes } = await startCluster(3, issuer.settings);
  const token = issuer.token({ scope: "weir.tag:management weir.read:shop/*", exp: inSeconds(600) });
  for (const vhost of ["shop", "bank"]) {
    await nodes[2].api("PUT", `/vhosts/${vhost}`, {});
    for (const method of ["PUT", "DELETE"]) await nodes[2].api(method, `/queues/${vhost}/q`, {});
  }
  await Promise.all([connectWith(nodes[2], token, "shop"), nodes[2].connect()]);
  const session = (await nodes[0].api("POST", "/session", { token })).body.token;
  expect(token).not.toContain(session.split(".")[1]);

  const get = async (path) => (await callWith(nodes[1], session, "GET", path)).body;
  expect(await get("/session")).toMatchObject({ user: "ada", access: ["management"], is_internal_user: false });
  expect((await get("/events?type=queue.deleted")).map(({ vhost }) => vhost)).toEqual(["shop"]);
  expect((await get("/connections")).map(({ user }) => user)).toEqual(["ada"]);
  expect((await callWith(nodes[1], session, "GET", "/flow")).status).toBe(200);
  pass(601);
  expect(await Promise.all(nodes.map((node) => statusWith(node, session)))).toEqual([401, 401, 401]);
});

test("a job runs by its token's scopes, and stops when the token ends", async () => {
  const pass = movableWallClock();
  const { issuer, broker } = await startWithIssuer();
  const channel = await broker.channel();
  await declare(channel, "from");
  await declare(channel, "to", "classic", { "x-max-length": 2, "x-overflow": "reject-publish" });
  await publish(channel, "from", range(1, 5));
  const move = (scope) =>
    callWith(
      broker,
      issuer.token({ scope: `weir.tag:management ${scope}` }),
      "POST",
      "/queues/%2F/from/messages/move",
      { to: "to" },
    );
  expect((await move("weir.read:*/from")).status).toBe(401);
  const { body: job } = await move("weir.read:*/from weir.write:*/amq.default");
  const follow = async (query = "") =>
    (await callWith(broker, issuer.token({ exp: undefined }), "GET", `/message-jobs/%2F/${job.id}${query}`)).body;
  await eventually(async () => expect(await follow()).toMatchObject({ user: "ada", state: "running", processed: 2 }));
  pass(3601);
  expect(await follow("?wait=20")).toMatchObject({
    state: "failed",
    reason: expect.stringContaining("token has expired"),
  });
});

test("a token's user makes a shovel, whose own token is not shown", async () => {
  const { issuer, broker } = await startWithIssuer();
  const token = issuer.token();
  const channel = await broker.channel();
  for (const queue of ["from", "to"]) await declare(channel, queue);
  const uri = broker.url.replace("//", `//:${token}@`);
  const value = { "src-uri": "amqp://", "src-queue": "from", "dest-uri": uri, "dest-queue": "to" };
  expect((await callWith(broker, token, "PUT", "/parameters/shovel/%2F/s", { value })).status).toBe(201);
  await publish(channel, "from", [1]);
  await (await consume(channel, "to")).atLeast(1);
  const shown = await Promise.all(
    ["/shovels", "/parameters", "/events", "/connections"].map((path) => broker.api("GET", path)),
  );
  expect(JSON.stringify([shown, broker.log.items])).not.toMatch(/eyJ/);
});

test("the commands take a token", async () => {
  const { issuer, broker } = await startWithIssuer({ "management.disable_basic_auth": true });
  const token = issuer.token();
  const env = {
    WEIR_URL: broker.url.replace("//", `//:${token}@`),
    WEIR_API_URL: broker.managementUrl,
    WEIR_API_TOKEN: `Bearer ${token}\n`,
  };
  expect((await run(["publish", "orders"], "line", { env })).status).toBe(0);
  expect((await run(["queue", "list"], "", { env })).stdout).toContain("orders");
  expectFailure(await run(["queue", "list", "--token", "two\nlines"], "", { env }), /must be one word/);
  const refused = await run(["queue", "list", "--token", issuer.token({ aud: "other" })], "", { env });
  expectFailure(refused, /refused the login of the token$/m);
});
