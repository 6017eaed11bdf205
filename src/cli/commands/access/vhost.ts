import { path } from "../../api/client.ts";
import { apiCommand } from "../../api/command.ts";
import { listCommand } from "../../api/list.ts";
import { type CommandOutput, done } from "../../api/output.ts";
import { type CliCommand, Verbs } from "../../command-line/command.ts";
import { nameOf, textFlag } from "../../command-line/flags.ts";
import { queueTypeFlag } from "../../queue-type.ts";

const add = apiCommand({
  describe: "Add a virtual host, or change its description or default queue type",
  positionals: { name: nameOf("virtual host") },
  flags: {
    description: textFlag("TEXT", "What it is for"),
    "queue-type": queueTypeFlag("The type of a queue that is declared without one"),
  },
  async run(api, { name, description, "queue-type": type }): Promise<CommandOutput> {
    await api.call("PUT", path`/vhosts/${name}`, { description, default_queue_type: type });
    return done(`The virtual host ${name} is ready.`);
  },
});

const remove = apiCommand({
  describe: "Delete a virtual host with all its queues and messages",
  positionals: { name: nameOf("virtual host") },
  async run(api, { name }): Promise<CommandOutput> {
    await api.call("DELETE", path`/vhosts/${name}`);
    return done(`${name} is deleted.`);
  },
});

function protection(isOn: boolean): CliCommand {
  return apiCommand({
    describe: isOn ? "Keep a virtual host from being deleted" : "Let a virtual host be deleted again",
    positionals: { name: nameOf("virtual host") },
    async run(api, { name }): Promise<CommandOutput> {
      await api.call(isOn ? "POST" : "DELETE", path`/vhosts/${name}/deletion/protection`);
      return done(`${name} ${isOn ? "cannot" : "can"} be deleted.`);
    },
  });
}

export const vhostVerbs: Verbs = new Verbs({
  list: listCommand({
    describe: "List virtual hosts",
    columns: ["name", "default_queue_type", "description"],
    optional: ["message_stats.*"],
    route: "/vhosts",
  }),
  add,
  delete: remove,
  protect: protection(true),
  unprotect: protection(false),
});
