import { expect, test } from "vitest";
import { clientOf } from "../api/support.ts";
import { startBroker } from "../support/broker.ts";
import { declare, readyCount } from "../support/clients.ts";
import { expectFailure, operatorOf } from "./processes.ts";

test("queues, exchanges and bindings are declared with arguments, and deleted", async () => {
  const broker = await startBroker();
  const [{ weir, attempt }, api] = [operatorOf(broker), clientOf(broker)];
  const declareOrders = "queue declare orders --type quorum -a x-max-length=10 -a x-dead-letter-exchange=";
  expect(await weir(declareOrders)).toBe("orders is declared.\n");
  await weir(declareOrders);
  expect(await api.get("/queues/%2F/orders")).toMatchObject({
    type: "quorum",
    durable: true,
    arguments: { "x-max-length": 10, "x-dead-letter-exchange": "" },
  });
  expectFailure(await attempt("queue declare orders --type quorum"), "inequivalent arg");

  await weir("exchange declare events --type headers -a alternate-exchange=amq.fanout");
  expect(await api.get("/exchanges/%2F/events")).toMatchObject({
    type: "headers",
    durable: true,
    arguments: { "alternate-exchange": "amq.fanout" },
  });
  await weir("binding declare events orders -a tenant=acme -a id=1234567890123456789");
  await weir("binding declare events orders -a tenant=other");
  await weir("binding declare amq.topic events a/*.# --to-exchange");
  expectFailure(await attempt("binding delete events orders"), "has the key '' and these arguments");
  expectFailure(await attempt("exchange delete events --if-unused"), "in use");
  await weir("binding delete events orders -a id=1234567890123456789 -a tenant=acme");
  expect(await api.get("/bindings/%2F/e/events/q/orders")).toMatchObject([{ arguments: { tenant: "other" } }]);
  await weir("binding delete amq.topic events a/*.# --to-exchange");
  expect(await api.get("/exchanges/%2F/amq.topic/bindings/source")).toEqual([]);
  await weir("exchange delete events");
  expect(await api.status("GET", "/exchanges/%2F/events")).toBe(404);
});

test("a message goes through an exchange with properties and headers, and comes out as JSON", async () => {
  const broker = await startBroker();
  const { weir, attempt } = operatorOf(broker);
  const channel = await broker.channel();
  await declare(channel, "orders");
  await channel.bindQueue("orders", "amq.topic", "order.*");
  const properties = "--property content_type=text/plain --property priority=3 --property timestamp=9";
  await weir(
    `publish -e amq.topic -k order.paid --whole -H id=1234567890123456789 -H to=007 ${properties}`,
    "a\n\x1b\n",
  );
  await weir("publish orders --property delivery_mode=1", "\xff\n");

  const [first, second] = (await weir("consume orders --count 2 --formatter json")).split("\n");
  expect(first).toContain('"headers":{"id":1234567890123456789,"to":"007"}');
  expect(JSON.parse(first)).toMatchObject({
    exchange: "amq.topic",
    routing_key: "order.paid",
    redelivered: false,
    properties: { content_type: "text/plain", priority: 3, timestamp: 9, delivery_mode: 2 },
    payload: "a\n\x1b\n",
    payload_encoding: "string",
  });
  expect(JSON.parse(second)).toMatchObject({
    properties: { delivery_mode: 1 },
    payload: "/w==",
    payload_encoding: "base64",
  });
  expect(await readyCount(channel, "orders")).toBe(0);

  expectFailure(
    await attempt("publish -e amq.topic -k other", "a\n"),
    /routes the key 'other' to no queue.*line 1 is not/,
  );
  await weir("publish -e amq.topic -k other --allow-unroutable", "a\n");
  expectFailure(await attempt("publish -e typo", "a\n"), "no exchange 'typo'");
});
