import type { Logger } from "../../platform/logger.ts";
import { LOG_LEVELS, type Settings } from "../../settings/schema.ts";
import type { ThreadLogRecord } from "../messages.ts";

export type LogSink = (record: ThreadLogRecord) => void;

/** Without a sink it logs nothing. */
export function loggerInto(sink: LogSink | undefined, settings: Settings): Logger {
  const lowest = LOG_LEVELS.indexOf(settings["log.console.level"]);
  const at = (level: keyof Logger): Logger["info"] => {
    if (!sink || LOG_LEVELS.indexOf(level === "warn" ? "warning" : level) < lowest) return () => {};
    return (fields, msg) => sink({ ...fields, level, node: settings.node_name, msg });
  };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
