import { dirname, isAbsolute, join } from "node:path";
import { OperatorError } from "../platform/operator-error.ts";
import { readBounded } from "../platform/read-bounded.ts";
import { parseAssignment, type SettingAssignment } from "./assignment.ts";
import { filesMatching, type SettingsFiles } from "./file-search.ts";
import { isSecret } from "./schema.ts";
import { MiB } from "./values.ts";

const FILE_MAX_BYTES = MiB;
const BLANK_OR_COMMENT = /^\s*(#|$)/;
const QUOTED_VALUE = /^(?<quote>'''|["'])(?<value>.*?)\k<quote>\s*(#.*)?$/s;
const INCLUDE = /^\s*include\s+(?<pattern>[^\s=#]+)\s*(#.*)?$/s;
const FILE_REFERENCE = /^\$\(<(?<path>.+)\)$/;
const LONG_QUOTE = "'''";
const MAX_FILES = 256;

/** Reads files in the format of rabbitmq.conf, and those that they include. */
export function readSettingsFiles({ paths, advancedConfig }: SettingsFiles): SettingAssignment[] {
  if (advancedConfig !== undefined) checkEmpty(advancedConfig);
  let fileCount = 0;
  const read = (path: string): SettingAssignment[] => {
    if (++fileCount > MAX_FILES) {
      throw new OperatorError(`${path}: there are more than ${MAX_FILES} settings files, or one includes itself`);
    }
    return statementsOf(path).flatMap(({ text, origin }) => {
      const included = INCLUDE.exec(text)?.groups?.pattern;
      return included ? filesMatching(beside(path, included)).flatMap(read) : [assignmentOf(text, origin, path)];
    });
  };
  return paths.flatMap(read);
}

/** Weir cannot read Erlang's syntax. Ignoring such a file is unsafe, since it often sets other logins or stricter TLS. */
function checkEmpty(advancedConfig: string): void {
  const terms = readText(advancedConfig).replace(/%.*|\s/g, "");
  if (terms === "" || terms === "[].") return;
  throw new OperatorError(`Weir cannot read ${advancedConfig}: move what you need to the settings file, and remove it`);
}

/** A statement is a line, or all the lines of a value in three single quotes. */
function statementsOf(path: string): { text: string; origin: string }[] {
  const statements: { text: string; origin: string }[] = [];
  const lines = readText(path).split(/\r\n|\r|\n/);
  for (let index = 0; index < lines.length; index++) {
    let text = lines[index] as string;
    if (BLANK_OR_COMMENT.test(text)) continue;
    const origin = `${path}:${index + 1}`;
    const value = text.slice(text.indexOf("=") + 1).trim();
    let isOpen = value.startsWith(LONG_QUOTE) && !value.includes(LONG_QUOTE, LONG_QUOTE.length);
    while (isOpen && ++index < lines.length) {
      text += `\n${lines[index]}`;
      isOpen = !lines[index]?.includes(LONG_QUOTE);
    }
    statements.push({ text, origin });
  }
  return statements;
}

function assignmentOf(text: string, origin: string, path: string): SettingAssignment {
  const written = parseAssignment(text, origin);
  const value = bareValue(written);
  const referred = FILE_REFERENCE.exec(value)?.groups?.path;
  if (referred === undefined) return { ...written, value };
  return { ...written, value: readText(beside(path, referred.trim())).replace(/\r?\n$/, ""), isLiteral: true };
}

function beside(file: string, path: string): string {
  return isAbsolute(path) ? path : join(dirname(file), path);
}

/** The value without its quotes, its comment and the spaces around it. */
function bareValue({ key, value, origin }: SettingAssignment): string {
  const written = value.trim();
  if (/^["']/.test(written)) {
    const quoted = QUOTED_VALUE.exec(written)?.groups?.value;
    if (quoted === undefined) throw new OperatorError(`${origin}: the value of ${key} must end with its closing quote`);
    return quoted.replace(/^\n+|\n+$/g, "");
  }
  const [bare = "", comment] = written.split("#", 2);
  // Taking the rest for a comment would cut a password short without anyone noticing.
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
