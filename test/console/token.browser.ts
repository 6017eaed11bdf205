import { expect, test } from "vitest";
import { inSeconds } from "../oauth/issuer.ts";
import { connectWith, movableWallClock, startWithIssuer } from "../oauth/support.ts";
import { button, textsOf, visit } from "./support.ts";

test("the console takes a token, keeps none of it, and returns to the login when it expires", async () => {
  const pass = movableWallClock();
  const { issuer, broker } = await startWithIssuer();
  const page = await visit("", `${broker.managementUrl}/`);
  const logIn = async (token) => {
    await page.getByLabel("Access token").fill(token);
    await page.keyboard.press("Enter");
  };
  await button(page, "Use a token").click();
  await logIn(issuer.token({ aud: "other" }));
  await textsOf(page, "[role=alert]").toEqual(["Login failed"]);
  await logIn(`Bearer ${issuer.token({ exp: inSeconds(600) })}`);
  await textsOf(page, ".whose").toEqual(["ada on weir,"]);
  expect(await page.evaluate(() => JSON.stringify({ ...localStorage }))).not.toContain("eyJhbGci");
  pass(601);
  await page.getByText("Your session has ended").waitFor();
});

test("the link to a token's user leads to a page that says what it is, and back to its connections", async () => {
  const { issuer, broker } = await startWithIssuer();
  await connectWith(broker, issuer.token({ sub: "billing" }));
  const page = await visit("connections", `${broker.managementUrl}/`);
  await button(page, "Use a token").click();
  await page.getByLabel("Access token").fill(issuer.token());
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "billing" }).click();
  await page.getByText("An OAuth 2 token can name one").waitFor();
  await page.getByRole("link", { name: "Show them" }).click();
  await page.getByRole("link", { name: "billing" }).waitFor();
});
