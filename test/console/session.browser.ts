import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { api, button, firstColumn, go, link, logIn, nodes, open, shoot, textsOf, visit } from "./support.ts";

test("a reload keeps the login, the page, the filter and the order, and logging out ends the session", async () => {
  // Without the slash at the end of the prefix, too.
  const page = await visit("exchanges?vhost=%2F", nodes[0].consoleUrl.slice(0, -1));
  await logIn(page, "guest", "wrong");
  await textsOf(page, "[role=alert]").toEqual(["Login failed"]);
  await shoot(page, "login");
  await logIn(page);
  await page.getByLabel("Filter exchanges").fill("amq.");
  const reversed = (await api("GET", "exchanges/%2F?name=amq.")).map(({ name }) => name).reverse();
  await button(page, "Name").click();
  await firstColumn(page).toEqual(reversed);
  await page.reload();
  await firstColumn(page).toEqual(reversed);
  expect(await page.getByLabel("Filter exchanges").inputValue()).toBe("amq.");

  const stored = await page.evaluate(() => Object.values({ ...localStorage, ...sessionStorage }));
  expect(stored).toEqual([expect.not.stringMatching(/guest|Z3Vlc3Q/)]);
  expect(await page.context().cookies()).toEqual([]);
  const statusWithToken = async () =>
    (await fetch(`${nodes[1].consoleUrl}api/whoami`, { headers: { authorization: `Bearer ${stored[0]}` } })).status;
  expect(await statusWithToken()).toBe(200);
  await button(page, "Log out").click();
  await button(page, "Log in").waitFor();
  await expect.poll(statusWithToken).toBe(401);
});

test("a page on another port of the same host gets nothing of the login", async () => {
  const page = await open("");
  const seen = [];
  const site = createServer(({ headers }, response) => seen.push(headers) && response.end("another site"));
  await once(site.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void site.close());
  const other = await page.context().newPage();
  await other.goto(`http://127.0.0.1:${site.address().port}`);
  const url = `${nodes[0].consoleUrl}api/definitions`;
  const body = JSON.stringify({ vhosts: [{ name: "from-another-site" }] });
  const [request] = await Promise.all([
    other.waitForRequest(url),
    other.evaluate(
      (sent) =>
        fetch(sent.url, { method: "POST", body: sent.body, mode: "no-cors", credentials: "include" }).catch(() => {}),
      { url, body },
    ),
  ]);
  const headerNames = [await request.allHeaders(), ...seen].flatMap(Object.keys);
  expect(headerNames.filter((name) => /authorization|cookie/.test(name))).toEqual([]);
  expect(await other.evaluate(() => localStorage.length)).toBe(0);
  expect(await api("GET", "vhosts/from-another-site")).toBeUndefined();
});

test("a user is offered only what it may do, and a new password ends its session", async () => {
  const permissions = { "/": { configure: "^own-", write: "^$", read: "^own-" } };
  await api("PUT", "users/clerk", { password: "clerk", tags: "management", permissions });
  for (const queue of ["own-tray", "foreign-tray"]) await api("PUT", `queues/%2F/${queue}`, { durable: true });
  const page = await open("queues/%2F/own-tray", "clerk");
  await textsOf(page, ".heading button").toEqual(["Purge", "Delete"]);
  await link(page, "Messages").click();
  await textsOf(page, ".list > .toolbar > button").toEqual(["Delete all"]);
  expect(await page.locator(".top nav a").allTextContents()).not.toContain("Nodes");

  await Promise.all([page.waitForResponse(/session\/vhosts\/%2F\/foreign-tray/), go(page, "queues/%2F/foreign-tray")]);
  await textsOf(page, ".tabs a").toEqual(["Overview", "Consumers", "Bindings", "Policy", "Members"]);
  expect(await page.locator(".heading button").count()).toBe(0);
  await link(page, "Admin").click();
  await textsOf(page, ".tabs a").toEqual(["Policies", "Operator policies"]);
  expect(await page.locator(".heading button").count()).toBe(0);
  await go(page, "users");
  await page.getByText("not open to you").waitFor();

  await api("PUT", "users/clerk", { password: "another" });
  await page.getByText("Your session has ended").waitFor();
});

test("the console works over TLS, and its session stays off the plain port", async () => {
  const page = await open("exchanges?vhost=%2F", "guest", nodes[0].secureUrl);
  await firstColumn(page).toContain("amq.direct");
  const plain = await page.context().newPage();
  await plain.goto(nodes[0].consoleUrl);
  await plain.getByLabel("Password").waitFor();
  expect(await plain.evaluate(() => localStorage.length)).toBe(0);
  expect(await page.context().cookies()).toEqual([]);
});
