import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { run } from "../cli/processes.ts";
import { localBroker, startBroker } from "../support/broker.ts";
import { openConnection } from "../support/clients.ts";
import { temporaryDirectory } from "../support/processes.ts";
import { clientOf, definitions } from "./support.ts";

const MILL = encodeURIComponent("sågverk");

function fileWith(content, directory = temporaryDirectory(), name = "definitions.json") {
  writeFileSync(join(directory, name), content);
  return join(directory, name);
}

test("an export brings a blank broker to the same state, and its users log in", async () => {
  const [first, second] = [await startBroker(), await startBroker()];
  await clientOf(first).post("/definitions", definitions());
  const channel = await first.channel();
  await channel.bindQueue((await channel.assertQueue("", { exclusive: true })).queue, "amq.fanout", "");
  const exported = await clientOf(first).get("/definitions");
  await clientOf(second).post("/definitions", exported);

  expect(await clientOf(second).get("/definitions")).toEqual(exported);
  expect(exported.bindings).toMatchObject(definitions().bindings);
  await openConnection({ hostname: "127.0.0.1", port: second.port, username: "åsa", password: "åsa", vhost: MILL });
  expect(await clientOf(second, "boss:boss").get(`/queues/${MILL}`)).toMatchObject([
    { name: "bark", type: "classic" },
    { name: "planks", type: "quorum", effective_policy_definition: { "message-ttl": 9e6, "max-length": 70 } },
  ]);
  await clientOf(second).post("/definitions/%2F", await clientOf(first).get(`/definitions/${MILL}`));
  expect(await clientOf(second).get("/queues/%2F?columns=name")).toEqual([{ name: "bark" }, { name: "planks" }]);
});

test("an export imports though its vhost has more queues than its limit now allows", async () => {
  const [first, second] = [await startBroker(), await startBroker()];
  await (await first.channel()).assertQueue("older");
  await clientOf(first).put("/vhost-limits/%2F/max-queues", { value: 0 });
  const exported = await clientOf(first).get("/definitions");
  await clientOf(second).post("/definitions", exported);

  expect(await clientOf(second).get("/definitions")).toEqual(exported);
  expect(await clientOf(second).get("/vhost-limits")).toEqual([{ vhost: "/", value: { "max-queues": 0 } }]);
});

test("an export imports whatever its arguments are, and changes nothing where it came from", async () => {
  const [first, second] = [await startBroker(), await startBroker()];
  const table = new Map([
    ["x-max-length-bytes", { type: "long", value: 2n ** 63n - 1n }],
    ["x-dead-letter-exchange", { type: "longstr", value: Buffer.of(0xff) }],
    ["alternate-exchange", { type: "longstr", value: Buffer.of(0xfe) }],
    ["not text \udcff", { type: "byte", value: 1 }],
    ["text", { type: "longstr", value: Buffer.from('\\", 1234567890123456789 \\') }],
    ["doubles", { type: "array", value: [2, 1e18, 1e300, Number.NaN].map((value) => ({ type: "double", value })) }],
    ["id", { type: "long", value: -1234567890123456789n }],
    ["time", { type: "timestamp", value: 2n ** 64n - 1n }],
  ]);
  const client = await first.raw();
  await client.call("queue.declare", { queue: "q", durable: true, arguments: table });
  await client.call("exchange.declare", { exchange: "x", type: "headers", durable: true, arguments: table });
  await client.call("queue.bind", { queue: "q", exchange: "x", arguments: table });
  const weir = async ({ managementUrl }, ...args) => {
    const { stdout, stderr } = await run(["definitions", ...args, "--url", managementUrl]);
    expect(stderr).toBe("");
    return Buffer.from(stdout, "latin1").toString();
  };

  const exported = await weir(first, "export", "-p", "/");
  expect(exported).toContain('"id": -1234567890123456789,');
  for (const broker of [first, second]) {
    await weir(broker, "import", fileWith(exported), "-p", "/");
    expect(await weir(broker, "export", "-p", "/")).toBe(exported);
  }
});

test("an import that is refused says why and changes nothing", async () => {
  const api = clientOf(await startBroker());
  await api.put("/queues/%2F/old", { durable: true });
  const before = await api.get("/definitions");
  for (const [extra, reason] of [
    [{ queues: [{ vhost: "/", name: "old", durable: false }] }, "inequivalent arg 'durable' for queue 'old'"],
    [{ queues: [] }, "no queue 'planks'"],
    [{ queues: [{ vhost: "/", name: 7 }] }, "queues[0]: name: "],
    [{ queues: [{ name: "homeless" }] }, "names no vhost"],
    [{ queus: [] }, "'queus' is unknown"],
  ]) {
    const { status, body } = await api.attempt("POST", "/definitions", { ...definitions(), ...extra });
    expect(body.reason).toContain(reason);
    expect(status).toBe(400);
  }
  expect(await api.get("/definitions")).toEqual(before);
});

test("a node imports at its start, makes no guest then, and can skip what is unchanged", async () => {
  const directory = temporaryDirectory();
  const { users, ...rest } = definitions();
  fileWith(`\ufeff ${JSON.stringify(rest, null, "\t").replaceAll("\n", " \r\n")}`, directory, "a.json");
  fileWith(JSON.stringify({ users }), directory, "b.json");
  const broker = await startBroker({ load_definitions: directory, "definitions.skip_if_unchanged": true });
  const boss = clientOf(broker, "boss:boss");
  expect(await boss.get("/users?columns=name")).toEqual([{ name: "boss" }, { name: "åsa" }]);

  await boss.delete(`/queues/${MILL}/bark`);
  await broker.restart();
  expect(await boss.status("GET", `/queues/${MILL}/bark`)).toBe(404);
  fileWith(JSON.stringify({ users }, null, 1), directory, "b.json");
  await broker.restart();
  expect(await boss.status("GET", `/queues/${MILL}/bark`)).toBe(200);
});

test.each([
  [{}, "guest:guest", 401],
  [{ default_user: "shop" }, "shop:guest", 401],
  [{ default_user: "shop", default_pass: "chosen" }, "shop:chosen", 200],
])("definitions without users let in only a default user with a chosen password: %j", async (given, login, status) => {
  const file = fileWith(JSON.stringify({ queues: [{ vhost: "/", name: "q" }] }));
  const broker = await startBroker({ load_definitions: file, ...given });
  expect(await clientOf(broker, login).status("GET", "/queues/%2F/q")).toBe(status);
});

test.each([
  ['{\r\n"users": [\r\n{"password": "hunter2" "name": "a"}]}', "it is not JSON: line 3: Expected ','"],
  ['{\n"users": [\n{"name": "a",\n"password": hunter2}, {"name": "b"}, {"name": "c"}]}', "line 4: Unexpected token"],
  ['{"users": [', "it ends before a whole value"],
  [Buffer.from('{"users": [{"name": "åsa"}]}', "latin1"), "it is not in UTF-8"],
  ["{}", "there is nothing to import"],
  ["", "there is nothing to import"],
  ['{"queues": [{"vhost": "away", "name": "q"}]}', "away"],
])("a bad file stops the start with the cause: %#", async (content, cause) => {
  const file = fileWith(content);
  const error = await localBroker({ "definitions.local.path": file })
    .start()
    .catch((thrown) => thrown);
  expect(error.message).toContain(`cannot import the definitions in ${file}: `);
  expect(error.message).toContain(cause);
  expect(error.message).not.toContain("hunter");
});
