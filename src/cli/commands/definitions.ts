import { writeFile } from "node:fs/promises";
import type { CommandModule } from "yargs";
import type { RefusedImportBody } from "../../admin/api/topology/definition-routes.ts";
import { stringifyExactly } from "../../amqp/exact-json.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { ApiRefusal, path } from "../api/client.ts";
import { apiCommand, commandGroup } from "../api/command.ts";
import { done, type Report } from "../api/report.ts";
import { textFlag } from "../flags.ts";
import { tell } from "../terminal.ts";

const VHOST_FLAG = { vhost: { ...textFlag("Only what is in this virtual host"), alias: "p" } } as const;
/** They hold password hashes. */
const OWNER_ONLY = 0o600;
/** The largest file takes a node some minutes. */
const IMPORT_TIMEOUT_SECONDS = 1800;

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
    parser.positional("file", { type: "string", demandOption: true, describe: "An export" }).options({
      ...VHOST_FLAG,
      "dry-run": { type: "boolean", describe: "List what would be refused, and change nothing" },
    }),
  async run(api, { file, vhost, "dry-run": isDryRun }): Promise<Report> {
    const { readBounded } = await import("../../settings/file.ts");
    const { DEFINITIONS_MAX_BYTES } = await import("../../broker/definitions/sections.ts");
    try {
      const route = (isDryRun ? "/dry-run" : "") + routeOf(vhost);
      await api.call("POST", route, readBounded(file, DEFINITIONS_MAX_BYTES), IMPORT_TIMEOUT_SECONDS);
    } catch (cause) {
      throw new OperatorError(`cannot import ${file}: ${tellRefusals(cause as Error)}`, { cause });
    }
    return done(isDryRun ? `${file} can be imported. Nothing was changed.` : `${file} is imported.`);
  },
});

/** Gives each of several refusals a line of its own. Returns the cause for the last line. */
function tellRefusals(error: Error): string {
  const body: Partial<RefusedImportBody> = error instanceof ApiRefusal ? error.body : {};
  const { refusals = [], refusal_count: count = 0 } = body;
  if (count < 2) return error.message;
  for (const refusal of refusals) tell(refusal);
  return `${count} parts are refused${count > refusals.length ? `, the first ${refusals.length} as above` : ""}`;
}

export const definitionCommands: CommandModule = commandGroup("definitions", "Export and import definitions", [
  exportCommand,
  importCommand,
]);

function routeOf(vhost: string | undefined): string {
  return vhost === undefined ? "/definitions" : path`/definitions/${vhost}`;
}
