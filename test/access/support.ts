import { once } from "node:events";
import { vi } from "vitest";
import { Broker } from "../../src/broker/broker.ts";
import { hashPassword } from "../../src/catalog/passwords.ts";
import { startBroker } from "../support/broker.ts";
import { openChannel, openConnection } from "../support/clients.ts";

const joins = vi.spyOn(Broker.prototype, "join");

/** A broker whose catalog the test can change. */
export async function startGuarded(settings = {}, options = {}) {
  const broker = await startBroker(settings, options);
  const groups = () => joins.mock.contexts.findLast(({ settings }) => settings.data_dir === broker.dataDir).groups;
  const as = (name, vhost = "%2F") => openConnection(`amqp://${name}:secret@127.0.0.1:${broker.port}/${vhost}`);
  return Object.assign(broker, {
    groups,
    as,
    channelAs: async (...who) => openChannel(await as(...who)),
    async change(...commands) {
      for (const command of commands) await groups().change(command);
    },
  });
}

export const user = (name, fields = {}) => ({
  kind: "put-user",
  name,
  tags: [],
  passwordHash: hashPassword("secret", Buffer.from("salt")),
  ...fields,
});

export const grant = (name, fields = {}) => ({
  kind: "put-permission",
  vhost: "/",
  user: name,
  configure: ".*",
  write: ".*",
  read: ".*",
  ...fields,
});

/** Resolves to "ok", or to the text with which the broker closed the channel. */
export async function outcomeOf(channel, work) {
  const closed = once(channel, "error").then(([error]) => /message "(.*)"$/.exec(error.message)[1]);
  return Promise.resolve(work(channel)).then(
    () => "ok",
    () => closed,
  );
}

export const publishing = (exchange, key, options?) => (channel) => {
  channel.publish(exchange, key, Buffer.from("hello"), options);
  return channel.waitForConfirms();
};
