import fc from "fast-check";
import { expect, test } from "vitest";
import { Catalog } from "../../src/catalog/catalog.ts";
import { decodeCommand, encodeCommand } from "../../src/catalog/commands.ts";
import { OperatorError } from "../../src/platform/operator-error.ts";
import { shortString, table } from "../amqp/arbitraries.ts";
import {
  anyHistory,
  anyShovelCommand,
  bindQueue,
  catalogWith,
  declareQueue,
  deleteQueue,
  reached,
} from "./fixtures.ts";

const anyHistoryWithShovels = fc
  .tuple(anyHistory, fc.array(fc.tuple(fc.nat(), anyShovelCommand), { maxLength: 20 }))
  .map(([history, insertions]) =>
    insertions.reduce((all, [at, command]) => all.toSpliced(at % (all.length + 1), 0, command), history),
  );

test("a replica restored at any point goes on as the one that applied everything", () => {
  fc.assert(
    fc.property(anyHistoryWithShovels, fc.nat(), (history, cut) => {
      const original = catalogWith({ kind: "put-user", name: "ann", tags: ["monitoring"], passwordHash: "" });
      const split = cut % (history.length + 1);
      for (const command of history.slice(0, split)) original.apply(command);
      const replica = Catalog.restore(original.snapshot());
      for (const command of history.slice(split)) {
        expect(replica.apply(decodeCommand(encodeCommand(command)))).toEqual(original.apply(command));
      }
      expect(replica.snapshot().toString()).toBe(original.snapshot().toString());
    }),
  );
});

test("a preview answers exactly when applying changes nothing, and answers the same", () => {
  const contentOf = (catalog) =>
    catalog
      .snapshot()
      .toString()
      .replace(/"version":\d+/, "");
  fc.assert(
    fc.property(anyHistoryWithShovels, (history) => {
      const catalog = catalogWith();
      for (const command of history) {
        const [content, version] = [contentOf(catalog), catalog.version];
        const preview = catalog.preview(command);
        expect(contentOf(catalog)).toBe(content);
        const outcome = catalog.apply(command);
        expect(contentOf(catalog) !== content).toBe(preview === undefined);
        expect(catalog.version > version).toBe(preview === undefined);
        expect(preview ?? outcome).toEqual(outcome);
      }
    }),
  );
});

test("any name and any arguments survive the log and a snapshot", () => {
  fc.assert(
    fc.property(shortString, table, (text, fields) => {
      const declare = declareQueue(`q${text}`, {}, { arguments: fields });
      const bind = { ...bindQueue("amq.direct", declare.name, `\n${text}`), arguments: fields };
      expect(decodeCommand(encodeCommand(bind))).toEqual(bind);
      const catalog = catalogWith(declare, bind);
      expect([...Catalog.restore(catalog.snapshot()).vhost("/").bindings]).toEqual([...catalog.vhost("/").bindings]);
    }),
  );
});

test("a queue's id is not used again after a restore", () => {
  const restored = Catalog.restore(catalogWith(declareQueue("q"), deleteQueue(1)).snapshot());
  expect(restored.apply(declareQueue("q")).queue.id).toBe(2);
});

// These bytes are on users' disks. Add to them; never edit them.
test("the first stored format can be read", () => {
  const snapshot = [
    '{"kind":"counters","lastQueueId":4,"version":9}',
    '{"kind":"user","name":"ann","tags":["monitoring"],"passwordHash":""}',
    '{"kind":"vhost","name":"/"}',
    '{"kind":"exchange","vhost":"/","name":"x","type":"direct","durable":true,"autoDelete":false,"internal":false,"arguments":""}',
    '{"kind":"queue","id":3,"vhost":"/","name":"q","type":"classic","durable":false,"autoDelete":false,"owner":"c1","arguments":"AWFiBw==","members":["n1"],"boot":1}',
    '{"kind":"binding","vhost":"/","source":"x","destinationKind":"queue","destination":"q","routingKey":"k","arguments":""}',
  ];
  const log = [
    '{"kind":"add-vhost","name":"v"}',
    '{"kind":"put-user","name":"bob","tags":[],"passwordHash":""}',
    '{"kind":"declare-exchange","vhost":"v","name":"y","type":"topic","durable":true,"autoDelete":false,"internal":false,"arguments":""}',
    '{"kind":"declare-queue","vhost":"v","name":"r","serverNamed":false,"durable":true,"autoDelete":false,"arguments":"","defaultType":"quorum","members":["n1"],"boot":1}',
    '{"kind":"bind","vhost":"v","source":"y","destinationKind":"queue","destination":"r","routingKey":"#","arguments":""}',
    '{"kind":"unbind","vhost":"/","source":"x","destinationKind":"queue","destination":"q","routingKey":"k","arguments":"","connectionId":"c1"}',
    '{"kind":"delete-exchange","vhost":"v","name":"y","ifUnused":false}',
    '{"kind":"delete-queue","id":5}',
    '{"kind":"node-started","member":"n1","boot":2,"alone":true}',
  ];
  const catalog = Catalog.restore(Buffer.from(`${snapshot.join("\n")}\n`));
  expect(catalog.user("ann")).toEqual({ name: "ann", tags: ["monitoring"], passwordHash: "" });
  expect(catalog.queueById(3)).toMatchObject({ owner: "c1", arguments: new Map([["a", { type: "byte", value: 7 }]]) });
  expect(reached(catalog, "x", ["k"])).toEqual(["q"]);
  for (const entry of log) catalog.apply(decodeCommand(Buffer.from(entry)));
  expect(catalog.version).toBe(9 + log.length);
});

test("what a newer version wrote stops the node", () => {
  expect(() => decodeCommand(Buffer.from('{"kind":"from-the-future"}'))).toThrow(OperatorError);
  expect(() => Catalog.restore(Buffer.from('{"kind":"from-the-future"}\n'))).toThrow(/upgrade this node/);
});
