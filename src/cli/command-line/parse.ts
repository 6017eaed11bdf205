// No error here repeats a stray word or the value of an unknown flag: it may be a password, or a URL that has one.
import { parseArgs } from "node:util";
import { suggestKey } from "../../settings/suggest.ts";
import type { CommandSyntax } from "./command.ts";
import { type Flag, type FlagSet, type PositionalSet, UsageError } from "./flags.ts";

const LOOKS_LIKE_FLAG = /^--?[a-z]/i;

/** Returns the value of each argument and flag that the command declares. */
export function parseWords(words: readonly string[], syntax: CommandSyntax): Record<string, unknown> {
  const { flags = {}, positionals = {} } = syntax;
  const spellings = spellingsOf(flags);
  const values = Object.fromEntries(Object.entries(flags).map(([name, flag]) => [name, flag.absent]));
  const { tokens, positionals: plainWords } = parseArgs({
    args: words.map((word, i) => (words.slice(0, i).includes("--") ? word : spelledOut(word, spellings))),
    options: Object.fromEntries(
      [...spellings].map(([spelling, { flag }]) => [
        spelling.replace(/^-+/, ""),
        { type: flag.placeholder === undefined ? "boolean" : "string" } as const,
      ]),
    ),
    strict: false,
    tokens: true,
  });
  for (const token of tokens) {
    if (token.kind !== "option") continue;
    const known = spellings.get(token.rawName);
    if (!known)
      throw new UsageError(`unknown flag ${token.rawName}${suggestion(token.rawName, [...spellings.keys()])}`);
    const { name, flag } = known;
    const isMissing = token.value === undefined || (!token.inlineValue && LOOKS_LIKE_FLAG.test(token.value));
    if (flag.placeholder !== undefined && isMissing) {
      throw new UsageError(`${token.rawName} needs a value, as in --${name}=${flag.placeholder}`);
    }
    values[name] = flag.read(token.value ?? "true", token.rawName, values[name]);
  }
  return { ...values, ...assignPositionals(plainWords, positionals) };
}

/** "; did you mean X?" for a slip of the finger, or else nothing. A name that starts differently is another word. */
export function suggestion(typed: string, known: readonly string[]): string {
  const initialOf = (name: string): string | undefined => /[a-z]/.exec(name.toLowerCase())?.[0];
  const alike = known.filter((name) => initialOf(name) === initialOf(typed));
  const meant = suggestKey(typed, alike) ?? alike.find((name) => typed.length > 2 && name.startsWith(typed));
  return meant === undefined ? "" : `; did you mean ${meant}?`;
}

type Spellings = ReadonlyMap<string, { readonly name: string; readonly flag: Flag<unknown> }>;

/** Each way to type a flag, with its dashes. */
function spellingsOf(flags: FlagSet): Spellings {
  return new Map(
    Object.entries(flags).flatMap(([name, flag]) => {
      const long = [name, ...(flag.aliases ?? [])].map((each) => `--${each}`);
      return [...long, ...(flag.short ? [`-${flag.short}`] : [])].map(
        (spelling) => [spelling, { name, flag }] as const,
      );
    }),
  );
}

/** Turns `-p=shop` into `--vhost=shop`, since `parseArgs` would make the equals sign a part of the value. */
function spelledOut(word: string, spellings: Spellings): string {
  const known = word[2] === "=" ? spellings.get(word.slice(0, 2)) : undefined;
  return known ? `--${known.name}${word.slice(2)}` : word;
}

function assignPositionals(words: readonly string[], positionals: PositionalSet): Record<string, unknown> {
  const left = [...words];
  const values = Object.entries(positionals).map(([name, { arity }]) => {
    if (arity === "required" && left.length === 0)
      throw new UsageError(`the argument ${name.toUpperCase()} is missing`);
    return [name, arity === "rest" ? left.splice(0) : left.shift()];
  });
  if (left.length > 0) throw new UsageError("too many arguments");
  return Object.fromEntries(values);
}
