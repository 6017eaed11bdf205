import { expect, test } from "vitest";
import { outcomeOf, publishing } from "../access/support.ts";
import { openChannel } from "../support/clients.ts";
import { SCOPE_CASES, SCOPE_SETTINGS } from "./scope-cases.ts";
import { callWith, connectWith, startWithIssuer } from "./support.ts";

async function attempt({ issuer, broker }, claims, work) {
  const token = issuer.token(typeof claims === "string" ? { scope: claims } : claims);
  const connection = await connectWith(broker, token).catch(() => undefined);
  if (!connection) {
    expect(broker.log.items.findLast(({ error }) => error).error).toMatch(/access to vhost '\/' refused/);
    return "no entry";
  }
  return (await outcomeOf(await openChannel(connection), work)).replace(/^ACCESS_REFUSED.*/, "refused");
}

test("scopes permit what they do in RabbitMQ", async () => {
  const stage = await startWithIssuer(SCOPE_SETTINGS);
  await (await stage.broker.channel()).assertQueue("q");
  for (const [claims, work, outcome] of SCOPE_CASES) {
    expect(await attempt(stage, claims, work), JSON.stringify(claims)).toBe(outcome);
  }
});

test("a variable stands for its text alone, and a scope whose claim is missing permits nothing", async () => {
  const stage = await startWithIssuer({
    "auth_oauth2.scope_prefix": "",
    "auth_oauth2.additional_scopes_key": "https://a.example/roles",
  });
  const declares = (claims, queue) => attempt(stage, claims, (channel) => channel.assertQueue(queue));
  const scope = "configure:{vhost}/{vhost}-{sub} configure:*/{team}*";
  expect(await declares({ scope, sub: "*" }, "/-*")).toBe("ok");
  expect(await declares({ scope, sub: "*" }, "/-bob")).toBe("refused");
  expect(await declares({ scope, sub: "a/b+{vhost}%" }, "/-a/b+{vhost}%")).toBe("ok");
  expect(await declares({ scope, sub: "\ud800" }, "team")).toBe("refused");
  expect(await declares({ scope: 7, "https://a.example/roles": [null, "configure:*/*a"] }, "aa")).toBe("ok");
});

test("user-id must be the token's user, unless a scope makes it an impersonator", async () => {
  const stage = await startWithIssuer();
  const as = (userId, tag = "") => attempt(stage, `weir.write:*/* ${tag}`, publishing("", "q", { userId }));
  expect(await as("ada")).toBe("ok");
  expect(await as("ignored")).toMatch(/authenticated user was 'ada'/);
  expect(await as("bob", "weir.tag:impersonator")).toBe("ok");
});

test("over HTTP, tags open the routes and scopes the vhosts", async () => {
  const { issuer, broker } = await startWithIssuer();
  for (const path of ["/vhosts/shop", "/queues/shop/a", "/queues/%2F/b"]) await broker.api("PUT", path, {});
  const call = (scope, ...request) => callWith(broker, issuer.token({ scope }), ...request);
  const scope = "weir.tag:management weir.configure:shop/c*";
  expect((await call("weir.read:*/*", "GET", "/queues")).status).toBe(401);
  expect((await call(scope, "GET", "/users")).status).toBe(401);
  expect((await call(scope, "GET", "/queues")).body.map(({ name }) => name)).toEqual(["a"]);
  expect((await call(scope, "PUT", "/queues/shop/c1", {})).status).toBe(201);
  expect((await call(scope, "PUT", "/queues/shop/d", {})).status).toBe(401);
  expect((await call(scope, "GET", "/session/vhosts")).body).toEqual([
    { name: "shop", is_member: true, configure: true, write: false, read: false },
  ]);
});
