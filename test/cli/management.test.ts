import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { clientOf } from "../api/support.ts";
import { startBroker } from "../support/broker.ts";
import { consume, declare, openConnection, publish } from "../support/clients.ts";
import { expectFailure, operatorOf, temporaryDirectory } from "./processes.ts";

test("an operator looks at a broker and clears up", async () => {
  const broker = await startBroker();
  const { weir, attempt } = operatorOf(broker);
  const channel = await broker.channel();
  await declare(channel, "jobs\u001b[2J");
  await declare(channel, "mail");
  await publish(channel, "mail", [1, 2]);
  await consume(channel, "jobs\u001b[2J", { consumerTag: "worker" });

  const [status, queues, consumers, limits] = await Promise.all(
    ["status", "queue list name messages", "consumer list --formatter json", "limit memory 1GiB"].map((line) =>
      weir(line),
    ),
  );
  expect(status).toMatch(/^weir +up .*ready 2, unacknowledged 0/ms);
  expect(queues).toBe("name           messages\njobs\\u001b[2J  0\nmail           2\n");
  expect(JSON.parse(consumers)).toMatchObject([{ consumer_tag: "worker" }]);
  expect(limits).toMatch(/^weir +1GiB/m);
  for (const column of ["mesages", "messages_unacked", "held_by.gat"]) {
    expectFailure(await attempt(["queue", "list", "name", column]), `no column '${column}'`);
  }
  expect(await weir("queue list active_consumer_since held_by.gate arguments.x-expires")).toMatch(/^- +- +-$/m);
  expect(await weir("exchange list name message_stats.publish_in")).toMatch(/^amq.topic +-$/m);
  expectFailure(await attempt(["queue", "delete", "mail", "--if-empty"]), "not empty");
  for (const value of ["1", "yes", "True", ""]) {
    expectFailure(await attempt(["queue", "delete", "mail", `--if-empty=${value}`]), "--if-empty takes true, false");
  }
  expectFailure(await attempt(["queue", "delete", "mail", "--if-empty=true"]), "not empty");
  await weir("queue purge mail");
  await weir("queue delete mail --if-empty");
  const closed = new Promise((resolve) => channel.connection.once("close", resolve));
  await weir("connection close --of-user guest --reason enough");
  expect((await closed).message).toContain("enough");
});

test("an operator provisions a broker, and carries that to another", async () => {
  const [first, second] = [await startBroker(), await startBroker()];
  const { weir, attempt } = operatorOf(first);
  await Promise.all([weir("user add 007", "first\r\n"), weir("vhost add mill --queue-type quorum")]);
  await weir("user password 007", "second\n");
  await Promise.all([
    weir("user tags 007 monitoring"),
    weir(["permission", "set", "007", "^a", "", ".*", "-p", "mill"]),
    weir('policy set cap ^a {"max-length":5} --priority 3 -p mill'),
    attempt(["user", "add", "007"], "third\n").then((result) => expectFailure(result, "already")),
  ]);
  const file = join(temporaryDirectory(), "definitions.json");
  await weir(["definitions", "export", file]);
  expect(statSync(file).mode & 0o077).toBe(0);
  await operatorOf(second).weir(["definitions", "import", file]);

  await openConnection(`amqp://007:second@127.0.0.1:${second.port}/mill`);
  const api = clientOf(second);
  expect(await api.get("/permissions/mill/007")).toMatchObject({ configure: "^a", write: "", read: ".*" });
  expect(await api.get("/policies/mill/cap")).toMatchObject({ priority: 3, definition: { "max-length": 5 } });
  expectFailure(await attempt(["user", "list", "--user", "007", "--password", "second"]), "Not administrator user");
});
