import { expect, onTestFinished, test } from "vitest";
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
