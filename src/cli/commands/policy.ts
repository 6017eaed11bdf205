import type { CommandModule } from "yargs";
import { OperatorError } from "../../platform/operator-error.ts";
import { path } from "../api/client.ts";
import { apiCommand, commandGroup, DEFAULT_VHOST, VHOST_FLAG } from "../api/command.ts";
import { listCommand } from "../api/list.ts";
import { done, type Report } from "../api/report.ts";
import { nameArgument, textFlag } from "../flags.ts";

function commandsFor(noun: string, plural: string): CommandModule {
  const route = `/${plural.replace(" ", "-")}`;
  const set = apiCommand({
    command: "set <name> <pattern> <definition>",
    describe: "Add or replace one",
    flags: (parser) =>
      parser
        .positional("name", nameArgument("policy"))
        .positional("pattern", { type: "string", demandOption: true, describe: "For the names that it applies to" })
        .positional("definition", { type: "string", demandOption: true, describe: 'JSON, such as {"max-length":1000}' })
        .options({
          ...VHOST_FLAG,
          "apply-to": textFlag("all, queues, classic_queues, quorum_queues or exchanges"),
          priority: textFlag("Of several that match, the highest counts"),
        }),
    async run(
      api,
      { vhost = DEFAULT_VHOST, name, pattern, definition, priority, "apply-to": target },
    ): Promise<Report> {
      const body = { pattern, definition: parseDefinition(definition), priority, "apply-to": target };
      await api.call("PUT", route + path`/${vhost}/${name}`, body);
      return done(`${name} is set in ${vhost}.`);
    },
  });
  const clear = apiCommand({
    command: "clear <name>",
    describe: "Delete one",
    flags: (parser) => parser.positional("name", nameArgument("policy")).options(VHOST_FLAG),
    async run(api, { vhost = DEFAULT_VHOST, name }): Promise<Report> {
      await api.call("DELETE", route + path`/${vhost}/${name}`);
      return done(`${name} is cleared from ${vhost}.`);
    },
  });
  const list = listCommand({
    describe: `List ${plural}`,
    columns: ["vhost", "name", "pattern", "apply-to", "priority", "definition"],
    optional: ["definition.*"],
    route,
    routeIn: (vhost) => route + path`/${vhost}`,
  });
  return commandGroup(noun, `List, set and clear ${plural}`, [list, set, clear]);
}

export const policyCommands: CommandModule[] = [
  commandsFor("policy", "policies"),
  commandsFor("operator-policy", "operator policies"),
];

function parseDefinition(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new OperatorError(`the definition must be JSON, such as '{"max-length":1000}'`, { cause });
  }
}
