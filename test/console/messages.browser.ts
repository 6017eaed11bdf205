import { expect, test } from "vitest";
import { range } from "../support/clients.ts";
import { begin, button, client, enter, fill, link, open, shoot, submit, textsOf } from "./support.ts";

test("dead letters are browsed, searched, selected, copied, deleted and moved back", async () => {
  const channel = await client("refunder");
  for (const name of ["refunds.dead", "refunds.kept"]) await channel.assertQueue(name);
  await channel.assertQueue("refunds", { deadLetterExchange: "", deadLetterRoutingKey: "refunds.dead" });
  const bodies = range(1, 300).map(
    (number) => `{"refund":${number},"note":"${number === 277 ? "<b>poison</b>" : "fine"}"}`,
  );
  await fill(channel, "refunds", bodies, { headers: { tenant: "acme" } });
  const { consumerTag } = await channel.consume("refunds", (message) => channel.reject(message, false));
  const countIn = (queue) => expect.poll(async () => (await channel.checkQueue(queue)).messageCount);
  await countIn("refunds.dead").toBe(300);
  await channel.cancel(consumerTag);

  const page = await open("queues/%2F/refunds.dead");
  const shown = () => textsOf(page, ".preview");
  const run = async (label, fields, warning) => {
    const dialog = await begin(page, label, fields);
    await button(dialog, "Count them").dblclick({ delay: 100 });
    await textsOf(dialog, ".notice").toEqual([expect.stringContaining(warning)]);
    await shoot(page, "job", {});
    await submit(dialog);
  };
  await link(page, "Messages").click();
  await shown().toEqual(bodies.slice(0, 25));
  await button(page, "Next").click();
  await shown().toEqual(bodies.slice(25, 50));

  await page.getByText("More filters").click();
  await enter(page, { "Text in the body": "poison", Header: "tenant=acme", "Reason of death": "expired" });
  await button(page, "Search").click();
  await page.getByText("No message matches.").waitFor();
  await enter(page, { "Reason of death": "rejected", "Entered since": "2020-01-01T00:00" });
  await button(page, "Search").click();
  await shown().toEqual([bodies[276]]);
  await page.reload();
  await shown().toEqual([bodies[276]]);
  expect(await page.getByLabel("Entered since").inputValue()).toMatch(/^2020-01-01T00:00/);
  await page.locator("td button").click();
  await textsOf(page, "dialog pre").toEqual([bodies[276]]);
  await page.getByText("rejected in refunds, 1 time").waitFor();
  await shoot(page, "message", {});
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download the body").click()]);
  expect(Buffer.concat(await (await download.createReadStream()).toArray()).toString()).toBe(bodies[276]);
  await page.keyboard.press("Escape");

  await run("Copy all that match", { Queue: "refunds.kept" }, "This copies 1 message to refunds.kept.");
  await countIn("refunds.kept").toBe(1);
  await page.getByText("Copied 1 message to refunds.kept").waitFor();
  await shoot(page, "search");
  await link(page, "Messages").click();
  await shown().toEqual(bodies.slice(0, 25));
  expect(await page.getByLabel("Text in the body").inputValue()).toBe("");
  for (const row of [0, 2]) await page.locator("td input").nth(row).check();
  await run("Delete 2 selected", {}, "This deletes 2 messages, and cannot be undone.");
  await shown().toEqual([bodies[1], ...bodies.slice(3, 27)]);
  await run("Move all", { Target: "origin" }, "This moves 298 messages to refunds.");
  await page.getByText("The queue is empty.").waitFor();
  await countIn("refunds").toBe(298);
});
