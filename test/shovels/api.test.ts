import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { eventually } from "../support/waiting.ts";
import { A_TO_B, LOCAL, putShovel, tryPut, untilStatus } from "./support.ts";

const PASSWORD = "s3cr3t";
const EVERYTHING = { configure: ".*", write: ".*", read: ".*" };

async function addUser(broker, name, tags = "", permission = EVERYTHING) {
  await broker.api("PUT", `/users/${name}`, { password: PASSWORD, tags });
  await broker.api("PUT", `/permissions/%2F/${name}`, permission);
}

const withLogin = (broker, user, password = PASSWORD) => broker.url.replace("//", `//${user}:${password}@`);

test("a value that cannot work is refused with its fault, and without its password", async () => {
  const broker = await startBroker();
  for (const [change, fault] of [
    [{ "src-uri": undefined }, "src-uri: must be a URI or a list"],
    [{ "dest-uri": [] }, "dest-uri"],
    [{ "src-uri": `http://u:${PASSWORD}@127.0.0.1` }, "src-uri must be like"],
    [{ "src-uri": `amqp://u:12/${PASSWORD}@127.0.0.1` }, "percent-encoded"],
    [{ "src-uri": `amqp://u:12?${PASSWORD}@127.0.0.1` }, "percent-encoded"],
    [{ "src-uri": `amqps://127.0.0.1?password=${PASSWORD}` }, "unknown option"],
    [{ "src-uri": "amqp://127.0.0.1:70000" }, "the port of src-uri"],
    [{ "src-uri": "amqp://u:****@127.0.0.1" }, "the password in src-uri is hidden"],
    [{ "src-queue": undefined }, "either src-queue or src-exchange"],
    [{ "src-exchange": "x" }, "either src-queue or src-exchange"],
    [{ "dest-exchange": "x" }, "both dest-queue and dest-exchange"],
    [{ "dest-queue": "a" }, "the same queue"],
    [{ "dest-queue": "q".repeat(256) }, "more than 255 bytes"],
    [{ "dest-qeue": "b" }, "dest-qeue"],
    [{ "src-protocol": "amqp10" }, "must be amqp091"],
    [{ "ack-mode": "never" }, "ack-mode"],
    [{ "src-delete-after": -1 }, "src-delete-after"],
    [{ "dest-publish-properties": { expiration: "soon" } }, "milliseconds"],
  ]) {
    const { status, body } = await tryPut(broker, { ...A_TO_B, ...change });
    expect([status, body.reason]).toEqual([400, expect.stringContaining(fault)]);
    expect(body.reason).not.toContain(PASSWORD);
  }
  expect((await tryPut(broker, "text")).status).toBe(400);
  expect((await broker.api("GET", "/shovels")).body).toEqual([]);
});

test("no reply, event, log line or metric has a password, and a hidden one can be put back", async () => {
  const [broker, far] = [await startBroker(), await startBroker()];
  await addUser(far, "ann");
  await putShovel(broker, { ...A_TO_B, "src-uri": withLogin(far, "ann") });
  await putShovel(broker, { ...A_TO_B, "dest-uri": [withLogin(far, "nobody")] }, "refused");
  await untilStatus(broker, { state: "running" });
  await untilStatus(broker, { state: "terminated", reason: expect.stringContaining("ACCESS_REFUSED") }, "refused");

  const { body } = await broker.api("GET", "/parameters/shovel/%2F/s");
  expect(body).toEqual({
    vhost: "/",
    component: "shovel",
    name: "s",
    value: { ...A_TO_B, "src-uri": withLogin(far, "ann", "****") },
  });
  await putShovel(broker, { ...body.value, "dest-queue": "c" });
  await untilStatus(broker, { state: "running", dest_queue: "c", value: { ...body.value, "dest-queue": "c" } });
  // Or the stored password could be sent to any host.
  expect((await tryPut(broker, { ...body.value, "src-uri": withLogin(broker, "ann", "****") })).status).toBe(400);

  const paths = [
    "/parameters",
    "/shovels",
    "/shovels/%2F",
    "/definitions",
    "/definitions/%2F",
    "/connections",
    "/events",
  ];
  const replies = await Promise.all(paths.map((path) => broker.api("GET", path)));
  expect(replies.map(({ status }) => status)).toEqual(paths.map(() => 200));
  const metrics = await (await fetch(broker.metricsUrl)).text();
  expect(JSON.stringify([replies, broker.log.items, metrics])).not.toContain(PASSWORD);
  await broker.logged({ msg: "shovel set", shovel: "s" });
  await broker.logged({ msg: "shovel failed", shovel: "refused" });
});

