import { stringifyExactly } from "../../amqp/exact-json.ts";
import { tableToJson } from "../../amqp/field-json.ts";
import type { FieldTable } from "../../amqp/field-table.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { Declaration } from "../../catalog/commands.ts";
import { isQueue } from "../../catalog/records.ts";

/**
 * JSON loses the types of arguments. So where a command says of an object just what an export would, it gets that
 * object's own arguments, or it would conflict with a queue and double a binding.
 */
export function withOriginalArguments(catalog: Catalog, commands: readonly Declaration[]): Declaration[] {
  const bindings = new Map<string, FieldTable>();
  for (const vhost of catalog.vhosts()) {
    for (const { source, destination, routingKey, arguments: table } of vhost.bindings) {
      const ends = [vhost.name, source.name, isQueue(destination) ? "queue" : "exchange", destination.name];
      if (table.size > 0) bindings.set(textOf(table, ...ends, routingKey), table);
    }
  }
  return commands.map((command) => {
    if (!("arguments" in command) || command.arguments.size === 0) return command;
    const { vhost, arguments: given } = command;
    if ("source" in command) {
      const { source, destinationKind, destination, routingKey } = command;
      const original = bindings.get(textOf(given, vhost, source, destinationKind, destination, routingKey));
      return original ? { ...command, arguments: original } : command;
    }
    const original = catalog
      .vhost(vhost)
      ?.[command.kind === "declare-queue" ? "queues" : "exchanges"].get(command.name);
    return original && textOf(original.arguments) === textOf(given)
      ? { ...command, arguments: original.arguments }
      : command;
  });
}

function textOf(table: FieldTable, ...names: string[]): string {
  return stringifyExactly([names, tableToJson(table)]);
}
