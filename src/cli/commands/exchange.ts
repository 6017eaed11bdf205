import { EXCHANGE_TYPES } from "../../catalog/records.ts";
import { path } from "../api/client.ts";
import { apiCommand, VHOST_FLAG } from "../api/command.ts";
import { listCommand } from "../api/list.ts";
import { type CommandOutput, done } from "../api/output.ts";
import { Verbs } from "../command-line/command.ts";
import { nameOf, switchFlag, textFlag, withDefault } from "../command-line/flags.ts";
import { tableFlag, VALUES_HELP } from "../command-line/value-flags.ts";

const list = listCommand({
  describe: "List exchanges",
  columns: ["vhost", "name", "type", "durable", "policy"],
  optional: ["message_stats.*", "arguments.*", "effective_policy_definition.*"],
  route: "/exchanges",
  routeIn: (vhost) => path`/exchanges/${vhost}`,
});

const declare = apiCommand({
  describe: "Create an exchange, unless the same one exists",
  details: `It fails if the exchange exists with other settings. ${VALUES_HELP}`,
  examples: ["weir exchange declare events --type topic -a alternate-exchange=unrouted"],
  positionals: { exchange: nameOf("exchange") },
  flags: {
    type: withDefault("direct", textFlag("TYPE", `How it routes: ${EXCHANGE_TYPES.join(", ")}`)),
    argument: { ...tableFlag("An argument, such as alternate-exchange"), short: "a" },
    transient: switchFlag("Do not make it durable"),
    "auto-delete": switchFlag("Delete it when its last binding goes"),
    internal: switchFlag("Let only other exchanges publish to it"),
    ...VHOST_FLAG,
  },
  async run(api, { vhost, exchange, type, argument, transient, internal, ...flags }): Promise<CommandOutput> {
    const body = { type, durable: !transient, auto_delete: flags["auto-delete"], internal, arguments: argument };
    await api.call("PUT", path`/exchanges/${vhost}/${exchange}`, body);
    return done(`${exchange} is declared.`);
  },
});

const remove = apiCommand({
  describe: "Delete an exchange and its bindings",
  positionals: { exchange: nameOf("exchange") },
  flags: { "if-unused": switchFlag("Only if nothing is bound to it"), ...VHOST_FLAG },
  async run(api, { vhost, exchange, "if-unused": ifUnused }): Promise<CommandOutput> {
    await api.call("DELETE", path`/exchanges/${vhost}/${exchange}?if-unused=${ifUnused}`);
    return done(`${exchange} is deleted.`);
  },
});

export const exchangeVerbs: Verbs = new Verbs({ list, declare, delete: remove });
