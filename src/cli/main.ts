import { createRequire } from "node:module";
import yargs from "yargs";
import { hideBin } from "yargs/helpers";
import { OperatorError } from "../platform/operator-error.ts";
import { clientCommands } from "./commands/clients.ts";
import { clusterCommands } from "./commands/cluster.ts";
import { consumeCommand } from "./commands/consume.ts";
import { definitionCommands } from "./commands/definitions.ts";
import { flowCommand } from "./commands/flow.ts";
import { limitCommands } from "./commands/limit.ts";
import { perfCommand } from "./commands/perf.ts";
import { permissionCommands } from "./commands/permission.ts";
import { policyCommands } from "./commands/policy.ts";
import { publishCommand } from "./commands/publish.ts";
import { queueCommands } from "./commands/queue.ts";
import { repairCommand } from "./commands/repair.ts";
import { routingCommands } from "./commands/routing.ts";
import { serveCommand } from "./commands/serve.ts";
import { shovelCommand } from "./commands/shovel.ts";
import { statusCommand } from "./commands/status.ts";
import { userCommands } from "./commands/user.ts";
import { vhostCommands } from "./commands/vhost.ts";
import { checkBooleans, type DeclaredFlags } from "./flags.ts";
import { tell } from "./terminal.ts";

const { version }: { version: string } = createRequire(import.meta.url)("../../package.json");

const GROUPS = [
  clusterCommands,
  queueCommands,
  ...routingCommands,
  ...clientCommands,
  userCommands,
  vhostCommands,
  permissionCommands,
  ...policyCommands,
  limitCommands,
  definitionCommands,
];

const args = hideBin(process.argv);
const parser = yargs(args)
  .scriptName("weir")
  .usage("A message broker for AMQP 0-9-1 clients.\n\nUsage: $0 <command> [options]")
  .locale("en")
  .version(version)
  .alias("help", "h")
  .parserConfiguration({
    "boolean-negation": false,
    "camel-case-expansion": false,
    "dot-notation": false,
    "greedy-arrays": false,
  })
  .command(serveCommand)
  .command(publishCommand)
  .command(consumeCommand)
  .command(shovelCommand)
  .command(perfCommand)
  .command(flowCommand)
  .command(repairCommand)
  .command(statusCommand)
  .command(GROUPS)
  .demandCommand(1, "name a command")
  .recommendCommands()
  .strictOptions()
  .check((_, declared) => checkBooleans(args, declared as unknown as DeclaredFlags))
  // yargs's own checks would repeat a stray word, which may be a password or a URL that lost its flag.
  .check(() => "unknown command", false)
  .check(
    ({ _: words }) =>
      words.length <= (GROUPS.some(({ command }) => command === words[0]) ? 2 : 1) || "too many arguments",
  )
  .fail((message: string | null, error: unknown, usage: unknown) => {
    if (message === null || error instanceof OperatorError) throw error;
    const given = /^Not enough non-option arguments: got (\d+)/.exec(message)?.[1];
    const wanted = given && (usage as { help(): string }).help().match(/(?<=<)\w+(?=>)/g)?.[Number(given)];
    const cause = wanted ? `name the ${wanted}` : message;
    throw new OperatorError(`${cause} (see weir --help)`);
  });

// Exits outright: after a failure, an open stdin or a node that cannot stop would keep the process alive.
try {
  await parser.parseAsync();
  process.exit(0);
} catch (error) {
  if (!(error instanceof OperatorError)) throw error;
  tell(error.message);
  process.exit(1);
}
