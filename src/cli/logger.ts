import { type LevelWithSilent, type Logger, pino, stdTimeFunctions } from "pino";
import type { Settings } from "../settings/schema.ts";
import { formatJson, formatPlaintext } from "./log-format.ts";
import { type LogStream, logOutlet } from "./log-outlet.ts";

const LEVELS: Readonly<Record<Settings["log.console.level"], LevelWithSilent>> = {
  debug: "debug",
  info: "info",
  notice: "warn",
  warning: "warn",
  error: "error",
  critical: "fatal",
  alert: "fatal",
  emergency: "fatal",
  none: "silent",
};

export function setLogLevel(logger: Logger, level: Settings["log.console.level"]): void {
  logger.level = LEVELS[level];
}

/** Its records name no node: each node logs through a child of it. */
export function createLogger(settings: Settings, nodeCount: number = 1, stream: LogStream = process.stdout): Logger {
  const formatter = settings["log.console.formatter"];
  const plaintext = formatter === "auto" ? stream.isTTY : formatter === "plaintext";
  return pino(
    {
      level: LEVELS[settings["log.console.level"]],
      base: null,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      redact: ["password", "*.password", "default_pass", "*.default_pass"],
      hooks: { streamWrite: plaintext ? (line: string): string => formatPlaintext(line, nodeCount > 1) : formatJson },
    },
    logOutlet(stream),
  );
}
