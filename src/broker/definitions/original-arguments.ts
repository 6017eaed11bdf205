import { stringifyExactly } from "../../amqp/exact-json.ts";
import { tableToJson } from "../../amqp/field-json.ts";
import type { FieldTable } from "../../amqp/field-table.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { ChangeBinding, Declaration } from "../../catalog/commands.ts";
import { isQueue } from "../../catalog/records.ts";
import { forEachInSlices } from "../../primitives/slices.ts";

/**
 * JSON loses the types of arguments, so importing an export again could conflict with a queue or double a binding.
 * Where a command's arguments export to the same JSON as those of the existing object, it is given that object's own.
 */
export async function restoreArguments(catalog: Catalog, steps: readonly { command: Declaration }[]): Promise<void> {
  const binds = new Map<string, { command: Declaration }[]>();
  const vhosts = new Set<string>();
  await forEachInSlices(steps, (step) => {
    const { command } = step;
    if (!("arguments" in command) || command.arguments.size === 0) return;
    if (command.kind === "bind") {
      const text = textOfBinding(command);
      binds
        .set(text, binds.get(text) ?? [])
        .get(text)
        ?.push(step);
      vhosts.add(command.vhost);
      return;
    }
    const kind = command.kind === "declare-queue" ? "queues" : "exchanges";
    const original = catalog.vhost(command.vhost)?.[kind].get(command.name)?.arguments;
    if (original && textOf(original) === textOf(command.arguments)) step.command = { ...command, arguments: original };
  });
  for (const vhost of vhosts) {
    await forEachInSlices(
      catalog.vhost(vhost)?.bindings ?? [],
      ({ source, destination, routingKey, arguments: table }) => {
        if (table.size === 0) return;
        const destinationKind = isQueue(destination) ? "queue" : "exchange";
        const ends = { vhost, source: source.name, destinationKind, destination: destination.name } as const;
        const command = { kind: "bind", ...ends, routingKey, arguments: table } as const;
        for (const step of binds.get(textOfBinding(command)) ?? []) step.command = command;
      },
    );
  }
}

function textOfBinding({
  vhost,
  source,
  destinationKind,
  destination,
  routingKey,
  arguments: table,
}: ChangeBinding): string {
  return textOf(table, vhost, source, destinationKind, destination, routingKey);
}

function textOf(table: FieldTable, ...names: string[]): string {
  return stringifyExactly([names, tableToJson(table)]);
}
