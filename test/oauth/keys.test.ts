import { expect, onTestFinished, test, vi } from "vitest";
import { TokenVerifier } from "../../src/broker/access/oauth/verifier.ts";
import { nodeClock } from "../../src/platform/clock.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { oauthSettingsOf } from "../../src/settings/oauth.ts";
import { startBroker } from "../support/broker.ts";
import { Arrivals, eventually } from "../support/waiting.ts";
import { makeKey } from "./issuer.ts";
import { COOL_DOWN_MS, loginOutcome, shortenCoolDown, startIssuer, startWithIssuer, statusWith } from "./support.ts";

const CANNOT_FETCH = "cannot fetch the issuer's signing keys";
const keyFetches = (issuer) => issuer.requests.filter((url) => url === "/keys").length;

test("an unknown key is fetched, all who wait share a fetch, and a withdrawn key goes with it", async () => {
  shortenCoolDown();
  const { issuer, broker } = await startWithIssuer();
  const old = issuer.token();
  expect(await statusWith(broker, old)).toBe(200);
  issuer.keys = [makeKey("second")];
  const stranger = makeKey("stranger");
  const tokens = [
    issuer.token(),
    ...Array.from({ length: 20 }, (_, i) => issuer.token({}, { ...stranger, kid: `${i}` })),
  ];
  const startMs = performance.now();
  const statuses = await Promise.all(tokens.map((token) => statusWith(broker, token)));
  expect(statuses).toEqual([200, ...Array(20).fill(401)]);
  // On a slow machine, the tokens arrive over several cool-downs.
  expect(keyFetches(issuer)).toBeLessThanOrEqual(2 + Math.ceil((performance.now() - startMs) / COOL_DOWN_MS));
  expect(await statusWith(broker, old)).toBe(401);
});

test("a withdrawn key goes by itself within five minutes", async () => {
  shortenCoolDown();
  const every = vi.spyOn(nodeClock, "every");
  onTestFinished(() => every.mockRestore());
  const { issuer, broker } = await startWithIssuer();
  const old = issuer.token();
  expect(await statusWith(broker, old)).toBe(200);
  issuer.keys = [makeKey("first")];
  for (const [periodMs, action] of every.mock.calls) if (periodMs === 300_000) action();
  await eventually(async () => expect(await statusWith(broker, old)).toBe(401));
  expect(await statusWith(broker, issuer.token())).toBe(200);
});

test("an issuer that hangs or is down holds up only the tokens whose key is unknown", async () => {
  const after = shortenCoolDown();
  const { issuer, broker } = await startWithIssuer({ handshake_timeout: 60_000 });
  expect(await loginOutcome(broker, issuer.token())).toBe("ok");
  const held = new Arrivals();
  issuer.intercept = held.add;
  const waiting = loginOutcome(broker, issuer.token({}, makeKey("second")));
  await held.atLeast(1);
  const [, timeOut] = after.mock.calls.findLast(([delayMs]) => delayMs === 5000);
  expect(await loginOutcome(broker, issuer.token())).toBe("ok");
  await broker.channel();
  timeOut();
  expect(await waiting).toMatch(/could not be fetched.*no reply in time/);
  issuer.stop();
  expect(await loginOutcome(broker, issuer.token())).toBe("ok");
});

test("at most 1024 tokens wait for the issuer, and their places are free again afterwards", async () => {
  shortenCoolDown();
  const issuer = await startIssuer();
  const held = new Arrivals();
  issuer.intercept = (_, reply) => held.add(reply);
  const overrides = Object.entries(issuer.settings).map(([key, value]) => ({ key, value, origin: "the test" }));
  const verifier = new TokenVerifier(oauthSettingsOf(loadSettings({ overrides })), nodeClock, console);
  verifier.keys.start();
  onTestFinished(() => verifier.keys.stop());
  const token = issuer.token();
  const checks = Array.from({ length: 1025 }, () => verifier.verify(token));
  await expect(checks.pop()).rejects.toThrow("1024 tokens wait for the issuer already");

  const [reply] = await held.atLeast(1);
  issuer.intercept = undefined;
  reply();
  await Promise.all(checks);
  issuer.keys = [makeKey("second")];
  expect(await verifier.verify(issuer.token())).toMatchObject({ name: "ada" });
});

test("a node starts while its issuer is down, and takes tokens once that is back", async () => {
  shortenCoolDown();
  const issuer = await startIssuer();
  issuer.intercept = (response) => response.writeHead(503).end();
  const broker = await startBroker(issuer.settings);
  expect((await broker.logged({ msg: CANNOT_FETCH })).reason).toMatch(/openid-configuration: status 503$/);
  issuer.intercept = undefined;
  expect(await loginOutcome(broker, issuer.token())).toBe("ok");
});

test.each([
  ["is no JSON", (issuer) => (issuer.intercept = (response) => response.end("<html>")), /JSON/],
  ["is too large", (issuer) => (issuer.intercept = (response) => response.end(" ".repeat(2 ** 20 + 1))), /1 MiB/],
  ["names keys without TLS", (issuer) => (issuer.discovery = { jwks_uri: issuer.url.replace("s:", ":") }), /jwks_uri/],
])("a discovery document that %s is not used", async (_, spoil, reason) => {
  const issuer = await startIssuer();
  spoil(issuer);
  const broker = await startBroker(issuer.settings);
  expect((await broker.logged({ msg: CANNOT_FETCH })).reason).toMatch(reason);
});

test("the issuer's certificate must be trusted, unless the settings say otherwise", async () => {
  const issuer = await startIssuer();
  const { "auth_oauth2.https.cacertfile": _, ...settings } = issuer.settings;
  expect((await (await startBroker(settings)).logged({ msg: CANNOT_FETCH })).reason).toMatch(/certificate/);
  const trusting = await startBroker({ ...settings, "auth_oauth2.https.peer_verification": "verify_none" });
  expect(await loginOutcome(trusting, issuer.token())).toBe("ok");
});

test("discovery can have another path and name, and jwks_uri replaces it", async () => {
  const issuer = await startIssuer();
  issuer.discovery = { issuer: "https://public.example" };
  const discovering = await startBroker({
    ...issuer.settings,
    "auth_oauth2.discovery_endpoint_path": "/config",
    "auth_oauth2.discovery_endpoint_params.appid": "a b",
  });
  expect(await loginOutcome(discovering, issuer.token({ iss: "https://public.example" }))).toBe("ok");
  const direct = await startBroker({ ...issuer.settings, "auth_oauth2.jwks_uri": new URL("/keys", issuer.url) });
  expect(await loginOutcome(direct, issuer.token({ iss: `${issuer.url}/` }))).toBe("ok");
  expect(issuer.requests).toEqual(["/realm/config?appid=a+b", "/keys", "/keys"]);
});
