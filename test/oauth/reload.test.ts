import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { pem } from "../support/certificates.ts";
import { openChannel } from "../support/clients.ts";
import { temporaryDirectory } from "../support/processes.ts";
import { eventually } from "../support/waiting.ts";
import { EVERY_SCOPE, makeKey, signed } from "./issuer.ts";
import { connectWith, shortenCoolDown, startIssuer, statusWith } from "./support.ts";

const KEEPS = "cannot reload, and keeps what it had";

test("a reload adds, replaces and withdraws keys in files, and a bad file keeps the old ones", async () => {
  const directory = temporaryDirectory();
  const keys = [makeKey("a"), makeKey("b"), makeKey("b")];
  const install = ({ kid, publicKey }) => {
    writeFileSync(join(directory, kid), publicKey.export({ type: "spki", format: "pem" }));
    return { [`auth_oauth2.signing_keys.${kid}`]: join(directory, kid) };
  };
  const base = { auth_backends: "oauth2", "auth_oauth2.resource_server_id": "weir" };
  const broker = await startBroker({ ...base, ...install(keys[0]) });
  broker.expectedErrors.push(KEEPS);
  const tokens = keys.map((key) => signed(key, { aud: "weir", scope: EVERY_SCOPE }));
  const statuses = () => Promise.all(tokens.map((token) => statusWith(broker, token)));
  const connection = await connectWith(broker, tokens[0]);

  Object.assign(broker.settings, install(keys[1]));
  expect(broker.reload()).toMatchObject({ changed: ["auth_oauth2"], needRestart: [] });
  expect(await statuses()).toEqual([200, 200, 401]);
  expect(broker.reload()).toMatchObject({ unchanged: ["auth_oauth2"] });

  writeFileSync(join(directory, "b"), "-----BEGIN PUBLIC KEY-----\nMFkw");
  expect(broker.reload().failures).toEqual([
    { part: "auth_oauth2", reason: expect.stringMatching(/b: it is cut short/) },
  ]);
  broker.settings = { ...base, "auth_oauth2.issuer": "https://127.0.0.1" };
  expect(broker.reload()).toMatchObject({ failures: [{ part: "auth_oauth2" }], needRestart: ["auth_oauth2.issuer"] });
  expect(await statuses()).toEqual([200, 200, 401]);

  broker.settings = { ...base, ...install(keys[2]) };
  broker.reload();
  expect(await statuses()).toEqual([401, 401, 200]);
  await openChannel(connection);
});

test("a reload reads the issuer's authority again, and asks the issuer for its keys", async () => {
  shortenCoolDown();
  const issuer = await startIssuer();
  const caFile = join(temporaryDirectory(), "ca.crt");
  writeFileSync(caFile, pem("stranger.crt"));
  const broker = await startBroker({ ...issuer.settings, "auth_oauth2.https.cacertfile": caFile });
  const token = issuer.token();
  expect(await statusWith(broker, token)).toBe(401);
  writeFileSync(caFile, pem("ca.crt"));
  expect(broker.reload()).toMatchObject({ changed: ["auth_oauth2"] });
  expect(await statusWith(broker, token)).toBe(200);

  issuer.keys = [makeKey("second")];
  broker.reload();
  await eventually(async () => expect(await statusWith(broker, token)).toBe(401));
});
