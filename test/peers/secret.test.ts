import { hkdfSync } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import tls from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { WrongSecret } from "../../src/platform/network/network.ts";
import { nodeNetwork } from "../../src/platform/network/node-network.ts";
import { SECRET } from "../support/cluster.ts";
import { listenSecure } from "./sockets.ts";

const fixture = (name) => readFileSync(new URL(`../access/certificates/${name}`, import.meta.url));

test("both sides tell a wrong secret from other failures", async () => {
  const { address, accepted, refused } = await listenSecure();
  await expect(nodeNetwork.connectSecure(address, `not ${SECRET}`)).rejects.toBeInstanceOf(WrongSecret);
  expect(await refused.atLeast(1)).toEqual(["127.0.0.1"]);
  expect(accepted.items).toEqual([]);
});

test("a client without any key gets no link", async () => {
  const { address, accepted } = await listenSecure();
  const [error] = await once(tls.connect({ ...address, rejectUnauthorized: false }), "error");
  expect(error.code).toMatch(/ALERT/);
  expect(accepted.items).toEqual([]);
});

test("a certificate is no substitute for the secret", async () => {
  const server = tls.createServer({ cert: fixture("server.crt"), key: fixture("server.key") }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  await expect(
    nodeNetwork.connectSecure({ host: "127.0.0.1", port: server.address().port }, SECRET),
  ).rejects.toMatchObject({
    code: "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
  });
});

test("a session from the time of an old secret cannot be resumed", async () => {
  let secret = SECRET;
  const { address, accepted } = await listenSecure(() => [secret]);
  const psk = Buffer.from(hkdfSync("sha256", SECRET, "weir", "peer link", 32));
  const options = { ...address, ciphers: "TLS_AES_128_GCM_SHA256", rejectUnauthorized: false };
  const [session] = await once(
    tls.connect({ ...options, pskCallback: () => ({ psk, identity: "weir" }) }).resume(),
    "session",
  );
  secret = `not ${SECRET}`;
  await expect(once(tls.connect({ ...options, session }), "secureConnect")).rejects.toThrow(/alert/);
  expect(accepted.items).toHaveLength(1);
});
