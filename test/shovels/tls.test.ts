import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { A_TO_B, fill, numbers, putShovel, untilDepth, untilStatus } from "./support.ts";

const path = (name) => fileURLToPath(new URL(`../access/certificates/${name}`, import.meta.url));

test("over TLS it verifies the broker unless told not to, and can log in by certificate", async () => {
  const far = await startBroker({
    "listeners.ssl.default": 0,
    "ssl_options.certfile": path("server.crt"),
    "ssl_options.keyfile": path("server.key"),
    "ssl_options.cacertfile": path("ca.crt"),
    "ssl_options.verify": "verify_peer",
    "ssl_options.fail_if_no_peer_cert": false,
    "auth_mechanisms.1": "EXTERNAL",
    "auth_mechanisms.2": "PLAIN",
    ssl_cert_login_from: "common_name",
  });
  await far.api("PUT", "/users/ann", { password_hash: "" });
  await far.api("PUT", "/permissions/%2F/ann", { configure: ".*", write: ".*", read: ".*" });
  // Its own ends need no port.
  const near = await startBroker({ "listeners.tcp": "none" });
  const trust = { cacertfile: path("ca.crt") };
  const identity = { certfile: path("client.crt"), keyfile: path("client.key"), auth_mechanism: "external" };
  const failure = (text) => ({ state: "terminated", reason: expect.stringContaining(text) });
  for (const [options, status] of [
    [{}, failure("certificate")],
    [{ verify: "verify_none" }, { state: "running" }],
    [{ cacertfile: path("missing.crt") }, failure("no such file")],
    [{ ...trust, ...identity, keyfile: path("ca.crt") }, { state: "terminated" }],
    [{ ...trust, server_name_indication: "other.example" }, failure("does not match")],
    [{ ...trust, ...identity }, { state: "running" }],
  ]) {
    await putShovel(near, { ...A_TO_B, "src-uri": `amqps://127.0.0.1:${far.tlsPort}?${new URLSearchParams(options)}` });
    await untilStatus(near, status);
  }
  await fill(await far.channel(), "a", numbers(100), 100_000);
  await untilDepth(near, "b", 100);
});
