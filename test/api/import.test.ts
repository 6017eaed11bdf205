import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { refusal } from "../../src/amqp/errors.ts";
import { applyImport } from "../../src/broker/definitions/import.ts";
import { readJson } from "../../src/broker/definitions/json.ts";
import { readLargeJson } from "../../src/broker/definitions/large-json.ts";
import { run } from "../cli/processes.ts";
import { startBroker } from "../support/broker.ts";
import { range } from "../support/clients.ts";
import { temporaryDirectory } from "../support/processes.ts";
import { clientOf, definitions, EVERYTHING } from "./support.ts";

const vhost = "/";
const bindings = (count) =>
  range(1, count).map((number) => ({
    vhost,
    source: "amq.topic",
    destination: "q",
    destination_type: "queue",
    routing_key: `k.${number}`,
    arguments: {},
  }));

test("a missing durable is true in an import, and false in a PUT", async () => {
  const api = clientOf(await startBroker());
  await api.post("/definitions", { queues: [{ vhost, name: "a" }], exchanges: [{ vhost, name: "a", type: "topic" }] });
  for (const kind of ["queues", "exchanges"]) {
    await api.put(`/${kind}/%2F/b`, kind === "exchanges" ? { type: "topic" } : {});
    expect(await api.get(`/${kind}/%2F/a`)).toMatchObject({ durable: true, auto_delete: false });
    expect(await api.get(`/${kind}/%2F/b`)).toMatchObject({ durable: false });
  }
});

test("an imported user has the password that is given or none, and keeps its other limits", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const logsIn = async (login) => (await clientOf(broker, login).status("GET", "/users")) === 200;
  const md5 = Buffer.concat([Buffer.from("salt"), createHash("md5").update("saltsecret").digest()]).toString("base64");
  const old = { name: "ann", password_hash: md5, administrator: true, limits: { "max-connections": 3 } };
  await api.post("/definitions", { users: [old] });
  expect(await logsIn("ann:secret")).toBe(true);

  await api.post("/definitions", { users: [{ name: "ann", tags: "administrator", limits: { "max-channels": 4 } }] });
  expect(await logsIn("ann:secret")).toBe(false);
  expect((await api.get("/users/ann")).limits).toEqual({ "max-connections": 3, "max-channels": 4 });
});

test("whoever imports gets into a new vhost, unless the file says otherwise, and into no old one", async () => {
  const api = clientOf(await startBroker());
  await api.put("/vhosts/old");
  await api.delete("/permissions/old/guest");
  await api.put("/vhost-limits/old/max-queues", { value: 5 });
  const narrow = { vhost: "narrow", user: "guest", configure: "", write: "", read: ".*" };
  const vhosts = ["old", "new", "narrow"].map((name) => ({ name, limits: [] }));
  await api.post("/definitions", { vhosts, permissions: [narrow] });
  expect(await api.get("/permissions")).toEqual([
    { vhost, user: "guest", ...EVERYTHING },
    narrow,
    { vhost: "new", user: "guest", ...EVERYTHING },
  ]);
  expect(await api.get("/vhost-limits")).toEqual([{ vhost: "old", value: { "max-queues": 5 } }]);
});

test("all that is refused is listed by name, and a dry run changes nothing", async () => {
  const broker = await startBroker();
  const before = await clientOf(broker).get("/definitions");
  const weir = (json, ...flags) => {
    const file = join(temporaryDirectory(), "definitions.json");
    writeFileSync(file, JSON.stringify(json));
    return run(["definitions", "import", file, "--url", broker.managementUrl, ...flags]);
  };
  const wrong = {
    users: [{ name: "ann", password: "hunter2", password_hash: "hunter2" }, null],
    parameters: [{ vhost, component: "federation-upstream", name: "away", value: {} }],
    policies: [{ vhost, name: "ha", pattern: "", definition: { "ha-mode": "all" } }],
    exchanges: [{ vhost, name: "later", type: "x-unheard-of" }],
    queues: [
      { vhost, name: "fine" },
      { vhost, name: "q", arguments: { "x-queue-type": "stream" } },
      { vhost, name: "odd", durable: "perhaps" },
    ],
    bindings: bindings(1),
  };
  for (const flags of [[], ["--dry-run"]]) {
    const { status, stderr } = await weir(wrong, ...flags);
    expect(stderr.trimEnd().split("\n")).toEqual(
      [
        "user 'ann': .*both a password",
        "users\\[1\\]: ",
        "parameter 'away' in vhost '/': .*'federation-upstream'",
        "queue 'odd' in vhost '/': durable: must be true or false",
        "policy 'ha' in vhost '/': .*mirrored",
        "exchange 'later' in vhost '/': unknown exchange type",
        "queue 'q' in vhost '/': .*'stream'",
        "binding from 'amq.topic' to 'q' with key 'k.1' in vhost '/': no queue 'q'",
        "cannot import .*: 8 parts are refused$",
      ].map((line) => expect.stringMatching(`^weir: ${line}`)),
    );
    expect([status, stderr.includes("hunter2")]).toEqual([1, false]);
  }
  expect(await weir(definitions(), "--dry-run")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("can be"),
  });
  expect(await clientOf(broker).get("/definitions")).toEqual(before);
});

