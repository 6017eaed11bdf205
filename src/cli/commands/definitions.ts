import { writeFile } from "node:fs/promises";
import type { CommandModule } from "yargs";
import { stringifyExactly } from "../../amqp/exact-json.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { path } from "../api/client.ts";
import { apiCommand, commandGroup } from "../api/command.ts";
import { done, type Report } from "../api/report.ts";
import { textFlag } from "../flags.ts";

const VHOST_FLAG = { vhost: { ...textFlag("Only what is in this virtual host"), alias: "p" } } as const;
/** They hold password hashes. */
const OWNER_ONLY = 0o600;

const exportCommand = apiCommand({
  command: "export [file]",
  describe: "Write users, virtual hosts, policies and topology as JSON",
  flags: (parser) => parser.positional("file", { type: "string", describe: "By default, stdout" }).options(VHOST_FLAG),
  async run(api, { file, vhost }): Promise<Report> {
    const json = await api.call<object>("GET", routeOf(vhost));
    const text = stringifyExactly(json, 2);
    if (!file) return { json, lines: text.split("\n") };
    await writeFile(file, `${text}\n`, { mode: OWNER_ONLY }).catch((cause: Error) => {
      throw new OperatorError(`cannot write ${file}: ${cause.message}`, { cause });
    });
    return done(`The definitions are in ${file}.`);
  },
});

const importCommand = apiCommand({
  command: "import <file>",
  describe: "Add all that a file of definitions has, or nothing if any of it is refused",
  flags: (parser) =>
    parser.positional("file", { type: "string", demandOption: true, describe: "An export" }).options(VHOST_FLAG),
  async run(api, { file, vhost }): Promise<Report> {
    const { readBounded } = await import("../../settings/file.ts");
    const { DEFINITIONS_MAX_BYTES } = await import("../../broker/definitions/import.ts");
    try {
      await api.call("POST", routeOf(vhost), readBounded(file, DEFINITIONS_MAX_BYTES));
    } catch (cause) {
      throw new OperatorError(`cannot import ${file}: ${(cause as Error).message}`, { cause });
    }
    return done(`${file} is imported.`);
  },
});

export const definitionCommands: CommandModule = commandGroup("definitions", "Export and import definitions", [
  exportCommand,
  importCommand,
]);

function routeOf(vhost: string | undefined): string {
  return vhost === undefined ? "/definitions" : path`/definitions/${vhost}`;
}
