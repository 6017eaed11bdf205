import { escapeControls } from "./terminal.ts";

interface LogRecord {
  readonly time: string;
  readonly level: string;
  readonly msg?: unknown;
  readonly [field: string]: unknown;
}

const PLAIN_WORD = /^[^\s"=\\]+$/;

/** Escapes once more, since JSON lets through some characters that a terminal obeys. */
export function formatJson(pinoLine: string): string {
  return `${escapeControls(pinoLine.trimEnd())}\n`;
}

/** `time LEVEL message field=value ...`, with an error's stack indented below, where it cannot pass for a record. */
export function formatPlaintext(pinoLine: string, namesNode: boolean = false): string {
  const { time, level, msg = "", node, ...fields }: LogRecord = JSON.parse(pinoLine);
  const words = [time, level.toUpperCase().padEnd(5), ...(namesNode && node ? [`[${node}]`] : []), String(msg)];
  const stackLines: string[] = [];
  for (const [name, value] of Object.entries(fields)) {
    if (hasStack(value)) stackLines.push(...value.stack.split("\n").map((line) => `    ${line}`));
    else words.push(`${name}=${typeof value === "string" && PLAIN_WORD.test(value) ? value : JSON.stringify(value)}`);
  }
  return [words.join(" "), ...stackLines].map((line) => `${escapeControls(line)}\n`).join("");
}

function hasStack(value: unknown): value is { stack: string } {
  return typeof value === "object" && value !== null && "stack" in value && typeof value.stack === "string";
}
