import { expect, test } from "vitest";
import {
  addEntry,
  api,
  begin,
  button,
  client,
  confirm,
  fill,
  firstColumn,
  go,
  link,
  open,
  submit,
  textsOf,
} from "./support.ts";

test("a queue and an exchange are declared, bound, published to, purged and deleted", async () => {
  const page = await open("queues");
  const queueForm = await begin(page, "Declare a queue", { Name: "parcels", Type: "quorum" });
  await addEntry(queueForm, "argument", "x-max-length", "many");
  await button(queueForm, "Declare").click();
  await textsOf(queueForm, "[role=alert]").toEqual(["The value of x-max-length must be a number."]);
  await queueForm.getByLabel("Value of argument").fill("9007199254740993");
  await submit(queueForm);
  await textsOf(page, ".pairs li").toContain("x-max-length: 9007199254740993");

  await link(page, "Exchanges").click();
  await submit(await begin(page, "Declare an exchange", { Name: "post", Type: "topic" }));
  await submit(await begin(page, "Bind to…", { To: "parcels", "Routing key": "eu.#" }));
  const message = await begin(page, "Publish", { "Routing key": "us.ny", Body: "hello" });
  await addEntry(message, "header", "tenant", "acme");
  await button(message, "Publish").click();
  await message.getByText("reached no queue").waitFor();
  await message.getByLabel("Routing key").fill("eu.se");
  await submit(message);
  const [got] = await api("POST", "queues/%2F/parcels/get", { ackmode: "ack_requeue_true" });
  expect(got).toMatchObject({ payload: "hello", routing_key: "eu.se", properties: { headers: { tenant: "acme" } } });

  await link(page, "parcels").click();
  await link(page, "Bindings").click();
  await firstColumn(page).toEqual(["amq.default", "post"]);
  await confirm(page, "Unbind", 'deletes 1 binding, with the key "eu.#"');
  await firstColumn(page).toEqual(["amq.default"]);
  await submit(await begin(page, "Bind from…", { "From exchange": "post" }));
  await confirm(page, "Purge", "deletes 1 ready message,");
  await submit(await begin(page, "Publish", { Body: "12345" }));
  await link(page, "post").click();
  await page.getByText("Bindings from it").waitFor();
  await confirm(page, "Delete", "deletes the exchange and 1 binding");
  await go(page, "queues/%2F/parcels");
  await confirm(page, "Delete", "with 1 message (5 B)");
  expect([await api("GET", "queues/%2F/parcels"), await api("GET", "exchanges/%2F/post")]).toEqual([
    undefined,
    undefined,
  ]);
});

test("a queue's members are removed and added, by keyboard alone", async () => {
  await api("PUT", "queues/%2F/ledger", { durable: true, type: "quorum" });
  const page = await open("queues/%2F/ledger");
  const tabTo = async (target) => {
    await target.waitFor();
    const isFocused = () => target.evaluate((element) => element === document.activeElement);
    for (let presses = 0; !(await isFocused()); presses++) {
      expect(presses).toBeLessThan(40);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  };
  await tabTo(link(page, "Members"));
  await tabTo(button(page.getByRole("row", { name: "n3" }), "Remove"));
  await page.getByText("can then lose 0 nodes").waitFor();
  await tabTo(button(page.getByRole("dialog"), "Remove"));
  await firstColumn(page).toEqual(["n1", "n2"]);
  await tabTo(button(page, "Add a member"));
  await tabTo(button(page.getByRole("dialog"), "Add"));
  await firstColumn(page).toEqual(["n1", "n2", "n3"]);
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  await tabTo(button(page, "Delete"));
  await page.keyboard.press("Escape");
  expect(await page.evaluate(() => document.activeElement.textContent)).toBe("Delete");
  expect(await api("GET", "queues/%2F/ledger")).toBeDefined();
});

test("names stay text, are shown whole, and each reaches its own queue", async () => {
  const long = "odd-".padEnd(120, "x");
  const names = [
    "odd-<img src=x onerror=alert(1)>",
    "odd-a/b?c#d%2F",
    "odd-gpj\u202e.exe",
    `${long}1${long}`,
    `${long}2${long}`,
  ];
  const channel = await client("namer");
  for (const name of [...names, ".", "contents"]) await channel.assertQueue(name);
  await fill(channel, ".", ["dot"]);
  const page = await open("queues?filter=odd-");
  await firstColumn(page).toEqual(names.map((name) => name.replace("\u202e", "\\u202e")));
  expect(await page.locator("main img").count()).toBe(0);
  const isCut = (cells) => cells.some((cell) => cell.scrollWidth > cell.clientWidth + 1);
  expect(await page.locator("td .name").evaluateAll(isCut)).toBe(false);
  await link(page, names[1]).click();
  await textsOf(page, ".title > *").toEqual([names[1], "running", "classic"]);

  // A browser would make /queues/%2F/contents of /queues/%2F/./contents, and so delete the other queue.
  await go(page, "queues/%2F/.");
  await textsOf(page, "h1").toEqual(["."]);
  await confirm(page, "Purge", "deletes 1 ready message");
  expect((await channel.checkQueue(".")).messageCount).toBe(0);
  expect(await api("GET", "queues/%2F/contents")).toBeDefined();
});

test("refreshes keep the focus and the selected text", async () => {
  const channel = await client("mover");
  for (const name of ["steady-a", "steady-b"]) await channel.assertQueue(name);
  await fill(channel, "steady-a", ["1"]);
  const page = await open("queues?filter=steady&sort=-messages_ready");
  await firstColumn(page).toEqual(["steady-a", "steady-b"]);
  await link(page, "steady-b").focus();
  await fill(channel, "steady-b", ["1", "2"]);
  await firstColumn(page).toEqual(["steady-b", "steady-a"]);
  expect(await page.evaluate(() => document.activeElement.textContent)).toBe("steady-b");

  const ready = page.locator("td.number-cell").first();
  await ready.selectText();
  await page.getByText("paused for your selection").waitFor();
  await fill(channel, "steady-b", ["3"]);
  // The heartbeat goes on, and three of them outlast the time between two refreshes.
  for (let beats = 0; beats < 3; beats++) await page.waitForResponse(/api\/session$/);
  expect(await page.evaluate(() => String(getSelection()))).toBe("2");
  await page.locator("h1").click();
  await expect.poll(() => ready.textContent()).toBe("3");
});

test("a queue's page shows its largest groups, and that it is paused", async () => {
  const channel = await client("tenants");
  await channel.assertQueue("tenants", { arguments: { "x-group-header": "tenant", "x-delivery-rate": 0 } });
  await fill(channel, "tenants", ["1"]);
  await fill(channel, "tenants", ["2", "3"], { headers: { tenant: "<b>acme</b>" } });
  const page = await open("queues?filter=tenants");
  await link(page, "tenants").click();
  await firstColumn(page).toEqual(["<b>acme</b>", "without the header"]);
  await page.getByText("paused", { exact: true }).waitFor();
  await channel.deleteQueue("tenants");
});
