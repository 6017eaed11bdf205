import { createHmac } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadLines } from "../settings/support.ts";
import { openRhea } from "../support/amqp10.ts";
import { startBroker } from "../support/broker.ts";
import { temporaryDirectory } from "../support/processes.ts";
import { EVERY_SCOPE, encode, inSeconds, makeKey, signed } from "./issuer.ts";
import { callWith, connectWith, lastCause, loginOutcome, startWithIssuer, statusWith } from "./support.ts";

const basic = (name, password) => ({ authorization: `Basic ${btoa(`${name}:${password}`)}` });

test("a token logs in as a password and as a bearer token, beside the internal users", async () => {
  const { issuer, broker } = await startWithIssuer();
  const token = issuer.token({ padding: "x".repeat(8000), nbf: inSeconds(20) });
  await connectWith(broker, token);
  await broker.connect();
  const whoami = { name: "ada", tags: ["administrator"], is_internal_user: false };
  expect((await callWith(broker, token, "GET", "/whoami")).body).toEqual(whoami);
  expect((await broker.api("GET", "/whoami", undefined, basic("", `${token}\n`))).body).toEqual(whoami);
  expect((await broker.api("GET", "/connections")).body.map(({ user }) => user).sort()).toEqual(["ada", "guest"]);
  expect(issuer.requests).toEqual(["/realm/.well-known/openid-configuration", "/keys"]);
});

test("a bad token is refused over AMQP and HTTP, and only the log says why", async () => {
  const { issuer, broker } = await startWithIssuer({
    "auth_oauth2.algorithms.1": "ES256",
    "log.console.level": "debug",
  });
  const [key, edKey] = [issuer.keys[0], makeKey("ed", "EdDSA")];
  const content = (alg) => `${encode({ alg, kid: key.kid })}.${encode(issuer.claims())}`;
  const publicPem = key.publicKey.export({ type: "spki", format: "pem" });
  const hmac = createHmac("sha256", publicPem).update(content("HS256")).digest("base64url");
  const cases = [
    [issuer.token({ exp: inSeconds(-1) }), "it has expired"],
    [issuer.token({ exp: inSeconds(-3600) }), "it has expired"],
    [issuer.token({ exp: "never" }), '"exp" claim'],
    [issuer.token({ nbf: inSeconds(3000) }), '"nbf" claim'],
    [`${content("none")}.`, "its algorithm is not one of ES256"],
    [`${content("ES256")}.`, "its signature is wrong"],
    [`${content("HS256")}.${hmac}`, "its algorithm is not"],
    [issuer.token({}, edKey), "its algorithm is not"],
    [issuer.token({}, makeKey(key.kid)), "its signature is wrong"],
    [`${content("ES256")}.${issuer.token({ scope: "" }).split(".")[2]}`, "its signature is wrong"],
    [issuer.token({ aud: "weirder" }), "its audience does not include 'weir'"],
    [issuer.token({ aud: undefined }), "its audience"],
    [issuer.token({ iss: `${issuer.url}2` }), "its issuer is not"],
    [issuer.token({ iss: undefined }), "its issuer is not"],
    [issuer.token({ sub: "x".repeat(256) }), "over 255 bytes"],
    [issuer.token({ sub: "x".repeat(255), scope: `weir.read:*/${"{sub}".repeat(300)}` }), "over 64 KiB"],
    [signed(key, ["no", "object"]), "JSON object"],
    [`ey${"x".repeat(30)}.a.b`, "the token is refused"],
  ];
  for (const [token, cause] of cases) {
    await expect(connectWith(broker, token), cause).rejects.toThrow(/403.*For details see the broker logfile/);
    expect(lastCause(broker)).toContain(cause);
    expect(await callWith(broker, token, "GET", "/whoami")).toMatchObject({
      status: 401,
      body: { reason: "Login failed" },
    });
  }
  expect(await loginOutcome(broker, issuer.token({ padding: "x".repeat(13_000) }))).toContain("longer than 16 KiB");

  const good = issuer.token();
  expect((await broker.api("GET", "/whoami", undefined, basic(good, "swapped"))).status).toBe(401);
  await connectWith(broker, good);
  const shown = await Promise.all(["/events", "/connections"].map((path) => callWith(broker, good, "GET", path)));
  expect(JSON.stringify([broker.log.items, shown])).not.toMatch(/eyJ/);
});

test("the largest tokens log in over both protocols", async () => {
  const { issuer, broker } = await startWithIssuer();
  const token = issuer.token({ padding: "x".repeat(11_900) });
  expect(token.length).toBeGreaterThan(16_000);
  expect(await loginOutcome(broker, token)).toBe("ok");
  expect((await openRhea(broker, { password: token })).is_open()).toBe(true);
});

