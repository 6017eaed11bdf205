import { expect, test } from "vitest";
import { AmqpEndpoint } from "../../src/amqp/client/endpoint.ts";
import { PropertyList, shortString } from "../../src/amqp/property-list.ts";
import { isSameQueue } from "../../src/cli/client/target.ts";
import { clientOf } from "../api/support.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drain, drainNumbers, numberOf, publish, range, readyCount } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";
import { expectFailure, operatorOf, run, Weir } from "./processes.ts";

const ROOM_FOR_FIVE = { "x-max-length": 5, "x-overflow": "reject-publish" };

async function start(count, sourceType = "classic", destinationArguments = {}) {
  const [source, destination] = [await startBroker(), await startBroker()];
  const [from, to] = [await source.channel(), await destination.channel()];
  await Promise.all([declare(from, "q", sourceType), declare(to, "q", "classic", destinationArguments)]);
  await publish(from, "q", range(1, count));
  return { source, destination, from, to, args: ["shovel", "q", "--from", source.url, "--to", destination.url] };
}

test("it moves all in order, with their properties, and ends", async () => {
  const { from, to, args } = await start(1000);
  const properties = { messageId: "m", priority: 2, timestamp: 9, headers: { a: { b: [1, "c"] } } };
  from.sendToQueue("q", Buffer.from("1001"), { ...properties, CC: "other" });
  await Promise.all([from.waitForConfirms(), declare(to, "other")]);
  expect(await run(args)).toMatchObject({ status: 0, stderr: expect.stringContaining("moved 1001 in all") });
  const moved = await drain(to, "q");
  expect(moved.map(numberOf)).toEqual(range(1, 1001));
  expect([moved[0].properties, moved[1000].properties]).toMatchObject([{ deliveryMode: 2 }, properties]);
  expect([await readyCount(from, "q"), await readyCount(to, "other")]).toEqual([0, 0]);
});

test("properties arrive byte for byte", async () => {
  const { source, destination, args } = await start(0);
  const list = new PropertyList();
  list.values.set("correlationId", shortString(Buffer.of(0xff, 0)));
  list.values.set("timestamp", Buffer.alloc(8, 0x7e));
  list.headers = new Map([
    ["id", { type: "long", value: 1234567890123456789n }],
    ["raw", { type: "longstr", value: Buffer.of(0xff, 0xfe) }],
    ["within", { type: "array", value: [{ type: "double", value: 2 }] }],
    ["1", { type: "unsignedint", value: 1 }],
    ["longer than one read", { type: "binary", value: Buffer.alloc(100_000, 1) }],
  ]);
  const sent = [list.encode(), new PropertyList().encode(), list.encode()];
  const [producer, consumer] = [await source.raw(), await destination.raw()];
  for (const properties of sent) producer.publish("q", "body", { properties });
  await producer.call("queue.declare", { queue: "q", passive: true });
  expect((await run(args)).status).toBe(0);
  for (const properties of sent) {
    expect((await consumer.call("basic.get", { queue: "q" })).properties.equals(properties)).toBe(true);
  }
});

test("it acks nothing that is unconfirmed, and carries on over lost connections", async () => {
  const { source, destination, to, args } = await start(50);
  await to.checkQueue("q");
  destination.disk.hold();
  const shovel = new Weir([...args, "--follow", "--prefetch", "10"]);
  const countsOn = (broker) => clientOf(broker).get("/queues/%2F/q");
  await eventually(async () => expect((await countsOn(destination)).messages).toBe(10));
  expect(await countsOn(source)).toMatchObject({ messages: 50, messages_unacknowledged: 10 });

  for (const broker of [source, destination]) await clientOf(broker).delete("/connections/username/guest");
  destination.disk.release();
  await eventually(async () => expect((await countsOn(source)).messages).toBe(0));
  expect((await shovel.kill("SIGTERM")).status).toBe(0);
  expect([...new Set(await drainNumbers(await destination.channel(), "q"))]).toEqual(range(1, 50));
});