test("an import of many batches changes nothing if any part is refused, and otherwise arrives whole", async () => {
  const api = clientOf(await startBroker());
  const many = bindings(1500);
  const { body } = await api.attempt("POST", "/definitions", { bindings: many });
  expect([body.refusals.length, body.refusal_count]).toEqual([1000, 1500]);
  expect(body.reason).toMatch(/; and 500 more$/);

  const queues = [{ vhost, name: "q" }];
  expect(await api.status("POST", "/definitions", { queues, bindings: [...many, { ...many[0], source: "x" }] })).toBe(
    400,
  );
  expect(await api.get("/queues")).toEqual([]);
  await api.post("/definitions", { queues, bindings: many });
  expect((await api.get("/definitions")).bindings).toEqual(many);
});

test("an import that a later change cuts short says how far it got", async () => {
  const commands = range(1, 400).map((number) => ({ kind: "add-vhost", name: `v${number}` }));
  const applied = [];
  const change = async (batch) => {
    if (applied.length > 0) throw refusal("no room");
    applied.push(...batch.commands);
  };
  await expect(applyImport(commands, change)).rejects.toThrow("stopped at 25%, and can be repeated: no room");
  expect(applied).toEqual(commands.slice(0, 100));
});

test("definitions come as a form too", async () => {
  const broker = await startBroker();
  const post = async (route, body, headers = {}) => {
    const authorization = `Basic ${btoa("guest:guest")}`;
    const url = `${new URL(broker.managementUrl).origin}/api${route}`;
    const response = await fetch(url, { method: "POST", body, headers: { authorization, ...headers } });
    return `${response.status} ${await response.text()}`.trim();
  };
  const form = (parts) => {
    const data = new FormData();
    for (const [name, value] of Object.entries(parts)) data.set(name, value);
    return data;
  };
  const queue = (name) => JSON.stringify({ queues: [{ vhost, name }] });
  expect(await post("/definitions", form({ redirect: "..", file: new Blob([`\ufeff${queue("å")}`]) }))).toBe("204");
  expect(await post("/definitions/%2F", form({ file: queue("field") }))).toBe("204");
  expect(await post("/definitions", form({ other: queue("no") }))).toMatch(/^400 .*no part named 'file'/);
  expect(await post("/definitions", form({ file: "{" }))).toMatch(/^400 .*not JSON/);
  const unfinished = '--b\r\ncontent-disposition: form-data; name="file"\r\n\r\n{';
  for (const type of ["multipart/form-data", "multipart/form-data; boundary=b"]) {
    expect(await post("/definitions", unfinished, { "content-type": type })).toMatch(/^400 .*form cannot be read/);
  }
  expect(await clientOf(broker).get("/queues?columns=name")).toEqual([{ name: "field" }, { name: "å" }]);
});

const ROW = String.raw`{"name": "å\\\",]}[{", "long": 1234567890123456789, "list": [1, [2, 3]]}`;
const ROWS = Array(3000).fill(ROW).join(",\r\n");

test.each([
  ["lists", `\ufeff{"a": [${ROWS}], "__proto__": [[${ROWS}], ${ROWS}], "b": {"c": [${ROWS}], "d": 1}, "e": []}`],
  ["no object", `[[${ROWS}]]`],
  ["a quote too few", `{"a": [${ROWS}, {"name: 1},\n${ROWS}]}`],
  ["a comma too many", `{"a": [${ROWS}, ${" ".repeat(200_000)}${ROW},${" ".repeat(200_000)}, 1]}`],
  ["a last comma", `{"a": ["${"x".repeat(200_000)}",]}`],
  ["too deep a row", `{"a": [${"[".repeat(109)}${"]".repeat(109)}, ${ROWS}]}`],
])("a large file with %s is read as a small one is", async (_, text) => {
  const outcomeOf = async (read) =>
    JSON.stringify(await read(Buffer.from(text), "it"), (_, value) => value?.value?.toString() ?? value);
  const [whole, inRuns] = await Promise.all([readJson, readLargeJson].map((read) => outcomeOf(read).catch(String)));
  expect(inRuns).toBe(whole);
});
