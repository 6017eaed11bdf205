import { isDeepStrictEqual } from "node:util";
import { OperatorError } from "../../platform/operator-error.ts";
import { path } from "../api/client.ts";
import { apiCommand, VHOST_FLAG } from "../api/command.ts";
import { listCommand } from "../api/list.ts";
import { type CommandOutput, done } from "../api/output.ts";
import { type Given, Verbs } from "../command-line/command.ts";
import { optional, required, switchFlag } from "../command-line/flags.ts";
import { tableFlag, VALUES_HELP } from "../command-line/value-flags.ts";

const positionals = {
  exchange: required("The exchange that messages come from"),
  destination: required("The queue that they go to"),
  key: optional("The routing key, or for a topic exchange a pattern (default: empty)"),
};
const flags = {
  "to-exchange": switchFlag("The destination is an exchange, and not a queue"),
  argument: { ...tableFlag("An argument, such as a header to match"), short: "a" },
  ...VHOST_FLAG,
};

interface ListedBinding {
  readonly routing_key: string;
  readonly arguments: object;
  readonly properties_key: string;
}

const list = listCommand({
  describe: "List bindings",
  columns: ["vhost", "source", "destination_type", "destination", "routing_key", "arguments"],
  optional: ["arguments.*"],
  route: "/bindings",
  routeIn: (vhost) => path`/bindings/${vhost}`,
});

const declare = apiCommand({
  describe: "Bind a queue or an exchange to an exchange",
  details: VALUES_HELP,
  examples: [
    "weir binding declare events orders 'order.*'",
    "weir binding declare amq.match acme -a x-match=all -a tenant=acme",
  ],
  positionals,
  flags,
  async run(api, given): Promise<CommandOutput> {
    await api.call("POST", routeOf(given), { routing_key: given.key ?? "", arguments: given.argument });
    return done(`${given.destination} is bound to ${given.exchange}.`);
  },
});

const remove = apiCommand({
  describe: "Delete a binding",
  details: "Give the key and the arguments that it was declared with.",
  positionals,
  flags,
  async run(api, given): Promise<CommandOutput> {
    const { exchange, destination, key = "", argument } = given;
    const route = routeOf(given);
    const withKey = (await api.call<ListedBinding[]>("GET", route)).filter((row) => row.routing_key === key);
    // There are several if clients have given the same number in different widths, which JSON does not show.
    const matching = withKey.filter((row) => isDeepStrictEqual(row.arguments, argument));
    if (matching.length === 0) {
      const sought = withKey.length > 0 ? `the key '${key}' and these arguments` : `the key '${key}'`;
      throw new OperatorError(
        `no binding from '${exchange}' to '${destination}' has ${sought} (see weir binding list)`,
      );
    }
    for (const row of matching) await api.call("DELETE", route + path`/${row.properties_key}`);
    return done(`The binding from ${exchange} to ${destination} is deleted.`);
  },
});

export const bindingVerbs: Verbs = new Verbs({ list, declare, delete: remove });

function routeOf({ vhost, exchange, destination, ...given }: Given<typeof positionals, typeof flags>): string {
  return path`/bindings/${vhost}/e/${exchange}/${given["to-exchange"] ? "e" : "q"}/${destination}`;
}
