import { expect, test } from "vitest";
import { inSeconds } from "../oauth/issuer.ts";
import { movableWallClock, startWithIssuer } from "../oauth/support.ts";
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
