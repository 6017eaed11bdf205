import { path } from "../api/client.ts";
import { apiCommand } from "../api/command.ts";
import { HELD_BY_COLUMNS, listCommand } from "../api/list.ts";
import { type CommandOutput, done } from "../api/output.ts";
import { Verbs } from "../command-line/command.ts";
import { optional, textFlag, UsageError, withDefault } from "../command-line/flags.ts";

const close = apiCommand({
  describe: "Close a connection, or all those of one user",
  positionals: { name: optional("The connection's name, as weir connection list shows it") },
  flags: {
    "of-user": textFlag("USER", "Close every connection of this user, in place of one by its name"),
    reason: withDefault("closed by an operator", textFlag("TEXT", "What the client is told")),
  },
  async run(api, { name, "of-user": user = "", reason }): Promise<CommandOutput> {
    if (Boolean(name) === Boolean(user)) throw new UsageError("give either a name or --of-user");
    const route = name ? path`/connections/${name}` : path`/connections/username/${user}`;
    await api.call("DELETE", route + path`?reason=${reason}`);
    return done(name ? `${name} is closed.` : `Every connection of ${user} is closed.`);
  },
});

export const connectionVerbs: Verbs = new Verbs({
  list: listCommand({
    describe: "List the connections of all nodes",
    columns: ["name", "user", "vhost", "node", "state", "channels", "user_provided_name", "held_by.gate"],
    optional: ["user_provided_name", "container_id", "client_properties.*", ...HELD_BY_COLUMNS],
    route: "/connections",
    routeIn: (vhost) => path`/vhosts/${vhost}/connections`,
  }),
  close,
});

export const channelVerbs: Verbs = new Verbs({
  list: listCommand({
    describe: "List the channels of all nodes",
    columns: ["name", "user", "vhost", "state", "consumer_count", "messages_unacknowledged", "held_by.gate"],
    optional: HELD_BY_COLUMNS,
    route: "/channels",
    routeIn: (vhost) => path`/vhosts/${vhost}/channels`,
  }),
});

export const sessionVerbs: Verbs = new Verbs({
  list: listCommand({
    describe: "List the AMQP 1.0 sessions of all nodes",
    columns: ["name", "user", "vhost", "state", "link_count", "incoming_window", "held_by.gate"],
    optional: HELD_BY_COLUMNS,
    route: "/sessions",
    routeIn: (vhost) => path`/vhosts/${vhost}/sessions`,
  }),
});

export const linkVerbs: Verbs = new Verbs({
  list: listCommand({
    describe: "List the AMQP 1.0 links of all nodes",
    columns: ["connection_name", "link_name", "direction", "address", "state", "credit", "held_by.gate"],
    optional: HELD_BY_COLUMNS,
    route: "/links",
    routeIn: (vhost) => path`/vhosts/${vhost}/links`,
  }),
});

export const consumerVerbs: Verbs = new Verbs({
  list: listCommand({
    describe: "List the consumers of all nodes",
    columns: ["queue.vhost", "queue.name", "consumer_tag", "channel_details.name", "prefetch_count", "active"],
    optional: ["arguments.*", "link_credit", "channel_details.user_provided_name"],
    route: "/consumers",
    routeIn: (vhost) => path`/consumers/${vhost}`,
  }),
});
