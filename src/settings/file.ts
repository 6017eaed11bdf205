import { closeSync, openSync, readSync } from "node:fs";
import { OperatorError } from "../platform/operator-error.ts";
import { type Assignment, parseAssignment } from "./assignment.ts";
import { isSecret } from "./schema.ts";
import { MiB } from "./values.ts";

const FILE_MAX_BYTES = MiB;
const BLANK_OR_COMMENT = /^\s*(#|$)/;
const QUOTED_VALUE = /^(?<quote>["'])(?<value>.*?)\k<quote>\s*(#.*)?$/s;

/** Reads a file in the format of rabbitmq.conf. */
export function readSettingsFile(path: string): Assignment[] {
  const assignments: Assignment[] = [];
  const lines = readText(path).split(/\r\n|\r|\n/);
  for (const [index, line] of lines.entries()) {
    if (BLANK_OR_COMMENT.test(line)) continue;
    const written = parseAssignment(line, `${path}:${index + 1}`);
    assignments.push({ ...written, value: bareValue(written) });
  }
  return assignments;
}

/** The value without its quotes, its comment and the spaces around it. */
function bareValue({ key, value, origin }: Assignment): string {
  const written = value.trim();
  if (/^["']/.test(written)) {
    const quoted = QUOTED_VALUE.exec(written)?.groups?.value;
    if (quoted === undefined) throw new OperatorError(`${origin}: the value of ${key} must end with its closing quote`);
    return quoted;
  }
  const [bare = "", comment] = written.split("#", 2);
  // Nobody would see that a password had been cut short.
  if (isSecret(key) && comment !== undefined && bare === bare.trimEnd()) {
    throw new OperatorError(`${origin}: quote the value of ${key} if # is part of it, or put a space before the #`);
  }
  return bare.trimEnd();
}

function readText(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readBounded(path, FILE_MAX_BYTES));
  } catch (cause) {
    const reason = cause instanceof Error ? cause.message : String(cause);
    throw new OperatorError(`cannot read the settings file ${path}: ${reason}`, { cause });
  }
}

/** Counts what it reads, since a pipe has no size to ask for. */
export function readBounded(path: string, maxBytes: number): Buffer {
  const bytes = Buffer.allocUnsafe(maxBytes + 1);
  const descriptor = openSync(path, "r");
  try {
    let filledBytes = 0;
    while (filledBytes <= maxBytes) {
      const readBytes = readSync(descriptor, bytes.subarray(filledBytes));
      if (readBytes === 0) return bytes.subarray(0, filledBytes);
      filledBytes += readBytes;
    }
    throw new RangeError(`it is larger than ${maxBytes / MiB} MiB`);
  } finally {
    closeSync(descriptor);
  }
}
