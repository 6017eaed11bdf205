import { OperatorError } from "../../platform/operator-error.ts";
import { printLines } from "../terminal.ts";
import { readArguments } from "./arguments.ts";

/** The plugins of RabbitMQ whose work Weir does by itself. */
const BUILT_IN = `
  amqp1_0 auth_backend_oauth2 auth_mechanism_ssl consistent_hash_exchange delayed_message_exchange management
  management_agent message_deduplication prometheus shovel shovel_management web_dispatch`
  .trim()
  .split(/\s+/)
  .map((name) => `rabbitmq_${name}`);

/** `enabled_plugins` is a list in Erlang's syntax, such as `[rabbitmq_management,rabbitmq_mqtt].` */
export function missingPlugins(list: string): string[] {
  return (list.replace(/%.*/g, "").match(/\w+/g) ?? []).filter((name) => !BUILT_IN.includes(name));
}

/** Dockerfiles that build on RabbitMQ's image often enable a plugin. That succeeds if Weir has its feature. */
export async function runPlugins(args: readonly string[]): Promise<void> {
  const { command, operands } = readArguments(args, ["enable", "list"]);
  if (command === "list") return printLines(BUILT_IN.map((name) => `[E*] ${name}`));
  const missing = missingPlugins(operands.join());
  if (missing.length > 0) throw new OperatorError(`Weir has nothing in place of ${missing.join(", ")}`);
  return printLines(["Weir has these features built in, so nothing has changed"]);
}
