import type { MethodOf } from "../../../amqp/methods.ts";
import { requireExchange } from "../../../catalog/lookups.ts";
import { checkNotDefaultExchange, stripLineBreaks } from "../../../catalog/names.ts";
import type { ChannelState } from "./state.ts";

export async function declare(channel: ChannelState, method: MethodOf<"exchange.declare">): Promise<void> {
  const { caller } = channel.connection;
  const { exchange: name, type, durable, autoDelete, internal } = method;
  if (method.passive) {
    checkNotDefaultExchange(name);
    requireExchange(caller.vhost, stripLineBreaks(name));
  } else {
    await caller.declareExchange({ name, type, durable, autoDelete, internal, arguments: method.arguments });
  }
  if (!method.noWait) channel.reply({ name: "exchange.declare-ok" });
}

export async function remove(channel: ChannelState, method: MethodOf<"exchange.delete">): Promise<void> {
  await channel.connection.caller.deleteExchange(method.exchange, method.ifUnused);
  if (!method.noWait) channel.reply({ name: "exchange.delete-ok" });
}

export async function changeBinding(
  channel: ChannelState,
  method: MethodOf<"exchange.bind" | "exchange.unbind">,
): Promise<void> {
  await channel.connection.caller.changeBinding({
    kind: method.name === "exchange.bind" ? "bind" : "unbind",
    source: method.source,
    destinationKind: "exchange",
    destination: method.destination,
    routingKey: method.routingKey,
    arguments: method.arguments,
  });
  if (!method.noWait) channel.reply({ name: `${method.name}-ok` });
}
