import { createInterface } from "node:readline";
import { OperatorError } from "../../../platform/operator-error.ts";
import { path } from "../../api/client.ts";
import { apiCommand } from "../../api/command.ts";
import { listCommand } from "../../api/list.ts";
import { type CommandOutput, done } from "../../api/output.ts";
import { Verbs } from "../../command-line/command.ts";
import { nameOf, rest, textFlag } from "../../command-line/flags.ts";

const TAGS = "management, policymaker, monitoring or administrator";

const add = apiCommand({
  describe: "Add a user, with the password on stdin",
  details: "At a terminal it asks for the password. A new user has access to no virtual host.",
  examples: ['echo "$PASSWORD" | weir user add shop --tags monitoring'],
  positionals: { name: nameOf("user") },
  flags: { tags: textFlag("LIST", `Rights in the HTTP API and the console, with commas between them: ${TAGS}`) },
  async run(api, { name, tags = "" }): Promise<CommandOutput> {
    const users = await api.call<{ name: string }[]>("GET", path`/users?columns=name&name=${name}`);
    if (users.some((user) => user.name === name)) throw new OperatorError(`there is a user '${name}' already`);
    await api.call("PUT", path`/users/${name}`, { password: await readPassword(), tags });
    return done(`${name} is added. To give access to a virtual host, run: weir permission set`);
  },
});

const password = apiCommand({
  describe: "Change a user's password to the one on stdin",
  positionals: { name: nameOf("user") },
  async run(api, { name }): Promise<CommandOutput> {
    await api.call("GET", path`/users/${name}`);
    await api.call("PUT", path`/users/${name}`, { password: await readPassword() });
    return done(`${name} has the new password. Open connections stay.`);
  },
});

const setTags = apiCommand({
  describe: "Replace a user's tags",
  positionals: { name: nameOf("user"), tag: rest(`Any of ${TAGS}. With none, the user loses all tags`) },
  async run(api, { name, tag: tags }): Promise<CommandOutput> {
    await api.call("GET", path`/users/${name}`);
    await api.call("PUT", path`/users/${name}`, { tags: tags.join() });
    return done(`${name} has ${tags.length > 0 ? `the tags ${tags.join(", ")}` : "no tags"}.`);
  },
});

const remove = apiCommand({
  describe: "Delete a user, and close its connections",
  positionals: { name: nameOf("user") },
  async run(api, { name }): Promise<CommandOutput> {
    await api.call("DELETE", path`/users/${name}`);
    return done(`${name} is deleted.`);
  },
});

const unprotect = apiCommand({
  describe: "Take away the tag 'protected', which keeps a user from being changed or deleted",
  positionals: { name: nameOf("user") },
  async run(api, { name }): Promise<CommandOutput> {
    await api.call("DELETE", path`/users/${name}/protection`);
    return done(`${name} can be changed and deleted.`);
  },
});

export const userVerbs: Verbs = new Verbs({
  list: listCommand({
    describe: "List users",
    columns: ["name", "tags", "limits"],
    optional: ["limits.max-connections", "limits.max-channels"],
    route: "/users",
  }),
  add,
  password,
  tags: setTags,
  delete: remove,
  unprotect,
});

/** Reads the first line of stdin, since an argument would show in the process list. A terminal does not echo it. */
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
