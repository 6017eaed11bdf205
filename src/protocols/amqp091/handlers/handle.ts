import { AmqpError } from "../../../amqp/errors.ts";
import type { AmqpMethod, MethodName, MethodOf } from "../../../amqp/methods.ts";
import * as basic from "./basic.ts";
import * as exchange from "./exchange.ts";
import * as queue from "./queue.ts";
import type { ChannelState } from "./state.ts";
import * as tx from "./tx.ts";

type MethodHandler<M> = (channel: ChannelState, method: M) => Promise<void> | void;

const HANDLERS: { readonly [Name in MethodName]?: MethodHandler<MethodOf<Name>> } = {
  "channel.open": open,
  "channel.flow": flow,
  "access.request": (channel) => channel.reply({ name: "access.request-ok", ticket: 1 }),
  "exchange.declare": exchange.declare,
  "exchange.delete": exchange.remove,
  "exchange.bind": exchange.changeBinding,
  "exchange.unbind": exchange.changeBinding,
  "queue.declare": queue.declare,
  "queue.bind": queue.changeBinding,
  "queue.unbind": queue.changeBinding,
  "queue.purge": queue.purge,
  "queue.delete": queue.remove,
  "basic.qos": basic.qos,
  "basic.consume": basic.consume,
  "basic.cancel": basic.cancel,
  // Some clients reply to the broker's `basic.cancel`, although it asks for no reply.
  "basic.cancel-ok": () => {},
  "basic.get": basic.get,
  "basic.ack": basic.ack,
  "basic.nack": basic.reject,
  "basic.reject": basic.reject,
  "basic.recover": basic.recover,
  "basic.recover-async": basic.recover,
  "confirm.select": selectConfirms,
  "tx.select": tx.select,
  "tx.commit": tx.commit,
  "tx.rollback": tx.rollback,
};

export function handle(channel: ChannelState, method: AmqpMethod): Promise<void> | void {
  const handler = HANDLERS[method.name] as MethodHandler<AmqpMethod> | undefined;
  if (!handler) throw new AmqpError("COMMAND_INVALID", `a client does not send ${method.name} on an open channel`);
  return handler(channel, method);
}

function open(channel: ChannelState): Promise<void> | void {
  const { quota, user } = channel.connection.caller;
  const accept = (): void => channel.reply({ name: "channel.open-ok" });
  return quota.checkChannels(user)?.then(accept) ?? accept();
}

function flow(channel: ChannelState, { active }: MethodOf<"channel.flow">): void {
  if (!active) throw new AmqpError("NOT_IMPLEMENTED", "active=false");
  channel.reply({ name: "channel.flow-ok", active });
}

function selectConfirms(channel: ChannelState, { noWait }: MethodOf<"confirm.select">): void {
  channel.selectConfirms();
  if (!noWait) channel.reply({ name: "confirm.select-ok" });
}