test("an import starts its shovels after its queues, and an export brings them to another cluster", async () => {
  const [broker, copy] = [await startBroker(), await startBroker()];
  await addUser(broker, "ann");
  const row = (name, value) => ({ vhost: "/", component: "shovel", name, value });
  const locked = { ...A_TO_B, "src-uri": `amqp://ann:${PASSWORD}@` };
  const queues = [...Array.from({ length: 300 }, (_, i) => ({ name: `q${i}` })), { name: "b", type: "quorum" }];
  const definitions = {
    parameters: [row("s", A_TO_B), row("locked", locked)],
    queues: queues.map((queue) => ({ vhost: "/", ...queue })),
  };
  expect((await broker.api("POST", "/definitions", definitions)).status).toBe(204);
  await untilStatus(broker, { state: "running" }, "locked");

  const { body: exported } = await broker.api("GET", "/definitions");
  for (const target of [broker, copy]) expect((await target.api("POST", "/definitions", exported)).status).toBe(204);
  expect(broker.log.items.filter(({ msg }) => msg === "shovel set")).toHaveLength(2);
  await untilStatus(copy, { state: "running" });
  await untilStatus(
    copy,
    { state: "terminated", reason: expect.stringContaining("password in src-uri is hidden") },
    "locked",
  );
});

test("only administrators change shovels, and a URI with a login has only that user's permissions", async () => {
  const broker = await startBroker();
  await addUser(broker, "pam", "policymaker,monitoring", { configure: ".*", write: ".*", read: "" });
  await addUser(broker, "max", "management");
  await putShovel(broker, { ...A_TO_B, "src-uri": `amqp://pam:${PASSWORD}@` });
  await untilStatus(broker, { state: "terminated", reason: expect.stringContaining("read access to queue 'a'") });
  for (const [user, method, path, status] of [
    ["pam", "GET", "/shovels", 200],
    ["pam", "GET", "/parameters/shovel", 200],
    ["pam", "PUT", "/parameters/shovel/%2F/t", 401],
    ["pam", "DELETE", "/shovels/vhost/%2F/s", 401],
    ["pam", "DELETE", "/shovels/vhost/%2F/s/restart", 401],
    ["max", "GET", "/shovels", 401],
  ]) {
    const authorization = `Basic ${btoa(`${user}:${PASSWORD}`)}`;
    expect((await broker.api(method, path, undefined, { authorization })).status, `${user} ${path}`).toBe(status);
  }
});

test("a shovel outlives a restart, and ends when it or its vhost is deleted", async () => {
  const broker = await startBroker();
  await broker.api("PUT", "/vhosts/v");
  expect((await tryPut(broker, A_TO_B)).status).toBe(201);
  const value = { ...LOCAL, "src-queue": "c", "dest-queue": "d" };
  await broker.api("PUT", "/parameters/shovel/v/t", { value });
  await broker.restart();
  const untilConnections = (count) =>
    eventually(async () => expect((await broker.api("GET", "/connections")).body).toHaveLength(count));
  await untilConnections(4);

  expect((await broker.api("DELETE", "/shovels/vhost/%2F/s")).status).toBe(204);
  await untilConnections(2);
  await broker.api("DELETE", "/vhosts/v");
  await untilConnections(0);
  for (const path of ["/shovels/vhost/%2F/s", "/shovels/vhost/%2F/s/restart", "/parameters/shovel/%2F/s"]) {
    expect((await broker.api("DELETE", path)).status).toBe(404);
  }
});
