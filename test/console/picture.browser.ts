// Leaves the README's picture in SCREENSHOTS. Its cluster runs in this process, where the disks can be made slow.
import { expect, onTestFinished, test } from "vitest";
import { BOUNDED, flood } from "../diagnosis/troubles.ts";
import { declare } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { client, open, shoot, textsOf } from "./support.ts";

/** The charts have a point for every 5 s. */
const POINTS_IN_PICTURE = 13;

test.runIf(process.env.SCREENSHOTS)(
  "slow disks hold a publisher, and a log is marked as the bottleneck",
  { timeout: 120_000 },
  async () => {
    const { nodes } = await startCluster();
    const flows = [
      { publisher: "orders-api", queue: "orders", type: "quorum" },
      { publisher: "billing", queue: "invoices", type: "quorum", periodMs: 20 },
      { publisher: "mailer", queue: "emails", type: "classic", periodMs: 50 },
    ];
    for (const [i, { publisher, queue, type, periodMs }] of flows.entries()) {
      const channel = await client(periodMs ? publisher : "fulfilment", nodes[i].url);
      await declare(channel, queue, type, BOUNDED);
      await channel.consume(queue, (message) => channel.ack(message));
      if (!periodMs) continue;
      const timer = setInterval(() => channel.sendToQueue(queue, Buffer.from("1"), { persistent: true }), periodMs);
      onTestFinished(() => clearInterval(timer));
    }
    for (const { disk } of nodes) disk.syncDelayMs = 120;
    await flood(nodes[0].url, "orders-api", "orders", { bodyBytes: 8000 });

    const page = await open("?range=60", "guest", `${nodes[0].managementUrl}/`);
    const points = async () => Number(await page.locator(".chart").first().getAttribute("data-points"));
    await expect.poll(points, { timeout: 90_000, interval: 1000 }).toBeGreaterThanOrEqual(POINTS_IN_PICTURE);
    await textsOf(page, ".diagnosis h2").toEqual([
      expect.stringMatching(/^orders-api is held by queue orders: .*syncs take/),
    ]);
    await textsOf(page, ".bottleneck .line span").toContain("syncs take");
    await shoot(page, "console", { clip: { x: 0, y: 0, width: 1400, height: 768 } });
  },
);
