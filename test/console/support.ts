// Drives the console as a user does: by the names of its buttons, links and fields.
import { connect } from "amqplib";
import { chromium } from "playwright-core";
import { expect, inject, onTestFinished } from "vitest";

export const nodes = inject("nodes");
export const EVERYTHING = { configure: ".*", write: ".*", read: ".*" };
export const DESKTOP = { width: 1400, height: 900 };
export const PHONE = { width: 390, height: 800 };

const browser = await chromium.connect(inject("browserEndpoint"));

/** Calls the HTTP API as guest. It must succeed, or else not find the object, which gives undefined. */
export async function api(method, path, json) {
  const headers = { authorization: `Basic ${btoa("guest:guest")}` };
  const response = await fetch(`${nodes[0].consoleUrl}api/${path}`, { method, headers, body: JSON.stringify(json) });
  const text = await response.text();
  if (response.status === 404 && method === "GET") return undefined;
  expect(response.ok, `${method} ${path}: ${text}`).toBe(true);
  return text === "" ? undefined : JSON.parse(text);
}

/** A channel in confirm mode, of a client with this `connection_name`. */
export async function client(name, url = nodes[1].url) {
  const connection = await connect(url, { clientProperties: { connection_name: name }, noDelay: true });
  connection.on("error", () => {});
  onTestFinished(() => connection.close().catch(() => {}));
  return (await connection.createConfirmChannel()).on("error", () => {});
}

export async function fill(channel, queue, bodies, options = {}) {
  for (const body of bodies) channel.sendToQueue(queue, Buffer.from(body), options);
  await channel.waitForConfirms();
}

/** A new browser profile at the login form. A script error, a refusal by the policy or a request to anywhere else fails the test. */
export async function visit(fragment = "", url = nodes[0].consoleUrl) {
  const context = await browser.newContext({ viewport: DESKTOP, reducedMotion: "reduce", ignoreHTTPSErrors: true });
  context.setDefaultTimeout(10_000);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url.replace(/\/$/, "")) || faults.push(request.url()));
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") await shoot(page, `failed-${task.name.slice(0, 30).replace(/\W+/g, "-")}`);
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${url}#/${fragment}`);
  return page;
}

export async function logIn(page, user = "guest", password = user) {
  await page.getByLabel("User").fill(user);
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
}

export async function open(fragment, user = "guest", url = undefined) {
  const page = await visit(fragment, url);
  await logIn(page, user);
  await page.locator(".liveness").waitFor();
  return page;
}

export function go(page, fragment) {
  return page.evaluate((hash) => void location.assign(hash), `#/${fragment}`);
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: true });
export const textsOf = (page, selector) => expect.poll(() => page.locator(selector).allTextContents());
export const firstColumn = (page) => textsOf(page, "tbody td:first-child");

/** Fills in fields by their labels. */
export async function enter(scope, fields) {
  for (const [label, value] of Object.entries(fields)) {
    const field = scope.getByLabel(label, { exact: true }).last();
    if (typeof value === "boolean") await field.setChecked(value);
    else if (await field.evaluate(({ tagName }) => tagName === "SELECT")) await field.selectOption(value);
    else await field.fill(value);
  }
}

/** Presses a button that opens a dialog, and fills that in. */
export async function begin(page, label, fields = {}) {
  await button(page.locator("main"), label).first().click();
  const dialog = page.getByRole("dialog");
  await enter(dialog, fields);
  return dialog;
}

export async function addEntry(dialog, noun, key, value) {
  await button(dialog, `+ Add ${noun}`).click();
  await enter(dialog, { [`Key of ${noun}`]: key, [`Value of ${noun}`]: value });
}

/** Submits a dialog, which must then close. */
export async function submit(dialog) {
  await dialog.locator("[type=submit]").click();
  await dialog.waitFor({ state: "hidden" });
}

/** Does something that destroys, which must first say this. */
export async function confirm(page, label, warning, fields = {}) {
  const dialog = await begin(page, label, fields);
  await textsOf(dialog, ".notice").toEqual([expect.stringContaining(warning)]);
  await submit(dialog);
}

/** With SCREENSHOTS set to a directory, leaves a picture there. */
export async function shoot(page, name, options = { fullPage: true }) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, ...options });
}
