import type { CommandModule } from "yargs";
import { path } from "../api/client.ts";
import { apiCommand, commandGroup, DEFAULT_VHOST, VHOST_FLAG } from "../api/command.ts";
import { listCommand } from "../api/list.ts";
import { done, type Report } from "../api/report.ts";
import { nameArgument } from "../flags.ts";

const pattern = (access: string): ReturnType<typeof nameArgument> => ({
  type: "string",
  demandOption: true,
  describe: `A pattern for the names that the user may ${access}`,
});

const set = apiCommand({
  command: "set <name> <configure> <write> <read>",
  describe: "Let a user into a virtual host",
  flags: (parser) =>
    parser
      .positional("name", nameArgument("user"))
      .positional("configure", pattern("declare and delete"))
      .positional("write", pattern("publish to"))
      .positional("read", pattern("consume from"))
      .options(VHOST_FLAG),
  async run(api, { vhost = DEFAULT_VHOST, name, configure, write, read }): Promise<Report> {
    await api.call("PUT", path`/permissions/${vhost}/${name}`, { configure, write, read });
    return done(`${name} has those permissions in ${vhost}.`);
  },
});

const clear = apiCommand({
  command: "clear <name>",
  describe: "Shut a user out of a virtual host",
  flags: (parser) => parser.positional("name", nameArgument("user")).options(VHOST_FLAG),
  async run(api, { vhost = DEFAULT_VHOST, name }): Promise<Report> {
    await api.call("DELETE", path`/permissions/${vhost}/${name}`);
    return done(`${name} is out of ${vhost}.`);
  },
});

export const permissionCommands: CommandModule = commandGroup("permission", "List, set and clear permissions", [
  listCommand({
    describe: "List permissions",
    columns: ["vhost", "user", "configure", "write", "read"],
    route: "/permissions",
    routeIn: (vhost) => path`/vhosts/${vhost}/permissions`,
  }),
  set,
  clear,
]);
