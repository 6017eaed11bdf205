import { destination, type LevelWithSilent, type Logger, pino, stdTimeFunctions } from "pino";
import type { Settings } from "../settings/schema.ts";
import { formatJson, formatPlaintext } from "./log-format.ts";

const LEVELS: Readonly<Record<Settings["log.console.level"], LevelWithSilent>> = {
  debug: "debug",
  info: "info",
  warning: "warn",
  error: "error",
  none: "silent",
};

/** Records that stdout refuses are kept for another try, up to this much. */
const BACKLOG_MAX_BYTES = 1024 * 1024;

/** Its records name no node: each node logs through a child of it. */
export function createLogger(settings: Settings): Logger {
  const formatter = settings["log.console.formatter"];
  const plaintext = formatter === "auto" ? process.stdout.isTTY : formatter === "plaintext";
  // Synchronous, so that the record of a fatal fault is out before the process ends.
  const stdout = destination({ fd: 1, sync: true, maxLength: BACKLOG_MAX_BYTES });
  // A full disk under the log must not stop the broker, whose consumers may be what frees it.
  stdout.on("error", () => {});
  return pino(
    {
      level: LEVELS[settings["log.console.level"]],
      base: null,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      redact: ["password", "*.password", "default_pass", "*.default_pass"],
      hooks: { streamWrite: plaintext ? formatPlaintext : formatJson },
    },
    stdout,
  );
}
