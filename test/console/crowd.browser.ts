import { expect, test } from "vitest";
import { range } from "../support/clients.ts";
import { api, button, client, confirm, fill, firstColumn, go, nodes, open, textsOf } from "./support.ts";

test("10,000 queues are paged, sorted and filtered by the broker, and deleted with their vhost", async () => {
  await api("PUT", "vhosts/crowd");
  await api("POST", "definitions/crowd", {
    queues: range(10_001, 20_000).map((number) => ({ name: `q${number}`, durable: true })),
  });
  await fill(await client("crowder", `${nodes[1].url}/crowd`), "q15000", ["1", "2", "3"]);
  const page = await open("queues");
  const first = () => textsOf(page, "tbody tr:first-child td:first-child");
  await page.getByLabel("Vhost").selectOption("crowd");
  await textsOf(page, ".position").toEqual(["10,000 queues, page 1 of 200"]);
  expect(await page.locator("tbody tr").count()).toBe(50);
  await page.getByLabel("Next page").click();
  await first().toEqual(["q10051"]);
  await button(page, "Ready").click();
  await first().toEqual(["q15000"]);
  await page.getByLabel("Filter queues").fill("q19999");
  await firstColumn(page).toEqual(["q19999"]);
  await go(page, "vhosts/crowd");
  await page.getByText("Default queue type").waitFor();
  await confirm(page, "Delete", "deletes 10,000 queues with 3 messages", { "Type its name to confirm": "crowd" });
  expect(await api("GET", "vhosts/crowd")).toBeUndefined();
});
