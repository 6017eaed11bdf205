import { expect, test } from "vitest";
import { mapValue, stringValue } from "../../src/amqp10/types/value.ts";
import { bareBytes, clientOf10, RICH, startWithQueues } from "../amqp10/message-support.ts";
import { startBroker } from "../support/broker.ts";
import { declare, range } from "../support/clients.ts";
import { flip, publishEach, recordWith, runRepair, SMALL_SEGMENTS } from "./support.ts";

test("a repair keeps a message of AMQP 1.0, with what its consumers have said of it", async () => {
  const { broker, channel, session, send, reader } = await startWithQueues({ q: {} }, SMALL_SEGMENTS);
  await declare(channel, "damaged");
  await send("q", RICH);
  const next = await reader("q");
  const annotations = mapValue("symbol", { "x-why": stringValue("busy") });
  (await next()).settle("modified", { deliveryFailed: true, annotations });
  await next();
  session.peer.socket.destroy();
  await publishEach(channel, "damaged", range(1, 60));
  await broker.stop();
  const { path, bodyAt } = recordWith(broker.dataDir, "7 damaged ");
  flip(path, bodyAt + 500);

  expect((await runRepair(broker.dataDir)).refusal).toBeUndefined();
  const repaired = await clientOf10(await startBroker({}, { dataDir: broker.dataDir }));
  expect(await (await repaired.reader("q"))()).toMatchObject({
    bare: bareBytes(RICH),
    // The second failure is the delivery that was unsettled when its session ended.
    delivery_count: 2,
    message_annotations: { "x-why": "busy" },
  });
});
