import type { CommandModule } from "yargs";
import { path } from "../api/client.ts";
import { commandGroup } from "../api/command.ts";
import { listCommand } from "../api/list.ts";

export const routingCommands: CommandModule[] = [
  commandGroup("exchange", "List exchanges", [
    listCommand({
      describe: "List exchanges",
      columns: ["vhost", "name", "type", "durable", "policy"],
      optional: ["message_stats.*", "arguments.*", "effective_policy_definition.*"],
      route: "/exchanges",
      routeIn: (vhost) => path`/exchanges/${vhost}`,
    }),
  ]),
  commandGroup("binding", "List bindings", [
    listCommand({
      describe: "List bindings",
      columns: ["vhost", "source", "destination_type", "destination", "routing_key", "arguments"],
      optional: ["arguments.*"],
      route: "/bindings",
      routeIn: (vhost) => path`/bindings/${vhost}`,
    }),
  ]),
];
