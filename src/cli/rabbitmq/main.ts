// The commands of RabbitMQ that its image is started and probed with. Each is named by the link that was run.
import { basename } from "node:path";
import { OperatorError } from "../../platform/operator-error.ts";
import { UsageError } from "../command-line/flags.ts";
import { tell } from "../terminal.ts";

/** RabbitMQ's statuses, which are those of sysexits.h. */
const EX_USAGE = 64;
const EX_UNAVAILABLE = 69;

const [, path = "", ...args] = process.argv;
const name = basename(path);

try {
  if (name === "rabbitmq-server") await (await import("./server.ts")).runServer(args);
  else if (name === "rabbitmq-plugins") await (await import("./plugins.ts")).runPlugins(args);
  else await (await import("./checks.ts")).runCheck(args);
  process.exit(0);
} catch (error) {
  if (!(error instanceof OperatorError)) throw error;
  tell(error.message);
  process.exit(error instanceof UsageError ? EX_USAGE : name === "rabbitmq-server" ? 1 : EX_UNAVAILABLE);
}