test("no HMAC passes under the default algorithms, and keys in files need no issuer", async () => {
  const keys = [makeKey("rsa", "RS256"), makeKey("ed.1", "EdDSA"), makeKey("ec"), makeKey("ec2")];
  const directory = temporaryDirectory();
  const settings = { auth_backends: "oauth2", "auth_oauth2.resource_server_id": "weir" };
  const pemOf = ({ publicKey }) => publicKey.export({ type: "spki", format: "pem" });
  for (const key of keys) {
    settings[`auth_oauth2.signing_keys.${key.kid}`] = join(directory, key.kid);
    writeFileSync(join(directory, key.kid), `\uFEFF${pemOf(key).replaceAll("\n", "\r\n  ")}`);
  }
  const broker = await startBroker(settings);
  const claims = { aud: "other weir", client_id: "app", scope: EVERY_SCOPE };
  for (const key of keys) expect(await loginOutcome(broker, signed(key, claims)), key.kid).toBe("ok");
  const unnamed = (key) => signed({ ...key, kid: undefined }, claims);
  expect(await loginOutcome(broker, unnamed(keys[3]))).toBe("ok");
  expect(await loginOutcome(broker, signed(makeKey("new"), claims))).toContain("no signing key fits");
  const content = `${encode({ alg: "HS256", kid: "rsa" })}.${encode(claims)}`;
  const hmac = createHmac("sha256", pemOf(keys[0])).update(content).digest("base64url");
  expect(await loginOutcome(broker, `${content}.${hmac}`)).toContain("its algorithm is not");
  await expect(broker.connect()).rejects.toThrow(/403/);

  const strict = await startBroker({ ...settings, "auth_oauth2.default_key": "ec" });
  expect([await statusWith(strict, unnamed(keys[2])), await statusWith(strict, unnamed(keys[3]))]).toEqual([200, 401]);
  writeFileSync(join(directory, "ec"), "no key");
  await expect(startBroker(settings)).rejects.toThrow(
    /cannot use auth_oauth2.signing_keys.ec .*: it holds no public key/,
  );
});

test("the name is the first of the preferred claims, sub and client_id, and may be bound to loopback", async () => {
  const { issuer, broker } = await startWithIssuer({
    "auth_oauth2.preferred_username_claims.1": "user_name",
    "auth_oauth2.preferred_username_claims.2": "email",
    "auth_oauth2.verify_aud": false,
    "loopback_users.ada": true,
  });
  const nameOf = async (claims) => (await callWith(broker, issuer.token(claims), "GET", "/whoami")).body.name;
  expect(await nameOf({ user_name: 7, email: "a@b", aud: "other" })).toBe("a@b");
  expect(await nameOf({ client_id: "app" })).toBe("ada");
  expect(await nameOf({ sub: "", client_id: "app" })).toBe("app");
  expect(await nameOf({ sub: undefined })).toBe("unknown");
  const proxied = { authorization: `Bearer ${issuer.token()}`, "x-forwarded-for": "192.0.2.1" };
  expect((await broker.api("GET", "/whoami", undefined, proxied)).status).toBe(401);
});

test("HTTP can have backends of its own, or take no passwords", async () => {
  const { issuer, broker } = await startWithIssuer({ "http_dispatch.auth_backends.1": "internal" });
  expect([await loginOutcome(broker, issuer.token()), await statusWith(broker, issuer.token())]).toEqual(["ok", 401]);
  expect((await broker.api("GET", "/auth")).body).toEqual({ oauth_enabled: false });

  const strict = await startBroker({ ...issuer.settings, "management.disable_basic_auth": true });
  expect([(await strict.api("GET", "/whoami")).status, await statusWith(strict, issuer.token())]).toEqual([401, 200]);
  expect((await strict.api("POST", "/session", { username: "guest", password: "guest" })).status).toBe(401);
  expect((await strict.api("GET", "/auth")).body).toEqual({ oauth_enabled: true, oauth_disable_basic_auth: true });
});

test("the metrics take a token with the tag monitoring, and a password even if the API does not", async () => {
  const { issuer, broker } = await startWithIssuer({
    "prometheus.authentication.enabled": true,
    "management.disable_basic_auth": true,
  });
  const statusFor = async (scope) =>
    (await fetch(broker.metricsUrl, { headers: { authorization: `Bearer ${issuer.token({ scope })}` } })).status;
  expect([await statusFor("weir.tag:monitoring"), await statusFor("weir.tag:management")]).toEqual([200, 401]);
  expect((await fetch(broker.metricsUrl, { headers: { authorization: `Basic ${btoa("guest:guest")}` } })).status).toBe(
    200,
  );
});

const ON = [
  "auth_backends.1=oauth2",
  "auth_oauth2.resource_server_id=weir",
  "auth_oauth2.jwks_url=https://127.0.0.1/k",
];

test.each([
  [ON.slice(1), "auth_oauth2.resource_server_id needs oauth2 among the auth_backends"],
  [ON.slice(2), "auth_oauth2.jwks_uri needs oauth2 among the auth_backends"],
  [ON.slice(0, 1), "needs auth_oauth2.resource_server_id"],
  [ON.slice(0, 2), "needs auth_oauth2.issuer, auth_oauth2.jwks_uri or"],
  [["management.disable_basic_auth=true"], "needs oauth2"],
  [[...ON, "auth_oauth2.issuer=http://127.0.0.1"], "must be a URL that begins with https://"],
  [[...ON, "auth_oauth2.algorithms.1=HS256"], "one of RS256"],
  [[...ON, "auth_oauth2.scope_aliases.1.alias=a"], "needs auth_oauth2.scope_aliases.1.scope"],
  [[...ON, "auth_backends.2.authz=internal"], "cannot be honoured"],
])("the settings %j are refused", (lines, message) => {
  expect(() => loadLines(lines)).toThrow(message);
});
