import { parseArgs } from "node:util";
import { DEFAULT_PERIOD, type ExpiryPeriod, PERIOD_UNITS } from "../../admin/certificate-expiry.ts";
import { UsageError } from "../command-line/flags.ts";

/** Flags that mean nothing without Erlang, or for a command that has only one way to work, are accepted and unused. */
const OPTIONS = {
  node: { type: "string", short: "n" },
  timeout: { type: "string", short: "t" },
  within: { type: "string" },
  unit: { type: "string" },
  quiet: { type: "boolean", short: "q" },
  silent: { type: "boolean", short: "s" },
  longnames: { type: "boolean", short: "l" },
  "erlang-cookie": { type: "string" },
  pid: { type: "string", short: "P" },
  offline: { type: "boolean" },
  online: { type: "boolean" },
} as const;

export interface ToolArguments {
  readonly command: string;
  readonly operands: readonly string[];
  readonly node: string | undefined;
  readonly timeoutSeconds: number | undefined;
  readonly period: ExpiryPeriod;
}

/** Reads the command line of `rabbitmqctl` or one of its relatives, whose command must be one of `commands`. */
export function readArguments(args: readonly string[], commands: readonly string[]): ToolArguments {
  const { values, positionals, tokens } = parseArgs({ args: [...args], options: OPTIONS, strict: false, tokens: true });
  const [command = "", ...operands] = positionals;
  if (!commands.includes(command)) {
    throw new UsageError(
      `this image runs Weir, which has only these of RabbitMQ's commands here: ${commands.join(", ")}; ` +
        "for the rest, see weir --help",
    );
  }
  for (const token of tokens) {
    if (token.kind !== "option") continue;
    if (!Object.hasOwn(OPTIONS, token.name)) throw new UsageError(`Weir's ${command} has no flag ${token.rawName}`);
    const needsValue = OPTIONS[token.name as keyof typeof OPTIONS].type === "string";
    if (needsValue && token.value === undefined) throw new UsageError(`${token.rawName} needs a value`);
  }
  const { node, timeout } = values as { node?: string; timeout?: string };
  if (timeout !== undefined && !/^[1-9]\d{0,5}$/.test(timeout)) {
    throw new UsageError("--timeout must be a number of seconds from 1 to 999999");
  }
  const timeoutSeconds = timeout === undefined ? undefined : Number(timeout);
  return { command, operands, node, timeoutSeconds, period: periodOf(values as { within?: string; unit?: string }) };
}

function periodOf(given: { within?: string; unit?: string }): ExpiryPeriod {
  const { within = String(DEFAULT_PERIOD.within), unit: word = DEFAULT_PERIOD.unit } = given;
  const unit = PERIOD_UNITS.find((known) => known === word.toLowerCase());
  if (!unit) throw new UsageError(`--unit must be one of ${PERIOD_UNITS.join(", ")}`);
  if (!/^\d{1,6}$/.test(within)) throw new UsageError("--within must be a number from 0 to 999999");
  return { within: Number(within), unit };
}
