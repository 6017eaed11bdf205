import type { CommandModule } from "yargs";
import { path } from "../api/client.ts";
import { apiCommand, commandGroup } from "../api/command.ts";
import { listCommand } from "../api/list.ts";
import { done, type Report } from "../api/report.ts";
import { choiceFlag, nameArgument, textFlag } from "../flags.ts";

const add = apiCommand({
  command: "add <name>",
  describe: "Add a virtual host, or change what the flags give",
  flags: (parser) =>
    parser.positional("name", nameArgument("virtual host")).options({
      description: textFlag("What it is for"),
      "queue-type": choiceFlag("queue-type", ["classic", "quorum"], "The type of a queue that is declared without one"),
    }),
  async run(api, { name, description, "queue-type": type }): Promise<Report> {
    await api.call("PUT", path`/vhosts/${name}`, { description, default_queue_type: type });
    return done(`${name} is there.`);
  },
});

const remove = apiCommand({
  command: "delete <name>",
  describe: "Delete a virtual host with all its queues and messages",
  flags: (parser) => parser.positional("name", nameArgument("virtual host")),
  async run(api, { name }): Promise<Report> {
    await api.call("DELETE", path`/vhosts/${name}`);
    return done(`${name} is deleted.`);
  },
});

function protection(verb: "protect" | "unprotect"): CommandModule {
  const isOn = verb === "protect";
  return apiCommand({
    command: `${verb} <name>`,
    describe: isOn ? "Keep a virtual host from being deleted" : "Let a virtual host be deleted again",
    flags: (parser) => parser.positional("name", nameArgument("virtual host")),
    async run(api, { name }): Promise<Report> {
      await api.call(isOn ? "POST" : "DELETE", path`/vhosts/${name}/deletion/protection`);
      return done(`${name} ${isOn ? "cannot" : "can"} be deleted.`);
    },
  });
}

export const vhostCommands: CommandModule = commandGroup("vhost", "List, add and delete virtual hosts", [
  listCommand({
    describe: "List virtual hosts",
    columns: ["name", "default_queue_type", "description"],
    optional: ["message_stats.*"],
    route: "/vhosts",
  }),
  add,
  remove,
  protection("protect"),
  protection("unprotect"),
]);
