import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";

test("the page and all that it refers to come from the broker, under a strict policy", async () => {
  const { managementUrl } = await startBroker();
  const urls = new Set([`${managementUrl}/`]);
  for (const url of urls) {
    const response = await fetch(url);
    expect([new URL(url).origin, response.status], url).toEqual([managementUrl, 200]);
    expect(response.headers.get("content-security-policy")).toMatch(
      /^default-src 'none';(?!.*unsafe).*frame-ancestors 'none'/,
    );
    expect(response.headers.has("set-cookie")).toBe(false);
    for (const [, path] of (await response.text()).matchAll(/(?:src=|href=|from )"([^"]+)"/g))
      urls.add(new URL(path, url).href);
  }
  expect([...urls]).toContain(`${managementUrl}/flow/figures.js`);
});

test.each(["missing.js", "..%2Froutes.js", "tsconfig.json"])("%s is not served", async (file) => {
  const { managementUrl } = await startBroker();
  expect((await fetch(`${managementUrl}/dashboard/page/${file}`)).status).toBe(404);
});
