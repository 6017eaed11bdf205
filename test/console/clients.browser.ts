import { once } from "node:events";
import { expect, test } from "vitest";
import { client, confirm, fill, firstColumn, link, open, textsOf } from "./support.ts";

test("a connection is found by its client's name, leads to its consumer, queue and node, and is closed", async () => {
  const [worker] = await Promise.all([client("Invoice worker"), client("bystander")]);
  await worker.assertQueue("unpaid");
  await fill(worker, "unpaid", ["1", "2", "3"]);
  await worker.consume("unpaid", () => {}, { consumerTag: "tag/1" });
  const page = await open("connections");
  const heading = () => textsOf(page, "h1");
  await page.getByLabel("Filter connections").fill("invoice");
  await firstColumn(page).toEqual(["Invoice worker"]);
  await link(page, "Invoice worker").click();
  await link(page, "Channels").click();
  await firstColumn(page).toEqual(["1"]);
  await link(page.locator("main"), "Consumers").click();
  await link(page, "tag/1").click();
  await textsOf(page, ".stats dd").toEqual(["3", expect.stringMatching(/^[\d,]+ m?s$/), "none"]);
  await link(page, "n2").click();
  await heading().toEqual(["n2"]);
  await page.goBack();
  await link(page, "unpaid").click();
  await heading().toEqual(["unpaid"]);
  await link(page.locator("main"), "Consumers").click();
  await textsOf(page, "tbody td:nth-child(-n+2)").toEqual(["tag/1", "Invoice worker"]);

  await link(page.locator(".top"), "Consumers").click();
  await heading().toEqual(["Consumers"]);
  await page.getByLabel("Filter consumers").fill("bystander");
  await page.getByText("No consumers match the filter.").waitFor();
  await page.getByLabel("Filter consumers").fill("invoice w");
  await link(page, "Invoice worker").click();
  const closed = once(worker.connection, "close");
  await confirm(page, "Close the connection", "1 channel with 1 consumer, requeues 3 unacknowledged messages", {
    Reason: "stuck",
  });
  expect(String(await closed)).toContain("stuck");
  await firstColumn(page).toContain("bystander");
  await firstColumn(page).not.toContain("Invoice worker");
});
