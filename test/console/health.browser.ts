import { expect, onTestFinished, test } from "vitest";
import { rawSession } from "../support/amqp10.ts";
import { api, client, link, nodes, open, shoot, textsOf } from "./support.ts";

test("an alarm is named, and marked in the picture", async () => {
  const limit = (bytes) => api("PUT", "node-limits/n2", { "disk_free_limit.absolute": bytes });
  const page = await open("");
  await limit("1000000GB");
  onTestFinished(() => limit("64MiB"));
  await textsOf(page, ".diagnosis.bad h2").toEqual([expect.stringMatching(/disk alarm on n2/)]);
  await textsOf(page, ".bottleneck .name").toEqual(["n2"]);
  await shoot(page, "alarm");
  await link(page.locator(".bottleneck"), "n2").click();
  await textsOf(page, ".notice.bad").toEqual([expect.stringMatching(/disk alarm on n2/)]);
});

test("a frozen node is told within seconds, also while paused, and nothing stays green", async () => {
  const { pid, consoleUrl } = nodes[2];
  const [page, neighbour] = await Promise.all([open("", "guest", consoleUrl), open("")]);
  await page.locator(".diagnosis").waitFor();
  await page.getByRole("button", { name: "Pause" }).click();
  process.kill(pid, "SIGSTOP");
  try {
    await page.getByText("The node does not answer.").waitFor({ timeout: 6000 });
    await textsOf(page, ".diagnosis h2").toEqual(["The state of the broker is not known"]);
    expect(await page.locator("main").evaluate((main) => getComputedStyle(main).filter)).toBe("grayscale(1)");
    await shoot(page, "frozen", {});
    await textsOf(neighbour, ".diagnosis.bad").toEqual([expect.stringContaining("n3")]);
    await shoot(neighbour, "neighbour-frozen");
  } finally {
    process.kill(pid, "SIGCONT");
  }
  await textsOf(page, ".outage").toEqual([""]);
  await expect
    .poll(async () => (await api("GET", "cluster")).nodes.map(({ state }) => state))
    .toEqual(["up", "up", "up"]);
  await expect.poll(() => client("after the thaw", nodes[2].url).then(Boolean)).toBe(true);
});

test("a held link of AMQP 1.0 is named, and its connection shows sessions, links and credit", async () => {
  const limit = (bytes) => api("PUT", "node-limits/n2", { "disk_free_limit.absolute": bytes });
  const name = "<b>sender</b>";
  await api("PUT", "queues/%2F/linked", {});
  onTestFinished(() => api("DELETE", "queues/%2F/linked"));
  const session = await rawSession(new URL(nodes[1].url), { containerId: "orders-api" });
  const sender = await session.sender("/queues/linked", { name });
  await sender.publish(["1"]);
  await (await session.receiver("/queues/linked", { name: "receiver", credit: 8 })).texts(1);
  await limit("1000000GB");
  onTestFinished(() => limit("64MiB"));
  const page = await open("");
  await textsOf(page, ".diagnosis.bad h2").toEqual([expect.stringMatching(/^A link of orders-api is blocked/)]);
  await textsOf(page, "[data-card^=channel]").toEqual([expect.stringMatching(/^session 0held.*sender.*0 frames/)]);
  await shoot(page, "held-link");
  await link(page.locator("[data-card^=connection]"), "orders-api").click();
  await link(page, "Sessions").click();
  const alarm = expect.stringMatching(/^disk alarm of node 'n2', for /);
  await textsOf(page, "tbody td:nth-child(-n+5)").toEqual(["0", "flow", alarm, "2", "0"]);
  await link(page, "Links").click();
  await textsOf(page, "tbody td").toEqual([
    ...[name, "0", "sends to", "linked", "blocked", alarm, String(sender.credit), "0"],
    ...["receiver", "0", "receives from", "linked", "running", "", "7", "1"],
  ]);
  await shoot(page, "links");
});
