import { expect, test } from "vitest";
import { lastingPorts } from "../../src/embedded/thread/ports.ts";
import { spawnBroker } from "../support/broker.ts";
import {
  consume,
  declare,
  drainNumbers,
  numberOf,
  openChannel,
  openConnection,
  publish,
  range,
} from "../support/clients.ts";
import { leaderOf, SECRET, untilLinked } from "../support/cluster.ts";
import { serveArgs, temporaryDirectory, Weir } from "../support/processes.ts";

test("a rolling restart by SIGTERM hands over each leader, and costs clients elsewhere nothing", async () => {
  const names = ["n1", "n2", "n3"];
  const peers = (await lastingPorts(3)).map((port, i) => `${names[i]}=127.0.0.1:${port}`).join(",");
  const spawn = async (name) =>
    Object.assign(await spawnBroker({ node_name: name, peers, cluster_secret: SECRET }), { name });
  const nodes = await Promise.all(names.map(spawn));

  for (const [i, node] of nodes.entries()) {
    await untilLinked(nodes);
    const [queue, next, last] = [`led by ${node.name}`, nodes[(i + 1) % 3], nodes[(i + 2) % 3]];
    await declare(await node.channel(), queue, "quorum");
    expect(await leaderOf(next, queue)).toBe(node.name);
    const [publisher, deliveries] = [await next.channel(), await consume(await last.channel(), queue)];
    let [sent, exit] = [0, undefined];
    await publish(publisher, queue, [++sent]);
    void node.process.kill("SIGTERM").then((result) => (exit = result));
    while (!exit) await publish(publisher, queue, [++sent]);
    await publish(publisher, queue, [++sent]);

    expect(exit).toMatchObject({ status: 0, stderr: "" });
    expect((await deliveries.atLeast(sent)).map(numberOf)).toEqual(range(1, sent));
    // After a crash, the messages under the old leader's horizon would be flagged.
    expect(deliveries.items.filter(({ fields }) => fields.redelivered)).toEqual([]);
    await node.start();
  }
});

test("weir serve --nodes 3 replicates, and has its messages after a kill and after a stop", async () => {
  const dataDir = temporaryDirectory();
  const serve = async () => {
    const weir = new Weir([...serveArgs(dataDir), "--nodes", "3"]);
    const channelOn = async (name) => {
      const { amqp } = JSON.parse(
        await weir.waitFor("stdout", new RegExp(`^.*"node":"${name}".*"listening".*\n`, "m")),
      );
      return openChannel(await openConnection(amqp));
    };
    return { weir, channels: await Promise.all(["n1", "n2", "n3"].map(channelOn)) };
  };

  const first = await serve();
  await declare(first.channels[0], "q", "quorum");
  await publish(first.channels[1], "q", range(1, 10));
  await first.weir.kill("SIGKILL");

  const second = await serve();
  await publish(second.channels[2], "q", range(11, 20));
  expect(await second.weir.kill("SIGTERM")).toMatchObject({ status: 0, stderr: "" });

  expect(await drainNumbers((await serve()).channels[0], "q")).toEqual(range(1, 20));
});
