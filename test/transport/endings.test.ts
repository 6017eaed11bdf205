import { expect, test } from "vitest";
import { Calls, ifFailed } from "../../src/peers/calls.ts";
import { BrokenInvariant, broken } from "../../src/platform/assert.ts";
import { spawnBroker, startBroker } from "../support/broker.ts";
import { consume, declare, numberOf, publish, range } from "../support/clients.ts";
import { messageFrames } from "../support/frames.ts";

test("after close-ok the socket is the client's to close, until its time is up", async () => {
  const broker = await startBroker();
  const [patient, prompt] = [await broker.raw(), await broker.raw()];
  for (const client of [patient, prompt]) await client.call("connection.close");
  await (await broker.raw()).roundTrip();
  expect([patient, prompt].map(({ socket }) => socket.readableEnded)).toEqual([false, false]);
  prompt.socket.end();
  await Promise.all([prompt.ended, patient.ended]);
});

test("each unroutable message has a confirm of its own, right after its return", async () => {
  const client = await (await startBroker()).raw();
  await client.call("confirm.select");
  client.write(...[false, true, true, false, false].map((mandatory) => messageFrames("nowhere", "x", { mandatory })));
  await client.roundTrip();
  const said = client.inbox.items.map(({ name, deliveryTag, multiple }) =>
    multiple ? "multiple" : (deliveryTag ?? name),
  );
  expect(said).toEqual([1, "basic.return", 2, "basic.return", 3, 4, 5]);
});

test("when many consumers are reset at once, all that they held comes back", async () => {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "q", "quorum");
  const clients = await Promise.all(range(1, 100).map(() => broker.raw()));
  await Promise.all(clients.map((client) => client.call("basic.consume", { queue: "q" })));
  await publish(channel, "q", range(1, 300));
  await Promise.all(clients.map((client) => client.next("basic.deliver")));
  const survivor = await consume(channel, "q");
  for (const { socket } of clients) socket.resetAndDestroy();
  expect((await survivor.atLeast(300)).map(numberOf).sort((a, b) => a - b)).toEqual(range(1, 300));
});

test.each([
  ["a publish", "route", (client) => client.publish("q", "x")],
  ["an ack", "settle", (client) => client.send("basic.ack", { deliveryTag: 1 })],
  ["another method", "selectConfirms", (client) => client.send("confirm.select")],
])("a broken invariant in %s ends the node, with its values", async (_, method, provoke) => {
  const url = (path) => new URL(`../../dist/${path}.js`, import.meta.url);
  const plant = `import { Channel } from "${url("protocols/amqp091/channel/channel")}";
    import { broken } from "${url("platform/assert")}";
    Channel.prototype.${method} = () => broken("planted", { count: -1 });`;
  const broker = await spawnBroker({}, { nodeArgs: ["--import", `data:text/javascript,${encodeURIComponent(plant)}`] });
  const client = await broker.raw();
  provoke(client);
  await broker.process.waitFor("stderr", /broken invariant: planted \{ count: -1 \}/);
  await client.ended;
  expect(client.received("connection.close")).toEqual([]);
});

test("a call that may fail hides no fault of its handler", async () => {
  const calls = new Calls("self", () => undefined);
  const procedure = { name: "faulty" };
  calls.serve(procedure, () => broken("planted"));
  expect(await calls.call("absent", procedure).catch(ifFailed("down"))).toBe("down");
  await expect(calls.call("self", procedure).catch(ifFailed("down"))).rejects.toThrow(BrokenInvariant);
});
