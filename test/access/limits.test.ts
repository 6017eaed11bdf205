import { expect, test } from "vitest";
import { localCluster } from "../../src/daemon/local-cluster.ts";
import { nodeRandom } from "../../src/platform/random.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { grant, startGuarded, user } from "./support.ts";

const ANN = { response: "\0ann\0secret" };

async function startNodes(count) {
  const [{ peers, cluster_secret }] = await localCluster(loadSettings(), count, nodeRandom);
  const list = peers.map(({ name, host, port }) => `${name}=${host}:${port}`).join();
  return Promise.all(peers.map(({ name }) => startGuarded({ node_name: name, peers: list, cluster_secret })));
}

async function refusalAt(broker) {
  const client = await broker.dial();
  const failed = expect(client.open(ANN)).rejects.toThrow();
  const { replyText } = await client.closedByBroker();
  await failed;
  return replyText;
}

test.each([1, 3])("limits count over %i node(s), and a place that is left is free at once", async (count) => {
  const nodes = await startNodes(count);
  const [first, last] = [nodes[0], nodes.at(-1)];
  await first.change(user("ann", { limits: { "max-connections": 1 } }), grant("ann"));
  const holder = await first.raw(ANN);
  expect(await refusalAt(last)).toBe(
    "NOT_ALLOWED - connection refused for user 'ann': user connection limit (1) is reached",
  );

  await first.change(user("ann"), { kind: "update-vhost", name: "/", limits: { "max-connections": 1 } });
  expect(await refusalAt(last)).toBe(
    "NOT_ALLOWED - access to vhost '/' refused for user 'ann': connection limit (1) is reached",
  );

  await first.change(user("ann", { limits: { "max-channels": 1 } }), { kind: "update-vhost", name: "/", limits: {} });
  expect(await refusalAt(last)).toMatch("maximum allowed user limit of (1)");
  await holder.call("channel.close");
  await (await last.raw(ANN)).call("connection.close");
  await holder.call("channel.open");
});

test("a node that does not answer holds up no login", async () => {
  const [first, mute] = await startNodes(2);
  await first.change(user("ann", { limits: { "max-connections": 1 } }), grant("ann"));
  mute.groups().calls.serve({ name: "count-clients" }, () => new Promise(() => {}));
  const client = await first.raw(ANN);
  expect(await refusalAt(first)).toMatch("user connection limit (1)");
  await client.call("connection.close");
});

test("a crowd that never logs in gives way to a client that does", async () => {
  const broker = await startGuarded({ connection_max: 3, handshake_timeout: 3_600_000 });
  const settled = await broker.raw();
  const crowd = [];
  for (let i = 0; i < 6; i++) {
    crowd.push(await broker.dial());
    await crowd[i].greet();
  }
  await broker.raw();
  await Promise.all(crowd.slice(0, 5).map(({ ended }) => ended));
  expect(crowd[5].socket.destroyed).toBe(false);
  await settled.roundTrip();
});
