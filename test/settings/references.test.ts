import { expect, test } from "vitest";
import { loadSettings } from "../../src/settings/load.ts";
import { serve } from "../cli/processes.ts";
import { openConnection } from "../support/clients.ts";
import { loadLines, writeFiles } from "./support.ts";

function load(content, environment = {}, files = {}) {
  return loadSettings({ file: writeFiles({ "weir.conf": content, ...files })("weir.conf"), environment });
}

test("the password is what the variable holds, and not its name", async () => {
  const file = writeFiles({ "weir.conf": "default_user = shop\ndefault_pass = $(SECRET)" })("weir.conf");
  const { url } = await serve(["--config", file], { env: { SECRET: "hunter2" } });
  await openConnection(url.replace("//", "//shop:hunter2@"));
  await expect(openConnection(url.replace("//", "//shop:$(SECRET)@"))).rejects.toThrow("403");
});

test.each([
  ["a-$(A)-$( B )$(EMPTY)", "a-1-2"],
  ["'$(A) #$(B)'", "1 #2"],
  ["$(ODD)", " $& $(A) #'"],
  ["$A $ (A) $(A", "$A $ (A) $(A"],
  ["$(default_user)!", "shop-1!"],
])("%s is filled in as %j", (value, filled) => {
  const environment = { A: "1", B: "2", EMPTY: "", ODD: " $& $(A) #'" };
  expect(load(`default_pass = ${value}\ndefault_user = shop-$(A)`, environment).default_pass).toBe(filled);
});

test("numbers, lists and --set are filled in too, and a variable's own value is not", () => {
  const environment = { N: "7", M: "EXTERNAL", WEIR_DEFAULT_PASS: "$(N)" };
  expect(loadLines(["heartbeat=$(N)", "auth_mechanisms.1=$(M)"], { environment })).toMatchObject({
    heartbeat: 7,
    auth_mechanisms: ["EXTERNAL"],
    default_pass: "$(N)",
  });
});

test("a value can come from a file, without its line break", () => {
  expect(load("default_pass = $(<secrets/pass)", {}, { "secrets/pass": "a $(b) #c\r\n" }).default_pass).toBe(
    "a $(b) #c",
  );
});

const doubling = Array.from({ length: 15 }, (_, i) => `log.k${i} = $(log.k${i + 1})$(log.k${i + 1})`).join("\n");

test.each([
  ["default_pass = a$(UNSET)", "weir.conf:1: the value of default_pass needs the variable UNSET, which is not set"],
  ["log.file = $(constructor)", "needs the variable constructor"],
  ["default_pass = $(EMPTY)", "default_pass must be text of 1 to"],
  ["default_pass = $(hunter2!)", "has a $(...) that names no variable"],
  ["default_pass = $(<absent)", "absent: ENOENT"],
  ["default_pass = $(default_user)\ndefault_user = $(default_pass)", "refers to itself"],
  [`${doubling}\nlog.k15 = 0123456789`, "grows by more than"],
  ["default_pass = encrypted:hunter2", "weir.conf:1: Weir cannot decrypt the value of default_pass"],
  ["ssl_options.password = $(LOCKED)", "cannot decrypt the value of ssl_options.password"],
])("%j stops the start", (content, message) => {
  const attempt = () => load(content, { EMPTY: "", LOCKED: "encrypted:hunter2" });
  expect(attempt).toThrow(message);
  expect(attempt).not.toThrow("hunter2");
});
