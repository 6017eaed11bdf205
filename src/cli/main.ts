import { createRequire } from "node:module";
import { OperatorError } from "../platform/operator-error.ts";
import { dispatch } from "./command-line/dispatch.ts";
import { COMMANDS } from "./commands/index.ts";
import { tell } from "./terminal.ts";

const { version }: { version: string } = createRequire(import.meta.url)("../../package.json");
const describe = `Weir ${version}, a message broker that RabbitMQ's clients use unchanged`;

// Exits outright: after a failure, an open stdin or a node that cannot stop would keep the process alive.
try {
  await dispatch({ name: "weir", describe, version, commands: COMMANDS }, process.argv.slice(2));
  process.exit(0);
} catch (error) {
  if (!(error instanceof OperatorError)) throw error;
  tell(error.message);
  process.exit(1);
}