test("it waits for a full destination, and gives nothing back meanwhile", async () => {
  const { from, to, args } = await start(20, "quorum", ROOM_FOR_FIVE);
  const shovel = new Weir(args);
  await shovel.waitFor("stderr", /holding them and trying again/);
  const arrived = [];
  await eventually(async () => {
    arrived.push(...(await drain(to, "q")));
    expect(arrived).toHaveLength(20);
  });
  expect(await shovel.exited).toMatchObject({ status: 0, stderr: expect.stringContaining("moved 20 in all") });
  expect(arrived.map(numberOf).sort((a, b) => a - b)).toEqual(range(1, 20));
  expect(arrived.filter(({ properties }) => properties.headers?.["x-delivery-count"] > 0)).toEqual([]);
  expect(await readyCount(from, "q")).toBe(0);
});

test("a stop while the destination is full is a failure, and the rest stay in the source", async () => {
  const { from, to, args } = await start(20, "quorum", ROOM_FOR_FIVE);
  const shovel = new Weir(args);
  await shovel.waitFor("stderr", /holding them/);
  const stderr = expect.stringMatching(/stopped while waiting.*moved 5,.*giving 15 back/);
  expect(await shovel.kill("SIGTERM")).toMatchObject({ status: 1, stderr });
  expect([await drainNumbers(to, "q"), await drainNumbers(from, "q")]).toEqual([range(1, 5), range(6, 20)]);
});

test("it declares a missing destination only with a type, and never a source", async () => {
  const { source, destination, args } = await start(3);
  expectFailure(await run([...args, "--to-queue", "new"]), /destination: .*no queue 'new'.*--queue-type/);
  expect(await clientOf(destination).status("GET", "/queues/%2F/new")).toBe(404);
  expectFailure(await run([...args.with(1, "typo"), "--queue-type", "classic"]), /source: .*no queue 'typo'/);
  expectFailure(await run(args.with(5, `${source.url}/%2F`)), "the same queue");
  expect((await run([...args, "--to-queue", "new", "--queue-type", "quorum"])).status).toBe(0);
  expect(await clientOf(destination).get("/queues/%2F/new")).toMatchObject({ type: "quorum", messages: 3 });
});

test("a shovel in the broker is declared, listed without its password, restarted and deleted", async () => {
  const { source, destination, to } = await start(5);
  const { weir, attempt } = operatorOf(destination);
  const from = `amqp://guest:guest@127.0.0.1:${source.port}`;
  await weir(`shovels declare pull --from ${from} --from-queue q --to-queue q --set src-prefetch-count=2`);
  await eventually(async () => expect(await weir("shovels list")).toMatch(/^\/ +pull +weir +running +q +q +5 +0 +-$/m));
  expect(await drainNumbers(to, "q")).toEqual(range(1, 5));
  expect(await weir("shovels list name src_uri src_exchange")).not.toContain("guest");
  expect((await clientOf(destination).get("/parameters/shovel/%2F/pull")).value["src-prefetch-count"]).toBe(2);

  const connectionNames = async () => (await clientOf(source).get("/connections")).map(({ name }) => name);
  const before = await connectionNames();
  await weir("shovels restart pull");
  await eventually(async () =>
    expect((await connectionNames()).filter((name) => !before.includes(name))).toHaveLength(1),
  );
  await weir("shovels delete pull");
  expect(await clientOf(destination).get("/parameters/shovel")).toEqual([]);
  expectFailure(await attempt("shovels declare pull --to-queue q"), "give either --from-queue or --from-exchange");
  expectFailure(await attempt("shovel list"), "run weir shovels list");
});

test.each([
  ["amqp://localhost", "amqp://guest:guest@127.0.0.1:5672", true],
  ["amqp://[::1]/%2f", "amqp://LOCALHOST/", true],
  ["amqps://a.example/sh%6Fp", "amqps://A.example:5671/shop", true],
  ["amqps://a.example", "amqp://a.example", false],
  ["amqp://localhost:5673", "amqp://127.0.0.1", false],
  ["amqp://localhost/shop", "amqp://127.0.0.1", false],
  ["amqp://a.example", "amqp://b.example", false],
])("whether %s and %s are one place is %s", (from, to, isSame) => {
  const target = (queue, url) => ({ queue, endpoints: [new AmqpEndpoint(url)] });
  expect(isSameQueue(target("q", from), target("q", to))).toBe(isSame);
  expect(isSameQueue(target("q", from), target("r", to))).toBe(false);
});
