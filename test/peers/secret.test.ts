import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import tls from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { WrongSecret } from "../../src/platform/network.ts";
import { nodeNetwork } from "../../src/platform/node-network.ts";
import { SECRET } from "../support/cluster.ts";
import { listenSecure } from "./sockets.ts";

/** Node cannot make a certificate, so this spells out the smallest one in DER. */
function selfSigned() {
  const der = (tag, ...parts) => {
    const content = Buffer.concat(parts.map((part) => Buffer.from(part)));
    return Buffer.concat([Buffer.from([tag, ...(content.length < 128 ? [] : [0x81]), content.length]), content]);
  };
  const sequence = (...parts) => der(0x30, ...parts);
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const ed25519 = sequence(der(0x06, [43, 101, 112]));
  const name = sequence(der(0x31, sequence(der(0x06, [85, 4, 3]), der(0x0c, "weir"))));
  const validity = sequence(der(0x17, "200101000000Z"), der(0x17, "491231000000Z"));
  const signed = sequence(
    der(0x02, [1]),
    ed25519,
    name,
    validity,
    name,
    publicKey.export({ type: "spki", format: "der" }),
  );
  const certificate = sequence(signed, ed25519, der(0x03, [0], sign(null, signed, privateKey)));
  return {
    key: privateKey.export({ type: "pkcs8", format: "pem" }),
    cert: `-----BEGIN CERTIFICATE-----\n${certificate.toString("base64")}\n-----END CERTIFICATE-----\n`,
  };
}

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

test("a server with a certificate and no key gets no link", async () => {
  const server = tls.createServer(selfSigned()).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  await expect(
    nodeNetwork.connectSecure({ host: "127.0.0.1", port: server.address().port }, SECRET),
  ).rejects.toMatchObject({
    code: "DEPTH_ZERO_SELF_SIGNED_CERT",
  });
});
