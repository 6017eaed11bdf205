import { parseExactly } from "../../amqp/exact-json.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { path } from "../api/client.ts";
import { apiCommand, VHOST_FLAG } from "../api/command.ts";
import { listCommand } from "../api/list.ts";
import { type CommandOutput, done } from "../api/output.ts";
import { Verbs } from "../command-line/command.ts";
import { nameOf, required, textFlag } from "../command-line/flags.ts";

function verbsFor(noun: string, plural: string): Verbs {
  const route = `/${plural.replace(" ", "-")}`;
  const set = apiCommand({
    describe: `Add the ${noun} of this name, or replace it`,
    examples: [`weir ${noun.replace(" ", "-")} set cap '^orders\\.' '{"max-length":100000}' --apply-to queues`],
    positionals: {
      name: nameOf(noun),
      pattern: required("A regular expression for the names that it applies to"),
      definition: required('What it sets, as a JSON object such as {"max-length":1000}'),
    },
    flags: {
      ...VHOST_FLAG,
      "apply-to": textFlag("KIND", "What it applies to: all, queues, classic_queues, quorum_queues or exchanges"),
      priority: { ...textFlag("N", "Of several that match a name, only the highest applies"), defaultText: "0" },
    },
    async run(api, { vhost, name, pattern, definition, priority, "apply-to": target }): Promise<CommandOutput> {
      const body = { pattern, definition: parseDefinition(definition), priority, "apply-to": target };
      await api.call("PUT", route + path`/${vhost}/${name}`, body);
      return done(`${name} is set in ${vhost}.`);
    },
  });
  const clear = apiCommand({
    describe: `Delete the ${noun} of this name`,
    positionals: { name: nameOf(noun) },
    flags: VHOST_FLAG,
    async run(api, { vhost, name }): Promise<CommandOutput> {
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
  return new Verbs({ list, set, clear });
}

export const policyVerbs: Verbs = verbsFor("policy", "policies");
export const operatorPolicyVerbs: Verbs = verbsFor("operator policy", "operator policies");

function parseDefinition(text: string): unknown {
  try {
    return parseExactly(text);
  } catch (cause) {
    throw new OperatorError(`the definition must be JSON, such as '{"max-length":1000}'`, { cause });
  }
}
