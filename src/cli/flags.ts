import { OperatorError } from "../platform/operator-error.ts";

/** A yargs option that takes one value. Given twice, the later one counts. */
export interface Flag<T> {
  readonly type: "string";
  readonly requiresArg: true;
  readonly describe: string;
  readonly coerce: (given: string | string[]) => T;
}

export function textFlag(describe: string): Flag<string> {
  return { type: "string", requiresArg: true, describe, coerce: last };
}

/** A word of a command that names a node, a queue or the like. It stays text, even if it looks like a number. */
export function nameArgument(of: string): { type: "string"; demandOption: true; describe: string } {
  return { type: "string", demandOption: true, describe: `The ${of}'s name` };
}

export function integerFlag(name: string, max: number, describe: string, min = 1): Flag<number> {
  const coerce = (given: string | string[]): number => {
    const text = last(given);
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new OperatorError(`--${name} must be a whole number from ${min} to ${max}, not ${JSON.stringify(text)}`);
  };
  return { ...textFlag(describe), coerce };
}

export function choiceFlag(name: string, choices: readonly string[], describe: string): Flag<string> {
  const coerce = (given: string | string[]): string => {
    const text = last(given);
    if (choices.includes(text)) return text;
    throw new OperatorError(`--${name} must be ${choices.join(" or ")}, not ${JSON.stringify(text)}`);
  };
  return { ...textFlag(`${describe}: ${choices.join(" or ")}`), coerce };
}

/** What yargs hands to a check, though its types say otherwise. */
export interface DeclaredFlags {
  readonly boolean: readonly string[];
  readonly alias: Readonly<Record<string, readonly string[]>>;
}

/** `--name=value`, `-n=value` or `-n1`. */
const FLAG_WITH_VALUE = /^(?:--(?<long>[^=]+)=|-[a-z]*(?<short>[a-z])(?:=|(?=[^a-z])))(?<value>.*)/is;

/** yargs reads any value but `true` as false, so that `--if-empty=yes` would delete a full queue. */
export function checkBooleans(words: readonly string[], declared: DeclaredFlags): true | string {
  const names = declared.boolean.flatMap((name) => [name, ...(declared.alias[name] ?? [])]);
  for (const word of words) {
    if (word === "--") break;
    const { long, short = "", value } = FLAG_WITH_VALUE.exec(word)?.groups ?? {};
    if (names.includes(long ?? short) && value !== "true" && value !== "false") {
      return `${long ? `--${long}` : `-${short}`} takes true, false or no value`;
    }
  }
  return true;
}

function last(given: string | string[]): string {
  return String([given].flat().at(-1));
}
