// Opens every page of a cluster at work. With SCREENSHOTS set to a directory, it leaves their pictures there.
import { expect, onTestFinished, test } from "vitest";
import { range } from "../support/clients.ts";
import { api, begin, client, DESKTOP, fill, go, nodes, open, PHONE, shoot, textsOf } from "./support.ts";

const LONG_NAME = "com.example.fulfilment.warehouse-events.eu-north-1.shipment-dispatched.consumer-group-blue";

async function startShop() {
  await api("PUT", "policies/%2F/retries", {
    pattern: "^orders$",
    definition: { "delivery-limit": 5, "dead-letter-exchange": "amq.fanout" },
  });
  const [shop, worker] = await Promise.all([client("orders-api", nodes[0].url), client("fulfilment")]);
  await shop.assertExchange("shop", "topic");
  for (const queue of ["orders", LONG_NAME]) {
    await shop.assertQueue(queue, { arguments: { "x-queue-type": "quorum", "x-max-length": 5000 } });
    await shop.bindQueue(queue, "shop", "order.#");
  }
  await fill(
    shop,
    LONG_NAME,
    range(1, 30).map((number) => JSON.stringify({ order: number, note: LONG_NAME })),
  );
  await worker.prefetch(20);
  await worker.consume("orders", (message) => worker.ack(message), { consumerTag: "picker-1" });
  const timer = setInterval(() => shop.publish("shop", "order.placed", Buffer.from("{}")), 100);
  onTestFinished(() => clearInterval(timer));
  const [{ channel_details: channel }] = (await api("GET", "queues/%2F/orders")).consumer_details;
  const [connection, channelName] = [channel.connection_name, channel.name].map(encodeURIComponent);
  return { connection: `connections/${connection}`, consumer: `consumers/%2F/orders/${channelName}/picker-1` };
}

async function samplesOfOrders() {
  return (await api("GET", "queues/%2F/orders?lengths_age=60&lengths_incr=5")).messages_details.samples;
}

async function show(page, fragment) {
  await go(page, fragment);
  await page.locator("main .panel").first().waitFor();
  await expect.poll(() => page.getByText(/^(Loading…|Searching)/).count()).toBe(0);
  expect(await page.locator(".notice.bad").allTextContents(), fragment).toEqual([]);
}

test("every page fits a desktop and a phone, and has its charts filled when it opens", async () => {
  const { connection, consumer } = await startShop();
  const withCharts = {
    overview: "",
    queue: "queues/%2F/orders",
    exchange: "exchanges/%2F/shop",
    connection,
    consumer,
    node: "nodes/n2",
    vhost: "vhosts/%2F",
  };
  const tabs = ["consumers", "bindings", "policy", "members"].map((tab) => [
    `queue-${tab}`,
    `queues/%2F/orders?tab=${tab}`,
  ]);
  const lists = [
    "queues",
    "exchanges",
    "connections",
    "consumers",
    "nodes",
    "events",
    "policies",
    "users",
    "vhosts",
    "definitions",
  ];
  const pages = {
    ...Object.fromEntries([...tabs, ...lists.map((list) => [list, list])]),
    "queue-messages": `queues/%2F/${LONG_NAME}?tab=messages`,
    channels: `${connection}?tab=channels`,
    user: "users/guest",
    ...withCharts,
  };
  const page = await open("");
  for (const [name, fragment] of Object.entries(pages)) {
    await page.setViewportSize(DESKTOP);
    // A new queue gets its first sample within 5 s.
    if (name === "queue") await expect.poll(samplesOfOrders).not.toEqual([]);
    await show(page, fragment);
    if (name in withCharts) {
      const points = await page
        .locator(".chart")
        .evaluateAll((charts) => charts.map(({ dataset }) => Number(dataset.points)));
      expect(points.length, name).toBeGreaterThan(0);
      expect(Math.min(...points), name).toBeGreaterThan(0);
    }
    await shoot(page, `desktop-${name}`);
    await page.setViewportSize(PHONE);
    await expect
      .poll(() => page.evaluate(() => document.documentElement.scrollWidth), { message: name })
      .toBeLessThanOrEqual(PHONE.width);
    await shoot(page, `phone-${name}`);
    const overflows = await page
      .locator(".scroller")
      .evaluateAll((all) => all.filter((table) => table.scrollWidth > table.clientWidth).length);
    expect.soft(overflows, `tables of ${name} that are too wide`).toBe(0);
  }

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  expect(await background()).not.toBe(light);
  await page.setViewportSize(DESKTOP);
  for (const name of ["overview", "queues", "queue"]) {
    await show(page, pages[name]);
    await shoot(page, `dark-${name}`);
  }
  await page.setViewportSize(PHONE);
  const dialog = await begin(page, "Publish");
  await dialog.getByText("+ Add header").click();
  expect(await dialog.evaluate((element) => element.scrollWidth <= element.clientWidth)).toBe(true);
  await shoot(page, "phone-dark-dialog", {});
});

test("every column that offers to sort names a field that its rows have", async () => {
  await startShop();
  const page = await open("");
  for (const list of ["queues", "exchanges", "connections", "consumers", "nodes", "policies", "vhosts"]) {
    await show(page, list);
    const rows = await api("GET", list);
    const sorts = await page.locator("th button").evaluateAll(async (buttons) => {
      const fields = [];
      for (const button of buttons) {
        button.click();
        fields.push(new URLSearchParams(location.hash.split("?")[1]).get("sort").replace(/^-/, ""));
      }
      return fields;
    });
    expect(sorts.length, list).toBeGreaterThan(3);
    const isSortable = (value) => value === null || ["string", "number", "boolean"].includes(typeof value);
    const isInRows = (field) =>
      rows.some((row) => isSortable(field.split(".").reduce((value, key) => value?.[key], row)));
    expect(
      sorts.filter((field) => !isInRows(field)),
      list,
    ).toEqual([]);
    await textsOf(page, "th[aria-sort]").toEqual([await page.locator("th button").last().textContent()]);
  }
});
