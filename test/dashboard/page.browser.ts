// With SCREENSHOTS set to a directory, these leave a picture of each page there.
import { once } from "node:events";
import { createServer } from "node:http";
import { chromium } from "playwright-core";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { BOUNDED, flood, namedChannel, TROUBLES } from "../diagnosis/troubles.ts";
import { startBroker } from "../support/broker.ts";
import { declare, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";

const { CHROMIUM, SCREENSHOTS } = process.env;
const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
afterAll(() => browser.close());

/** A script error, or anything that the policy refuses, fails the test. */
async function open(node, password = "guest") {
  const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, reducedMotion: "reduce" });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(node.managementUrl);
  await page.getByLabel("User").fill("guest");
  await page.getByLabel("Password").fill(password);
  await page.getByRole("button", { name: "Log in" }).click();
  return page;
}

const untilTexts = (page, selector, texts) =>
  eventually(async () => expect(await page.locator(selector).allTextContents()).toEqual(texts));

async function shoot(page, name, options = { fullPage: true }) {
  if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}.png`, ...options });
}

test.each(Object.keys(TROUBLES))("the dashboard names %s, and marks where it is", async (trouble) => {
  const { node, cause, sentence, marked } = await TROUBLES[trouble]();
  const page = await open(node);
  await untilTexts(page, "#summary", [expect.stringMatching(sentence)]);
  const column = { slow_disk: "#logs", no_majority: "#chain-queues" }[cause] ?? "#budgets";
  await untilTexts(page, `${column} .bottleneck header .name`, [marked]);
  await shoot(page, cause);
});

test("a busy cluster shows its chain, its rates and its lists, in light and dark", async () => {
  const { nodes } = await startCluster();
  const steady = [
    ["billing", "invoices"],
    ["mailer", "emails"],
  ];
  await declare(await nodes[0].channel(), "orders", "quorum", BOUNDED);
  for (const [i, { disk, memory }] of nodes.entries()) {
    disk.syncDelayMs = 40;
    memory.usedBytes = (180 - 30 * i) * 2 ** 20;
  }
  for (const [i, [name, queue]] of steady.entries()) {
    const channel = await namedChannel(nodes[i + 1].url, name);
    await declare(channel, queue, i === 0 ? "quorum" : "classic");
    await channel.consume(queue, (message) => channel.ack(message));
    const timer = setInterval(() => channel.sendToQueue(queue, Buffer.from("1"), { persistent: true }), 10 + 15 * i);
    onTestFinished(() => clearInterval(timer));
  }
  const page = await open(nodes[0]);
  await untilTexts(page, "#publishers .card:first-child .name", ["billing", "mailer"]);
  const worker = await namedChannel(nodes[0].url, "fulfilment");
  await worker.consume("orders", (message) => worker.ack(message));
  await flood(nodes[0].url, "orders-api", "orders", { bodyBytes: 4000 });
  const points = async () => (await page.locator("#rates path.series-0").getAttribute("d")).split("L").length;
  await eventually(async () => expect(await points()).toBeGreaterThan(SCREENSHOTS ? 13 : 3));
  await untilTexts(page, "#rows td:nth-child(5)", ["n3", "n2", "n1"]);
  await untilTexts(page, "#summary", [expect.stringMatching(/^orders-api is held by queue orders: .*syncs take/)]);
  await shoot(page, "dashboard", {});
  await page.getByRole("button", { name: "Pause" }).click();
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  expect(await background()).not.toBe(light);
  await page.getByRole("button", { name: "Connections", exact: true }).click();
  await eventually(async () =>
    expect(await page.locator("#rows td:nth-child(2)").allTextContents()).toContain("orders-api"),
  );
  await shoot(page, "dark");
  await page.locator("#tab-consumers").click();
  await untilTexts(page, "#rows td:first-child", ["emails", "invoices", "orders"]);
  await page.setViewportSize({ width: 420, height: 900 });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(420);
  await shoot(page, "narrow");
});

test("thousands of queues are paged, sorted and filtered, and a name stays text", async () => {
  const node = await startBroker();
  const name = `<img src=x onerror=alert(1)><b>${"long ".repeat(30)}`;
  const channel = await node.channel();
  await Promise.all(
    range(10, 39).map(async (hundred) => {
      const declarer = await node.channel();
      for (const number of range(1, 100)) await declarer.assertQueue(`q${100 * hundred + number}`, { durable: false });
    }),
  );
  await declare(channel, name);
  await publish(channel, "q2500", [1, 2, 3]);
  node.disk.hold();
  await flood(node.url, name, name);
  const page = await open(node);
  await untilTexts(page, "#position", ["3,001 queues, page 1 of 121"]);
  await untilTexts(page, "#summary", [expect.stringContaining(`is held by queue ${name}`)]);
  await untilTexts(page, "#rows tr:first-child td:first-child", [name]);
  expect(await page.locator("main img").count()).toBe(0);
  await shoot(page, "thousands");
  await page.getByLabel("Next page").click();
  await untilTexts(page, "#rows tr:first-child td:first-child", ["q1025"]);
  await page.getByRole("button", { name: "Ready" }).click();
  await untilTexts(page, "#rows tr:nth-child(-n+2) td:first-child", [name, "q2500"]);
  await page.getByLabel("Filter by name").fill("q3999");
  await untilTexts(page, "#rows td:first-child", ["q3999"]);
});

test("a wrong password is refused, a login serves no other page, and a node that is gone is told", async () => {
  const node = await startBroker();
  const page = await open(node, "wrong");
  await untilTexts(page, "#refusal", ["Login failed"]);
  await shoot(page, "login");
  await page.getByLabel("Password").fill("guest");
  await page.keyboard.press("Enter");
  await untilTexts(page, "#summary", ["Nobody is held back"]);
  await shoot(page, "idle");

  const site = createServer((_, response) => response.end("another site")).listen(0, "127.0.0.1");
  await once(site, "listening");
  onTestFinished(() => void site.close());
  const other = await page.context().newPage();
  await other.goto(`http://127.0.0.1:${site.address().port}`);
  const url = `${node.managementUrl}/api/flow`;
  const [request] = await Promise.all([
    other.waitForRequest(url),
    other.evaluate((to) => void fetch(to, { mode: "no-cors", credentials: "include" }).catch(() => {}), url),
  ]);
  expect(Object.keys(await request.allHeaders()).filter((name) => /authorization|cookie/.test(name))).toEqual([]);
  await other.close();
  expect(await page.evaluate(() => localStorage.length + sessionStorage.length + document.cookie.length)).toBe(0);

  await node.stop();
  await page.getByText("The node does not answer. What you see").waitFor();
});
