import { writeFile } from "node:fs/promises";
import type { RefusedImportBody } from "../../admin/api/topology/definition-routes.ts";
import { stringifyExactly } from "../../amqp/exact-json.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { readBounded } from "../../platform/read-bounded.ts";
import { ApiRefusal, path } from "../api/client.ts";
import { ANY_VHOST_FLAG, apiCommand } from "../api/command.ts";
import { type CommandOutput, done } from "../api/output.ts";
import { Verbs } from "../command-line/command.ts";
import { optional, required, switchFlag } from "../command-line/flags.ts";
import { tell } from "../terminal.ts";

/** Definitions hold password hashes, so only its owner may read the file. */
const OWNER_ONLY = 0o600;
/** The largest file takes a node some minutes. */
const IMPORT_TIMEOUT_SECONDS = 1800;

const exportCommand = apiCommand({
  describe: "Write users, virtual hosts, policies, queues, exchanges and bindings as JSON",
  details: "They have password hashes, and no messages.",
  positionals: { file: optional("Where to write them (default: stdout)") },
  flags: ANY_VHOST_FLAG,
  async run(api, { file, vhost }): Promise<CommandOutput> {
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
  describe: "Add what a file of definitions has",
  details: "If any part of the file is refused, nothing is changed.",
  positionals: { file: required("Definitions that Weir or RabbitMQ has exported") },
  flags: { ...ANY_VHOST_FLAG, "dry-run": switchFlag("List what would be refused, and change nothing") },
  async run(api, { file, vhost, "dry-run": isDryRun }): Promise<CommandOutput> {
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

export const definitionVerbs: Verbs = new Verbs({ export: exportCommand, import: importCommand });

function routeOf(vhost: string | undefined): string {
  return vhost === undefined ? "/definitions" : path`/definitions/${vhost}`;
}
