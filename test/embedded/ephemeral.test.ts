import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { lastingPorts } from "../../src/embedded/thread/ports.ts";
import { declare, drainNumbers, publish } from "../support/clients.ts";
import { temporaryDirectory, Weir } from "../support/processes.ts";
import { channelTo, getJson } from "./support.ts";

test("serve --ephemeral writes one line of JSON with its URLs, and no file", async () => {
  const [port] = await lastingPorts(1);
  const dataDir = join(temporaryDirectory(), "data");
  const env = { WEIR_DATA_DIR: dataDir, WEIR_PROMETHEUS_TCP_PORT: String(port) };
  const weir = new Weir(["serve", "--ephemeral"], { env });
  const line = await weir.waitFor("stdout", /^.*\n/);
  const broker = JSON.parse(line);
  expect(broker).toMatchObject({ metricsUrl: `http://127.0.0.1:${port}/metrics`, nodes: [{ url: broker.url }] });
  expect(broker.url).not.toContain(":5672");
  const channel = await channelTo(broker);
  await declare(channel, "jobs", "quorum");
  await publish(channel, "jobs", [1, 2]);
  expect(await getJson(broker, "/queues")).toMatchObject([{ name: "jobs" }]);
  expect(await drainNumbers(channel, "jobs")).toEqual([1, 2]);
  expect(await weir.kill("SIGTERM")).toEqual({ status: 0, stdout: line, stderr: expect.stringContaining("shutdown") });
  expect(existsSync(dataDir)).toBe(false);
});

test.each([
  ["--data-dir", "data"],
  ["--peers", "weir=127.0.0.1:1"],
])("it does not go with %s", async (...flag) => {
  const env = { WEIR_CLUSTER_SECRET: "a secret for tests only" };
  const { status, stderr } = await new Weir(["serve", "--ephemeral", ...flag], { env }).exited;
  expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining(`does not go with ${flag[0]}`) });
});
