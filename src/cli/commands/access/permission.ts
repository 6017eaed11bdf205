import { path } from "../../api/client.ts";
import { apiCommand, VHOST_FLAG } from "../../api/command.ts";
import { listCommand } from "../../api/list.ts";
import { type CommandOutput, done } from "../../api/output.ts";
import { Verbs } from "../../command-line/command.ts";
import { nameOf, type Positional, required } from "../../command-line/flags.ts";

function pattern(access: string): Positional<"required"> {
  return required(`A regular expression for the queues and exchanges that the user may ${access}`);
}

const set = apiCommand({
  describe: "Set what a user may do in a virtual host",
  details: "The pattern '.*' allows every name, and '' allows none.",
  examples: ["weir permission set shop '^shop\\.' '.*' '.*'"],
  positionals: {
    name: nameOf("user"),
    configure: pattern("declare and delete"),
    write: pattern("publish to"),
    read: pattern("consume from"),
  },
  flags: VHOST_FLAG,
  async run(api, { vhost, name, configure, write, read }): Promise<CommandOutput> {
    await api.call("PUT", path`/permissions/${vhost}/${name}`, { configure, write, read });
    return done(`${name} has those permissions in ${vhost}.`);
  },
});

const clear = apiCommand({
  describe: "Take away a user's access to a virtual host",
  positionals: { name: nameOf("user") },
  flags: VHOST_FLAG,
  async run(api, { vhost, name }): Promise<CommandOutput> {
    await api.call("DELETE", path`/permissions/${vhost}/${name}`);
    return done(`${name} has no access to ${vhost} now.`);
  },
});

export const permissionVerbs: Verbs = new Verbs({
  list: listCommand({
    describe: "List permissions",
    columns: ["vhost", "user", "configure", "write", "read"],
    route: "/permissions",
    routeIn: (vhost) => path`/vhosts/${vhost}/permissions`,
  }),
  set,
  clear,
});
