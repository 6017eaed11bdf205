import { existsSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { Group } from "../../src/groups/host/group.ts";
import { operatorOf, run } from "../cli/processes.ts";
import { declare, drainNumbers, publish, range } from "../support/clients.ts";
import { leaderOf, nodeStates, startCluster } from "../support/cluster.ts";
import { shortenPause } from "../support/timers.ts";
import { eventually } from "../support/waiting.ts";
import { download, expectRefusal, newPath, restored } from "./support.ts";

async function saved(node, query) {
  const file = newPath("node.backup");
  writeFileSync(file, await download(node, query));
  return file;
}

/** The node's queues get no entries until the returned function is called. */
async function withholdEntriesFrom(node) {
  const { id } = (await node.api("GET", "/cluster")).body.nodes.find(({ name }) => name === node.name);
  const { step } = Group.prototype;
  const withheld = [];
  const spy = vi.spyOn(Group.prototype, "step").mockImplementation(function (message) {
    if (message.to === id && message.kind === "append" && this.messages) withheld.push([this, message]);
    else step.call(this, message);
  });
  onTestFinished(() => spy.mockRestore());
  return () => {
    spy.mockRestore();
    for (const [group, message] of withheld) group.step(message);
  };
}

/** Runs a backup whose node, once it has the others' answers, spends the rest of its 10 s of waiting in a moment. */
async function runOutOfPatience(node, args) {
  const askedCount = node.network.watchFor("log-ends");
  const outcome = operatorOf(node).attempt(args);
  await eventually(() => expect(askedCount()).toBe(2));
  // The replies to this follow those answers on the same links.
  await node.api("GET", "/connections");
  const hurried = shortenPause(25, 0);
  return outcome.finally(() => hurried.mockRestore());
}

test("the backups of a lost cluster make one broker with every queue, each from its furthest copy", async () => {
  const { nodes } = await startCluster();
  const [n1, n2, n3] = nodes;
  const channels = await Promise.all(nodes.map((node) => node.channel()));
  for (const [i, channel] of channels.entries()) {
    await declare(channel, `on-n${i + 1}`);
    await publish(channel, `on-n${i + 1}`, [i + 1]);
  }
  await declare(channels[0], "orders", "quorum");
  await publish(channels[0], "orders", range(1, 10));
  const first = newPath("n1.backup");
  const { stdout } = await operatorOf(n1).attempt(["backup", first]);
  expect(stdout.split("\n").slice(1)).toEqual([
    "Missing: the messages of queue 'on-n2' in vhost '/', on n2",
    "Missing: the messages of queue 'on-n3' in vhost '/', on n3",
    "",
  ]);
  const second = await saved(n2);
  await publish(channels[0], "orders", range(11, 20));
  await declare(channels[0], "late");
  const third = await saved(n3);
  await Promise.all(nodes.map((node) => node.stop()));

  const copy = await restored([first, third, second, "--alone"]);
  expect(copy.report.split("\n").slice(3)).toEqual([
    "Missing: the messages of queue 'late' in vhost '/', on n1",
    expect.stringMatching(/^Restored the definitions and 5 queues with 23 messages .* without --peers\.$/),
    "",
  ]);
  const channel = await copy.channel();
  for (const i of [1, 2, 3]) expect(await drainNumbers(channel, `on-n${i}`)).toEqual([i]);
  await publish(channel, "orders", [21]);
  expect(await drainNumbers(channel, "orders")).toEqual(range(1, 21));
  await publish(channel, "late", [1]);
  expect(await drainNumbers(channel, "late")).toEqual([1]);
  expectRefusal(await run(["restore", first, await saved(copy), "--dry-run"]), "are backups of different clusters");
});

test("a follower that lags makes no backup until it has what was confirmed, unless it is told to", async () => {
  const { nodes } = await startCluster();
  const [n1, , n3] = nodes;
  const channel = await n1.channel();
  await declare(channel, "orders", "quorum");
  await publish(channel, "orders", [1]);
  expect(await leaderOf(n1, "orders")).toBe("n1");
  await saved(n3);
  const resume = await withholdEntriesFrom(n3);
  await publish(channel, "orders", [2, 3]);

  const [refusedFile, laggingFile] = [newPath("refused.backup"), newPath("lagging.backup")];
  const refused = await runOutOfPatience(n3, ["backup", refusedFile]);
  const lagging = await runOutOfPatience(n3, ["backup", laggingFile, "--allow-lag"]);
  expectRefusal(refused, /is behind, or reaches no majority, for queue 'orders' in vhost '\/'.*--allow-lag/);
  expect(existsSync(refusedFile)).toBe(false);
  const warning = "May lack what was confirmed: queue 'orders' in vhost '/'";
  expect(lagging).toMatchObject({ status: 0, stdout: expect.stringContaining(warning) });
  expect((await run(["restore", laggingFile, "--dry-run"])).stdout).toContain(warning);

  const isAsked = n3.network.watchFor("log-ends");
  const waiting = saved(n3);
  await eventually(() => expect(isAsked()).toBe(2));
  resume();
  const copy = await restored([laggingFile, await waiting, "--alone"]);
  expect(copy.report).not.toContain("May lack");
  expect(await drainNumbers(await copy.channel(), "orders")).toEqual([1, 2, 3]);
});

test("a restored member cannot rejoin its cluster, where it would have forgotten votes and entries", async () => {
  const cluster = await startCluster();
  const [n1, n2, n3] = cluster.nodes;
  const channel = await n1.channel();
  await declare(channel, "orders", "quorum");
  const file = await saved(n3);
  await publish(channel, "orders", range(1, 5));
  await n3.stop();
  const dataDir = newPath("data");
  expectRefusal(await run(["restore", file, "--data-dir", dataDir]), /can never rejoin .* weir cluster replace/);
  expect(existsSync(dataDir)).toBe(false);

  expect((await run(["restore", file, "--data-dir", dataDir, "--alone"])).status).toBe(0);
  const old = cluster.node("n3", ["n1", "n2", "n3"], {}, { dataDir });
  for (const node of [n1, n2, old]) node.expectedErrors.push("peer refused");
  await old.start();
  await eventually(() =>
    expect(JSON.stringify([n1, n2].map(({ log }) => log.items))).toMatch("n3 belongs to another cluster"),
  );
  expect((await nodeStates(n1)).n3).not.toBe("up");
  expect(await drainNumbers(channel, "orders")).toEqual(range(1, 5));
});
