import { createInterface } from "node:readline";
import type { CommandModule } from "yargs";
import { OperatorError } from "../../platform/operator-error.ts";
import { path } from "../api/client.ts";
import { apiCommand, commandGroup } from "../api/command.ts";
import { listCommand } from "../api/list.ts";
import { done, type Report } from "../api/report.ts";
import { nameArgument, textFlag } from "../flags.ts";

const add = apiCommand({
  command: "add <name>",
  describe: "Add a user, with the password on stdin",
  flags: (parser) =>
    parser.positional("name", nameArgument("user")).option("tags", textFlag("Such as monitoring,policymaker")),
  async run(api, { name, tags = "" }): Promise<Report> {
    const users = await api.call<{ name: string }[]>("GET", path`/users?columns=name&name=${name}`);
    if (users.some((user) => user.name === name)) throw new OperatorError(`there is a user '${name}' already`);
    await api.call("PUT", path`/users/${name}`, { password: await readPassword(), tags });
    return done(`${name} is added, and gets into a virtual host by: weir permission set`);
  },
});

const password = apiCommand({
  command: "password <name>",
  describe: "Change a user's password to the one on stdin",
  flags: (parser) => parser.positional("name", nameArgument("user")),
  async run(api, { name }): Promise<Report> {
    await api.call("GET", path`/users/${name}`);
    await api.call("PUT", path`/users/${name}`, { password: await readPassword() });
    return done(`${name} has the new password. Open connections stay.`);
  },
});

const setTags = apiCommand({
  command: "tags <name> [tags..]",
  describe: "Replace a user's tags",
  flags: (parser) =>
    parser
      .positional("name", nameArgument("user"))
      .positional("tags", { type: "string", array: true, describe: "Such as administrator; none takes all away" }),
  async run(api, { name, tags = [] }): Promise<Report> {
    await api.call("GET", path`/users/${name}`);
    await api.call("PUT", path`/users/${name}`, { tags: tags.join() });
    return done(`${name} has ${tags.length > 0 ? `the tags ${tags.join(", ")}` : "no tags"}.`);
  },
});

const remove = apiCommand({
  command: "delete <name>",
  describe: "Delete a user, and close its connections",
  flags: (parser) => parser.positional("name", nameArgument("user")),
  async run(api, { name }): Promise<Report> {
    await api.call("DELETE", path`/users/${name}`);
    return done(`${name} is deleted.`);
  },
});

const unprotect = apiCommand({
  command: "unprotect <name>",
  describe: "Take away the tag 'protected', which keeps a user from being changed or deleted",
  flags: (parser) => parser.positional("name", nameArgument("user")),
  async run(api, { name }): Promise<Report> {
    await api.call("DELETE", path`/users/${name}/protection`);
    return done(`${name} can be changed and deleted.`);
  },
});

export const userCommands: CommandModule = commandGroup("user", "List, add, change and delete users", [
  listCommand({
    describe: "List users",
    columns: ["name", "tags", "limits"],
    optional: ["limits.max-connections", "limits.max-channels"],
    route: "/users",
  }),
  add,
  password,
  setTags,
  remove,
  unprotect,
]);

/** The first line of stdin, which keeps it out of the process list. With no output, a terminal shows none of it. */
async function readPassword(): Promise<string> {
  const { isTTY = false } = process.stdin;
  const lines = createInterface({ input: process.stdin, terminal: isTTY });
  if (isTTY) process.stderr.write("New password: ");
  const { value: line = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (isTTY) process.stderr.write("\n");
  const given = line.replace(/^\ufeff/, "");
  if (given === "") throw new OperatorError("give the password as the first line of stdin");
  return given;
}
