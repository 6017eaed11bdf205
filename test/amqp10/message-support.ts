// Messages go through a raw link, so that their bytes can be compared, and rhea writes and reads those bytes.
import rhea from "rhea";
import { expect } from "vitest";
import { queueAt, rawSession } from "../support/amqp10.ts";
import { startBroker } from "../support/broker.ts";
import { declare } from "../support/clients.ts";
import { bareOf, payloadOf } from "./arbitraries.ts";

export { payloadOf };
export const { types } = rhea;
export const data = (text) => rhea.message.data_section(Buffer.from(text));
export const bareBytes = (message) => bareOf(payloadOf(message));

/** It has what a conversion would lose or change. */
export const RICH = {
  durable: true,
  message_annotations: { "x-opt-kept": types.wrap_symbol("as sent") },
  message_id: 7,
  user_id: "guest",
  subject: "news",
  creation_time: new Date(1_700_000_000_999),
  application_properties: { id: types.wrap_uuid(Buffer.alloc(16, 1)), CC: "no routing key" },
  body: { order: [1, 2] },
  footer: { sum: 9 },
};

/** A broker with these quorum queues, each with its arguments, and a client of each protocol. */
export async function startWithQueues(queues, settings = {}) {
  const broker = await startBroker(settings);
  const channel = await broker.channel();
  for (const [name, given] of Object.entries(queues)) await declare(channel, name, "quorum", given);
  return { broker, channel, ...(await clientOf10(broker)) };
}

export async function clientOf10(broker) {
  const session = await rawSession(broker);
  const targetOf = (name) => (name.startsWith("/") ? name : queueAt(name));
  return {
    session,
    /** To a queue's name or an address. Each must be accepted. */
    async send(target, ...messages) {
      const link = await session.sender(targetOf(target));
      for (const message of messages) {
        expect((await link.outcome(await link.post(payloadOf(message)))).kind).toBe("accepted");
      }
    },
    /** Returns a function that gives credit for one message, and resolves to it. */
    async reader(queue) {
      const link = await session.receiver(queueAt(queue));
      return async () => {
        const { length } = link.deliveries.items;
        link.flow({ linkCredit: 1 });
        const { payload, id } = (await link.deliveries.atLeast(length + 1))[length];
        const settle = (kind, fields) => link.settle(id, { kind, ...fields });
        return { ...rhea.message.decode(payload), payload, bare: bareOf(payload), settle };
      };
    },
  };
}
