import { expect, test } from "vitest";
import { version } from "../../package.json";
import { FEATURE_LEVEL } from "../../src/catalog/features/levels.ts";
import { startBroker } from "../support/broker.ts";
import { declare } from "../support/clients.ts";
import { memberNames, nodeStates, startCluster } from "../support/cluster.ts";
import { expectFailure, occupyPort, run } from "./processes.ts";

/** Runs commands against a node, and returns their output. */
function operatorOf(node) {
  return async (...args) => {
    const { status, stdout, stderr } = await run(args, "", { env: { WEIR_API_URL: node.managementUrl } });
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    return stdout;
  };
}

test("the cluster commands add, replace and forget a node", async () => {
  const cluster = await startCluster();
  const [first] = cluster.nodes;
  const weir = operatorOf(first);
  const [fourth, wiped] = [cluster.node("n4", ["n1", "n4"]), cluster.node("n4", ["n1", "n4"])];
  await fourth.open();
  await fourth.logged({ run: "weir cluster add n4" });
  expect(await operatorOf(fourth)("cluster", "status")).toContain("n4 is blank");
  expect((await weir("cluster", "status")).split("\n")).toEqual([
    expect.stringMatching(/^Cluster \w+, as seen by n1, which reaches a majority\.$/),
    "",
    "name  state  version  feature_level  address      queue_leaders  queue_members  alarms",
    `n1    up     ${version}    ${FEATURE_LEVEL}              127.0.0.1:1  0              0              -`,
    `n2    up     ${version}    ${FEATURE_LEVEL}              127.0.0.1:2  0              0              -`,
    `n3    up     ${version}    ${FEATURE_LEVEL}              127.0.0.1:3  0              0              -`,
    "",
    "A blank n4 waits for: weir cluster add n4",
    "",
  ]);
  expect(await weir("cluster", "add", "n4")).toContain("n4 is in the cluster");
  await fourth.serving();
  await declare(await fourth.channel(), "local");
  await fourth.stop();

  await wiped.open();
  expectFailure(
    await run(["cluster", "replace", "n4", "--url", first.managementUrl]),
    "--delete-queues: queue 'local'",
  );
  expect(await weir("cluster", "replace", "n4", "--delete-queues")).toContain("n4 is replaced");
  await wiped.serving();
  await wiped.stop();
  expect(JSON.parse(await weir("cluster", "forget", "n4", "--formatter", "json"))).toEqual({ status: "ok" });
  expect(await nodeStates(first)).toEqual({ n1: "up", n2: "up", n3: "up" });
});

test("the queue commands show and change members", async () => {
  const [first] = (await startCluster()).nodes;
  const weir = operatorOf(first);
  const channel = await first.channel();
  for (const queue of ["007", "b/\u001b[2J", ".."]) await declare(channel, queue, "quorum");
  expect(await weir("queue", "members", "..")).toMatch(/^node +role +term +commit_index +last_index\nn1 +leader +1 /);
  expect(await weir("queue", "shrink", "n3", "b/\u001b[2J")).toBe("n3 is out of b/\\u001b[2J.\n");
  expect(await weir("queue", "shrink", "n3", "--all")).toBe("n3 is out of them all: 2 queues changed.\n");
  expect(await weir("queue", "grow", "n3", "007", "-p", "/")).toBe("n3 is a member of 007.\n");
  expect(await memberNames(first, "007")).toEqual(["n1", "n2", "n3"]);
  expect(JSON.parse(await weir("queue", "grow", "n3", "--all", "--formatter", "json"))).toEqual({ queues: 2 });
  expect(await weir("queue", "rebalance")).toBe("2 queues got another leader.\n");
  expectFailure(
    await run(["queue", "members", "007", "-p", "other", "--url", first.managementUrl]),
    "no vhost 'other'",
  );
});

test("credentials come from flags, the URL or the environment, and are never shown", async () => {
  const { managementUrl: url, port } = await startBroker({ default_user: "shop", default_pass: "hunter2/%" });
  const status = (args, env = {}) => run(["cluster", "status", ...args], "", { env });
  const wrong = { WEIR_API_USER: "shop", WEIR_API_PASSWORD: "hunter3" };
  expect((await status(["--url", url, "--user", "shop", "--password", "hunter2/%"], wrong)).status).toBe(0);
  expect((await status(["--url", url.replace("//", "//shop:hunter2%2F%25@")], wrong)).status).toBe(0);
  expect((await status([], { ...wrong, WEIR_API_URL: `${url}/api/`, WEIR_API_PASSWORD: "hunter2/%" })).status).toBe(0);

  for (const [result, cause] of [
    [await status(["--url", url], wrong), "refused the login of 'shop'"],
    [
      await status(["--url", `http://shop:hunter3@127.0.0.1:${await occupyPort()}`]),
      "cannot reach the management API at 127.0.0.1:",
    ],
    [await status(["--url", `http://shop:hunter3@127.0.0.1:${port}`]), "does not speak HTTP"],
    [await status(["--url", "amqp://shop:hunter3@127.0.0.1"]), "--url must look like"],
  ]) {
    expectFailure(result, cause);
    expect(result.stderr).not.toContain("hunter");
  }
});
