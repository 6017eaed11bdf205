import type { CommandModule } from "yargs";
import { path } from "../api/client.ts";
import { apiCommand, commandGroup } from "../api/command.ts";
import { HELD_BY_COLUMNS, listCommand } from "../api/list.ts";
import { done, type Report } from "../api/report.ts";
import { textFlag } from "../flags.ts";

const close = apiCommand({
  command: "close [name]",
  describe: "Close a connection, or all of one user",
  flags: (parser) =>
    parser
      .positional("name", { type: "string", describe: "The connection's name, as the list shows it" })
      .option("of-user", textFlag("Every connection of this user"))
      .option("reason", { ...textFlag("What the client is told"), default: "closed by an operator" })
      .check((given) => Boolean(given.name) !== Boolean(given["of-user"]) || "give either a name or --of-user"),
  async run(api, { name, "of-user": user = "", reason }): Promise<Report> {
    const route = name ? path`/connections/${name}` : path`/connections/username/${user}`;
    await api.call("DELETE", route + path`?reason=${reason}`);
    return done(name ? `${name} is closed.` : `Every connection of ${user} is closed.`);
  },
});

export const clientCommands: CommandModule[] = [
  commandGroup("connection", "List and close connections", [
    listCommand({
      describe: "List the connections of all nodes",
      columns: ["name", "user", "vhost", "node", "state", "channels", "user_provided_name", "held_by.gate"],
      optional: ["user_provided_name", "client_properties.*", ...HELD_BY_COLUMNS],
      route: "/connections",
      routeIn: (vhost) => path`/vhosts/${vhost}/connections`,
    }),
    close,
  ]),
  commandGroup("channel", "List channels", [
    listCommand({
      describe: "List the channels of all nodes",
      columns: ["name", "user", "vhost", "state", "consumer_count", "messages_unacknowledged", "held_by.gate"],
      optional: HELD_BY_COLUMNS,
      route: "/channels",
      routeIn: (vhost) => path`/vhosts/${vhost}/channels`,
    }),
  ]),
  commandGroup("consumer", "List consumers", [
    listCommand({
      describe: "List the consumers of all nodes",
      columns: ["queue.vhost", "queue.name", "consumer_tag", "channel_details.name", "prefetch_count", "active"],
      optional: ["arguments.*"],
      route: "/consumers",
      routeIn: (vhost) => path`/consumers/${vhost}`,
    }),
  ]),
];
