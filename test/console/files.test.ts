import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";

test.each(["", "/ops/weir"])(
  "under the prefix '%s', the page and its files come from the broker, with a strict policy",
  async (prefix) => {
    const { managementUrl } = await startBroker(prefix ? { "management.path_prefix": "ops/weir/" } : {});
    const page = await fetch(`${managementUrl}${prefix}`);
    expect(page.url).toBe(`${managementUrl}${prefix}/`);
    const paths = [...(await page.text()).matchAll(/(?:src|href)="([^"]+)"/g)].map(([, path]) => path);
    expect(paths).toEqual(["icon.svg", "console.css", "console.js"]);
    for (const response of [page, ...(await Promise.all(paths.map((path) => fetch(new URL(path, page.url)))))]) {
      expect(response.status, response.url).toBe(200);
      expect(response.headers.get("content-security-policy")).toMatch(
        /^default-src 'none';(?!.*unsafe).*frame-ancestors 'none'/,
      );
      expect(response.headers.has("set-cookie")).toBe(false);
    }
    for (const base of ["", prefix])
      expect((await fetch(`${managementUrl}${base}/api/health/checks/is-in-service`)).status).toBe(200);
  },
);

test("nothing but the bundle is served", async () => {
  const { managementUrl } = await startBroker();
  for (const file of ["missing.js", "..%2Froutes.js", "page/tsconfig.json"]) {
    expect((await fetch(`${managementUrl}/${file}`)).status, file).toBe(404);
  }
});
