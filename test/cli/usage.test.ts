import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Verbs } from "../../src/cli/command-line/command.ts";
import { dispatch } from "../../src/cli/command-line/dispatch.ts";
import { integerFlag, rest, switchFlag, textFlag } from "../../src/cli/command-line/flags.ts";
import { commandHelp } from "../../src/cli/command-line/help.ts";
import { parseWords } from "../../src/cli/command-line/parse.ts";
import { tableFlag, timeFlag } from "../../src/cli/command-line/value-flags.ts";
import { COMMANDS } from "../../src/cli/commands/index.ts";
import { expectFailure, run } from "./processes.ts";

test("--version is the package's", async () => {
  const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  expect(await run(["--version"])).toEqual({ status: 0, stdout: `${version}\n`, stderr: "" });
});

test("--help names the commands", async () => {
  expect(await run(["--help"])).toMatchObject({ status: 0, stdout: expect.stringMatching(/serve.*publish.*consume/s) });
});

test("a mistake is one line on stderr, with its control characters escaped", async () => {
  expectFailure(await run(["serve", "--\u001b[2J"]), "unknown flag --\\u001b[2J (see weir serve --help)");
});

test.each([
  ["", "name a command (see weir --help)"],
  ["srve", "unknown command 'weir srve'; did you mean serve? (see weir --help)"],
  ["queues list", "did you mean queue?"],
  ["frobnicate", "unknown command 'weir frobnicate' (see weir --help)"],
  ["constructor", "unknown command 'weir constructor'"],
  ["amqp://shop:hunter2@host", /^unknown command \(see/],
  ["cluster", "name a command; weir cluster takes status, add, forget or replace (see weir cluster --help)"],
  ["cluster frobnicate", "unknown command 'weir cluster frobnicate'; weir cluster takes status,"],
  ["user declare x", "unknown command 'weir user declare'; weir user takes list,"],
  ["queue show x", "unknown command 'weir queue show'; weir queue takes list,"],
  ["queue lsit", "did you mean list? (see weir queue --help)"],
  ["serve --prot 1", "unknown flag --prot (see weir serve --help)"],
  ["status --pasword=hunter2", /^unknown flag --pasword; did you mean --password\? \(see weir status --help\)$/],
  ["status --url --user ann", "--url needs a value"],
  ["cluster add", "the argument NODE is missing (see weir cluster add --help)"],
  ["-p shop queue --user=ann purge", "the argument QUEUE is missing (see weir queue purge --help)"],
  ["queue shrink n1", "either a queue or --all"],
  [`publish ${"q".repeat(256)}`, "1 to 255 bytes"],
  ["queue move dead", "give either --to QUEUE or --to-origin (see weir queue move --help)"],
  ["queue copy dead --to a --to-origin", "give either --to QUEUE or --to-origin"],
  ["queue discard dead", "give a filter, --id or --count; to discard all messages, use weir queue purge"],
  ["queue discard dead --contains=", "--contains needs a text that is not empty"],
  ["queue peek dead --id 1 --reason expired", "--id takes no filter"],
  ["queue peek dead --reason bored", "--reason must be rejected, expired, maxlen or delivery_limit"],
  ["publish", "name a queue, or give --exchange"],
  ["publish jobs -e events", "give either a queue or --exchange"],
  ["publish jobs -k key", "need --exchange"],
  ["publish jobs --property colour=red", "there is no --property colour; it takes content_type,"],
  ["publish jobs --property priority=256", "from 0 to 255"],
  [`publish jobs --property type=${"t".repeat(256)}`, "type is longer than 255 bytes"],
  ["publish jobs -H tenant", "-H must look like NAME=VALUE"],
  ["publish jobs -H list=[1,", "-H list starts like JSON, and is not valid JSON"],
  ["queue declare jobs --type classic -a x-queue-type=quorum", "give either --type or"],
  ["consume jobs --count 1.5", '--count must be a whole number of at least 1, not "1.5"'],
  ["consume jobs --queue-type stream", "--queue-type must be classic or quorum"],
])("weir %s is refused", async (line, cause) => {
  await expect(dispatch({ name: "weir", commands: COMMANDS }, line.split(" ").filter(Boolean))).rejects.toThrow(cause);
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

const SYNTAX = {
  positionals: { word: rest("") },
  flags: {
    autoack: { ...switchFlag(""), short: "a" },
    size: { ...integerFlag(0, 99, ""), short: "s", aliases: ["bytes"] },
    text: textFlag("TEXT", ""),
  },
};

test.each([
  ["-a 007", { autoack: true, size: undefined, word: ["007"] }],
  ["-a -a=false", { autoack: false }],
  ["-as5", { autoack: true, size: 5 }],
  ["-s=5", { size: 5 }],
  ["-s 5 --bytes 6", { size: 6 }],
  ["--text -1 a", { text: "-1", word: ["a"] }],
  ["--text=--size", { text: "--size" }],
  ["-- --autoack=1 -s=5", { autoack: false, word: ["--autoack=1", "-s=5"] }],
])("%s is understood", (line, values) => {
  expect(parseWords(line.split(" "), SYNTAX)).toMatchObject(values);
});

test.each(["-a=yes", "--autoack=1", "--autoack="])("%s does not pass for true or false", (word) => {
  expect(() => parseWords([word], SYNTAX)).toThrow("takes true, false or no value");
});

test.each([
  ["5", 5],
  ["-0.5", -0.5],
  ["true", true],
  ['"5"', "5"],
  ['["a", 1]', ["a", 1]],
  ...["", "007", "1.10", "1e3", "1,2", "a=b", "1".repeat(30)].map((text) => [text, text]),
])("the value %j of a header or an argument is %j", (text, value) => {
  expect(tableFlag("").read(`name=${text}`, "-a", { other: 1 })).toEqual({ other: 1, name: value });
});

test("a time is an age, a date or milliseconds, and a number that could mean something else is refused", () => {
  const read = (text) => timeFlag("").read(text, "--since");
  const before = Date.now();
  expect(read("2h") + 7_200_000).toSatisfy((now) => now >= before && now <= Date.now());
  expect(["2026-03-01T10:30:00+01:00", "1772357400000"].map(read)).toEqual([1772357400000, 1772357400000]);
  for (const text of ["2026", "1772357400", "2026-13-01", "yesterday"])
    expect(() => read(text)).toThrow("--since must");
});

test("every command has a help that names all it takes, within 100 columns", async () => {
  for (const top of Object.values(COMMANDS)) {
    const loaded = await top.load();
    for (const command of loaded instanceof Verbs ? Object.values(loaded.commands) : [loaded]) {
      const help = commandHelp("weir", command);
      for (const flag of Object.keys(command.flags ?? {})) expect(help).toContain(`--${flag}`);
      expect(help.split("\n").filter((line) => line.length > 100)).toEqual([]);
    }
  }
});

test.each([
  ["--help", /^Usage: weir COMMAND/, /node_modules|\/(amqp|api|admin|daemon)\//],
  ["help queue", /^Usage: weir queue COMMAND/, /node_modules\/(?!lossless-json)|\/(perf|daemon|catalog)\//],
  ["serve -h", /^Usage: weir serve \[FLAGS\]/, /node_modules|\/(perf|client|api)\//],
])("weir %s loads only its own code", async (line, help, foreign) => {
  const hooks = `import { writeSync } from "node:fs";
    export const load = (url, context, next) => (writeSync(2, url + "\\n"), next(url, context));`;
  const asUrl = (code) => `data:text/javascript,${encodeURIComponent(code)}`;
  const register = `import { register } from "node:module"; register(${JSON.stringify(asUrl(hooks))});`;
  const { stdout, stderr } = await run(line.split(" "), "", { nodeArgs: ["--import", asUrl(register)] });
  const modules = stderr.split("\n").map((url) => url.replace(new URL("../..", import.meta.url).href, "/"));
  expect(stdout).toMatch(help);
  expect(modules).toContain("/dist/cli/main.js");
  // The parser itself needs this one, for its suggestions.
  expect(modules.filter((module) => foreign.test(module) && !module.includes("fastest-levenshtein"))).toEqual([]);
});
