import amqp from "amqplib";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { startCluster } from "../support/cluster.ts";

const ID = "9007199254740993";
const LATEST = "18446744073709551615";

/** `JSON.parse` would round what is to be checked. */
async function textOf({ managementUrl }, method, path, body) {
  const headers = { authorization: `Basic ${btoa("guest:guest")}` };
  const response = await fetch(`${managementUrl}/api${path}`, { method, headers, body });
  const text = await response.text();
  expect(response.ok, text).toBe(true);
  return text;
}

test("arguments, headers and timestamps keep all 64 bits", async () => {
  const broker = await startBroker();
  const table = `{"id":${ID},"at":${LATEST}}`;
  await textOf(broker, "PUT", "/queues/%2F/q", `{"arguments":${table}}`);
  await textOf(broker, "PUT", "/exchanges/%2F/x", `{"type":"fanout","arguments":${table}}`);
  await textOf(broker, "POST", "/bindings/%2F/e/x/q/q", `{"arguments":${table}}`);
  for (const path of ["/queues", "/queues/%2F/q?columns=arguments", "/exchanges?page=1", "/bindings"]) {
    expect(await textOf(broker, "GET", path), path).toContain(table.slice(1, -1));
  }

  const properties = `{"timestamp":${LATEST},"headers":${table}}`;
  await textOf(broker, "POST", "/exchanges/%2F/x/publish", `{"payload":"","properties":${properties}}`);
  expect(await textOf(broker, "POST", "/queues/%2F/q/get", '{"ackmode":"ack_requeue_false"}')).toContain(properties);
});

test("a global parameter keeps them through a change of the last digit and a restart", async () => {
  const broker = await startBroker();
  for (const id of ["9007199254740992", ID]) await textOf(broker, "PUT", "/global-parameters/g", `{"value":[${id}]}`);
  await broker.restart();
  expect(await textOf(broker, "GET", "/global-parameters/g")).toContain(`[${ID}]`);
});

test("the properties of a client on another node keep them", async () => {
  const { nodes } = await startCluster();
  const connection = await amqp.connect(nodes[0].url, { clientProperties: { id: { "!": "long", value: BigInt(ID) } } });
  expect(await textOf(nodes[1], "GET", "/connections")).toContain(`"id":${ID}`);
  await connection.close();
});
