// The shovels that run inside the broker. `weir shovel` is the one that runs in the command itself.
import { path } from "../api/client.ts";
import { apiCommand, VHOST_FLAG } from "../api/command.ts";
import { listCommand } from "../api/list.ts";
import { type CommandOutput, done } from "../api/output.ts";
import { Verbs } from "../command-line/command.ts";
import { nameOf, repeatableFlag, textFlag, UsageError } from "../command-line/flags.ts";
import { tableFlag } from "../command-line/value-flags.ts";

const ENDS = ["src", "dest"].flatMap((end) => ["queue", "exchange", "exchange_key", "uri"].map((of) => `${end}_${of}`));

const list = listCommand({
  describe: "List the shovels, with their states and how much each has moved",
  columns: ["vhost", "name", "node", "state", "src_queue", "dest_queue", "forwarded", "pending", "reason"],
  optional: ["reason", "remaining", ...ENDS],
  route: "/shovels",
  routeIn: (vhost) => path`/shovels/${vhost}`,
});

const declare = apiCommand({
  describe: "Create a shovel, or replace the one of this name",
  details:
    "It runs in the cluster until it is deleted, and outlasts restarts. Each end is a queue or an exchange, in this virtual host unless a URL is given. The variables keep a password out of the process list.",
  examples: [
    "weir shovels declare drain-old --from amqp://shop:secret@old.example \\",
    "  --from-queue orders --to-queue orders --set src-delete-after=queue-length",
  ],
  positionals: { name: nameOf("shovel") },
  flags: {
    from: { ...repeatableFlag("URL", "The source broker"), defaultText: "WEIR_FROM_URL, or this one" },
    "from-queue": textFlag("NAME", "The queue to take messages from"),
    "from-exchange": textFlag("NAME", "The exchange to take messages from, in place of a queue"),
    "from-key": textFlag("KEY", "The key to bind to that exchange with"),
    to: { ...repeatableFlag("URL", "The destination broker"), defaultText: "WEIR_TO_URL, or this one" },
    "to-queue": textFlag("NAME", "The queue to publish to"),
    "to-exchange": textFlag("NAME", "The exchange to publish to, in place of a queue"),
    "to-key": { ...textFlag("KEY", "The routing key to publish with"), defaultText: "each message's own" },
    set: tableFlag("Any other key of a shovel, such as src-prefetch-count=100 or reconnect-delay=5"),
    ...VHOST_FLAG,
  },
  async run(api, { vhost, name, set, ...flags }): Promise<CommandOutput> {
    const value = {
      "src-uri": urlsOf(flags.from, process.env.WEIR_FROM_URL, vhost),
      "src-queue": flags["from-queue"],
      "src-exchange": flags["from-exchange"],
      "src-exchange-key": flags["from-key"],
      "dest-uri": urlsOf(flags.to, process.env.WEIR_TO_URL, vhost),
      "dest-queue": flags["to-queue"],
      "dest-exchange": flags["to-exchange"],
      "dest-exchange-key": flags["to-key"],
      ...set,
    };
    if ((value["src-queue"] === undefined) === (value["src-exchange"] === undefined)) {
      throw new UsageError("give either --from-queue or --from-exchange");
    }
    await api.call("PUT", path`/parameters/shovel/${vhost}/${name}`, { value });
    return done(`${name} is declared. To see whether it runs: weir shovels list`);
  },
});

const restart = apiCommand({
  describe: "Close a shovel's connections, and start it again at once",
  positionals: { name: nameOf("shovel") },
  flags: VHOST_FLAG,
  async run(api, { vhost, name }): Promise<CommandOutput> {
    await api.call("DELETE", path`/shovels/vhost/${vhost}/${name}/restart`);
    return done(`${name} is restarted.`);
  },
});

const remove = apiCommand({
  describe: "Stop and delete a shovel",
  positionals: { name: nameOf("shovel") },
  flags: VHOST_FLAG,
  async run(api, { vhost, name }): Promise<CommandOutput> {
    await api.call("DELETE", path`/parameters/shovel/${vhost}/${name}`);
    return done(`${name} is deleted.`);
  },
});

export const shovelVerbs: Verbs = new Verbs({ list, declare, restart, delete: remove });

/** A URL without a host means the broker that runs the shovel. */
function urlsOf(given: readonly string[], variable: string | undefined, vhost: string): readonly string[] {
  if (given.length > 0) return given;
  return variable?.match(/\S+/g) ?? [`amqp:///${encodeURIComponent(vhost)}`];
}
