// The kinds of flags and arguments that a command can declare.
import { OperatorError } from "../../platform/operator-error.ts";

/** The command line itself is wrong. Its message is followed by a pointer to the command's help. */
export class UsageError extends OperatorError {}

export interface Flag<Value> {
  readonly describe: string;
  /** Stands for the value in the help, as in `--count N`. A flag without one is a switch, and needs no value. */
  readonly placeholder?: string;
  /** One letter, as in `-p`. */
  readonly short?: string;
  /** Further long names. */
  readonly aliases?: readonly string[];
  /** The heading under which the help lists it, if that is not "Flags". */
  readonly heading?: string;
  /** What the help gives as the default. */
  readonly defaultText?: string;
  /** The value when the flag is not given. */
  readonly absent: Value;
  /** Called each time that the flag is given, with its name as it was typed and its value so far. */
  read(text: string, name: string, previous: Value): Value;
}

/** A word of the command line that is known by its position. It stays text, even if it looks like a number. */
export interface Positional<Arity extends "required" | "optional" | "rest" = "required" | "optional" | "rest"> {
  readonly describe: string;
  readonly arity: Arity;
}

export type FlagSet = Readonly<Record<string, Flag<unknown>>>;
/** In the order in which they are typed. */
export type PositionalSet = Readonly<Record<string, Positional>>;

export type FlagValues<Flags extends FlagSet> = { readonly [Name in keyof Flags]: Flags[Name]["absent"] };
export type PositionalValues<Positionals extends PositionalSet> = {
  readonly [Name in keyof Positionals]: {
    required: string;
    optional: string | undefined;
    rest: readonly string[];
  }[Positionals[Name]["arity"]];
};

export function required(describe: string): Positional<"required"> {
  return { describe, arity: "required" };
}

export function optional(describe: string): Positional<"optional"> {
  return { describe, arity: "optional" };
}

/** All the words that are left, which may be none. */
export function rest(describe: string): Positional<"rest"> {
  return { describe, arity: "rest" };
}

export function nameOf(noun: string): Positional<"required"> {
  return required(`The ${noun}'s name`);
}

/** If it is given twice, the later value counts. */
export function textFlag(placeholder: string, describe: string): Flag<string | undefined> {
  return { placeholder, describe, absent: undefined, read: (text) => text };
}

export function repeatableFlag(placeholder: string, describe: string): Flag<readonly string[]> {
  const read = (text: string, _name: string, previous: readonly string[]): string[] => [...previous, text];
  return { placeholder, describe: `${describe}. May be repeated`, absent: [], read };
}

/** It refuses other values than true and false, so that `--if-empty=yes` cannot pass for no and delete a full queue. */
export function switchFlag(describe: string): Flag<boolean> {
  const read = (text: string, name: string): boolean => {
    if (text === "true" || text === "false") return text === "true";
    throw new UsageError(`${name} takes true, false or no value`);
  };
  return { describe, absent: false, read };
}

export function integerFlag(min: number, max: number, describe: string): Flag<number | undefined> {
  return { placeholder: "N", describe, absent: undefined, read: (text, name) => readInteger(text, name, min, max) };
}

export function readInteger(text: string, name: string, min: number, max: number): number {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
  throw new UsageError(`${name} must be a whole number ${range}, not ${JSON.stringify(text)}`);
}

export function choiceFlag<const Choice extends string>(
  placeholder: string,
  choices: readonly Choice[],
  describe: string,
): Flag<Choice | undefined> {
  const read = (text: string, name: string): Choice => {
    const choice = choices.find((each) => each === text);
    if (choice !== undefined) return choice;
    throw new UsageError(`${name} must be ${anyOf(choices)}, not ${JSON.stringify(text)}`);
  };
  return { placeholder, describe: `${describe}: ${anyOf(choices)}`, absent: undefined, read };
}

export function withDefault<Value>(value: NoInfer<Value>, flag: Flag<Value | undefined>): Flag<Value> {
  return { ...(flag as Flag<Value>), absent: value, defaultText: String(value) };
}

/** "a, b or c". */
export function anyOf(words: readonly string[]): string {
  return words.length < 2 ? words.join() : `${words.slice(0, -1).join(", ")} or ${words.at(-1)}`;
}
