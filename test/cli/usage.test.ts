import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { checkBooleans } from "../../src/cli/flags.ts";
import { expectFailure, run } from "./processes.ts";

test("--version is the package's", async () => {
  const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  expect(await run(["--version"])).toEqual({ status: 0, stdout: `${version}\n`, stderr: "" });
});

test("--help names the commands", async () => {
  expect(await run(["--help"])).toMatchObject({ status: 0, stdout: expect.stringMatching(/serve.*publish.*consume/s) });
});

test.each([
  [[], "name a command"],
  [["srve"], "Did you mean serve?"],
  [["frobnicate"], "unknown command"],
  [["serve", "--prot", "1"], "Unknown argument: prot"],
  [["serve", "--\u001b[2J"], "\\u001b[2J"],
  [["publish"], "name the queue"],
  [["cluster", "frobnicate"], "unknown cluster command"],
  [["cluster", "add"], "name the node"],
  [["queue", "shrink", "n1"], "either a queue or --all"],
  [["publish", "q".repeat(256)], "1 to 255 bytes"],
  [["consume", "jobs", "--count", "1.5"], "--count must be a whole number"],
  [["consume", "jobs", "--queue-type", "stream"], "--queue-type must be classic or quorum"],
])("%j is refused in one line", async (args, cause) => {
  expectFailure(await run(args), cause);
});

test.each([
  [["serve", "--set", "default_pass", "hunter2"], "too many arguments"],
  [["serve", "--set", "hunter2"], "--set: expected key=value"],
  [["publish", "jobs", "amqp://shop:hunter2@127.0.0.1"], "too many arguments"],
  [["publish", "jobs", "--url", "shop:hunter2@127.0.0.1"], "--url must look like"],
  [["publish", "jobs", "--url", "amqp://127.0.0.1:1/hunter2@127.0.0.1"], "percent-encoded"],
])("%j is refused without showing the password", async (args, cause) => {
  const result = await run(args);
  expectFailure(result, cause);
  expect(result.stderr).not.toContain("hunter2");
});

test("a boolean's value is checked in its short forms too, and no other word is", () => {
  const check = (...words) => checkBooleans(words, { boolean: ["autoack"], alias: { autoack: ["a"] } });
  for (const word of ["-a=yes", "-a1", "-ba=1"]) expect(check(word)).toBe("-a takes true, false or no value");
  expect(check("-a", "-a=false", "-x1", "--size=1", "a=1", "--", "--autoack=1")).toBe(true);
});
