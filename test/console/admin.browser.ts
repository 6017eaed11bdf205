import { expect, test } from "vitest";
import {
  addEntry,
  api,
  begin,
  button,
  client,
  confirm,
  enter,
  fill,
  go,
  link,
  nodes,
  open,
  PHONE,
  shoot,
  submit,
  textsOf,
} from "./support.ts";

test("a vhost, a user and its permissions are added, changed and deleted", async () => {
  const page = await open("vhosts");
  await submit(await begin(page, "Add a vhost", { Name: "shop", "Default queue type": "quorum" }));
  expect(await api("GET", "vhosts/shop")).toMatchObject({ default_queue_type: "quorum" });
  await link(page, "Users").click();
  const form = await begin(page, "Add a user", {
    Name: "guest",
    Password: "secret",
    "Password again": "secret",
    monitoring: true,
  });
  await button(form, "Save").click();
  await form.getByText("There is a user of that name already.").waitFor();
  await enter(form, { Name: "ada" });
  await submit(form);
  await submit(await begin(page, "Grant access", { Vhost: "shop", Configure: "^ada-" }));
  await submit(await begin(page, "Limit routing keys", { Vhost: "shop", "Topic exchange": "amq.topic", Write: "^eu" }));
  await submit(await begin(page, "Edit", { policymaker: true }));
  expect(await api("GET", "users/ada")).toMatchObject({ tags: ["policymaker", "monitoring"] });
  expect(await api("GET", "permissions/shop/ada")).toMatchObject({ configure: "^ada-", read: ".*" });
  expect(await api("GET", "topic-permissions/shop/ada")).toMatchObject([{ exchange: "amq.topic", write: "^eu" }]);

  await client("ada's", `${nodes[2].url.replace("//", "//ada:secret@")}/shop`);
  await confirm(page, "Revoke", "closes 1 connection of ada");
  expect(await api("GET", "permissions/shop/ada")).toBeUndefined();
  await confirm(page, "Delete", "permissions in 0 vhosts");
  expect(await api("GET", "users/ada")).toBeUndefined();
});

test("a policy is added, shows on its queue, and is changed and deleted", async () => {
  await api("PUT", "queues/%2F/capped", { durable: true });
  const page = await open("policies");
  const fields = { Name: "cap", Pattern: "^capped$", "Key of rule": "max-length", "Value of rule": "10" };
  await submit(await begin(page, "Add a policy", fields));
  await go(page, "queues/%2F/capped?tab=policy");
  await textsOf(page, ".pairs li").toContain("max-length: 10");
  await link(page, "cap").click();
  const form = await begin(page, "Edit", { Priority: "3" });
  await addEntry(form, "rule", "overflow", "reject-publish");
  await submit(form);
  const definition = { "max-length": 10, overflow: "reject-publish" };
  expect(await api("GET", "policies/%2F/cap")).toMatchObject({ pattern: "^capped$", priority: 3, definition });
  await confirm(page, "Delete", "applies to 1 queue and 0 exchanges");
  expect(await api("GET", "policies/%2F/cap")).toBeUndefined();
});

test("a shovel is added, moves messages, keeps its hidden password through an edit, and is deleted", async () => {
  const channel = await client("feeder");
  await channel.assertQueue("quarry");
  await fill(channel, "quarry", ["1", "2"]);
  await api("PUT", "users/digger", {
    password: "spade-7",
    tags: "",
    permissions: { "/": { configure: ".*", write: ".*", read: ".*" } },
  });
  const page = await open("shovels");
  const uri = nodes[2].url.replace("//", "//digger:spade-7@");
  await submit(
    await begin(page, "Add a shovel", {
      Name: "gravel",
      "Source queue": "quarry",
      "Destination URI": uri,
      "Destination queue": "heap",
    }),
  );
  await expect.poll(async () => (await api("GET", "queues/%2F/heap"))?.messages).toBe(2);
  await page.getByRole("row", { name: "running" }).waitFor();
  await shoot(page, "desktop-shovels");
  await page.setViewportSize(PHONE);
  await shoot(page, "phone-shovels");

  const form = await begin(page, "Edit", { "Destination queue": "pile" });
  expect(await form.getByLabel("Destination URI").inputValue()).toBe(uri.replace("spade-7", "****"));
  await shoot(page, "shovel-form", {});
  await submit(form);
  await expect.poll(() => api("GET", "queues/%2F/pile")).toBeDefined();
  await button(page, "Restart").click();
  await page.getByText("Restarted shovel gravel.").waitFor();
  await confirm(page, "Delete", "0 messages under way");
  await page.getByText("No shovels.").waitFor();
});

test("an import shows what it would do before it does, and an export is downloaded", async () => {
  await api("PUT", "policies/%2F/old", { pattern: "^old", definition: { "max-length": 1 } });
  const page = await open("definitions");
  const choose = (json) =>
    page.getByLabel("File").setInputFiles({
      name: "defs.json",
      mimeType: "application/json",
      buffer: Buffer.from(`\ufeff${JSON.stringify(json)}`),
    });
  await choose({ queues: [{ name: "lost", vhost: "nowhere", durable: true }] });
  await page.getByRole("alert").getByText("nowhere").first().waitFor();
  expect(await button(page, "Import").count()).toBe(0);

  await choose({
    vhosts: [{ name: "/" }],
    policies: [{ vhost: "/", name: "old", pattern: "^old", definition: { "max-length": 2 } }],
    queues: [{ vhost: "/", name: "imported", durable: true, arguments: [] }],
  });
  await textsOf(page, "tbody td").toEqual([
    "vhosts",
    "0",
    "0",
    "1",
    "policies",
    "0",
    "1old",
    "0",
    "queues",
    "1imported",
    "0",
    "0",
  ]);
  await shoot(page, "import");
  expect(await api("GET", "queues/%2F/imported")).toBeUndefined();
  await button(page, "Import").click();
  await page.getByText("Imported defs.json.").waitFor();

  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  const { queues } = JSON.parse(Buffer.concat(await (await download.createReadStream()).toArray()));
  expect(queues.map(({ name }) => name)).toContain("imported");
});

test("recent events say who did what, and are filtered by any text in them", async () => {
  const channel = await client("night-cleaner");
  await channel.assertQueue("sweepings");
  await fill(channel, "sweepings", ["1", "2"]);
  await channel.purgeQueue("sweepings");
  const page = await open("events?filter=Night-Cleaner");
  const row = page.getByRole("row", { name: "queue purged" });
  await textsOf(row, "td").toEqual([
    expect.any(String),
    " queue purged: sweepings ",
    "messages: 2",
    expect.stringMatching(/^guestnight-cleaner, 127/),
    "n2",
  ]);
  expect((await page.locator("tbody tr").allTextContents()).filter((text) => !text.includes("night-cleaner"))).toEqual(
    [],
  );
  await link(row, "sweepings").click();
  await textsOf(page, "h1").toEqual(["sweepings"]);
});
