import { OperatorError } from "../../platform/operator-error.ts";
import { printLines } from "../terminal.ts";
import { type CliCommand, type TopCommand, Verbs } from "./command.ts";
import { anyOf, UsageError } from "./flags.ts";
import { commandHelp, listHelp } from "./help.ts";
import { parseWords, suggestion } from "./parse.ts";

/** Any other word is not repeated in an error, since it may be a password or a URL. */
const PLAIN_WORD = /^[a-z][a-z_-]{0,31}$/i;

export interface Program {
  readonly name: string;
  readonly describe: string;
  readonly version: string;
  readonly commands: Readonly<Record<string, TopCommand>>;
}

/** Finds the command that the words name, loads it, and runs it or prints its help. */
export async function dispatch(program: Program, args: readonly string[]): Promise<void> {
  if (hasFlag(args, "--version")) return printLines([program.version]);
  const wantsHelp = hasFlag(args, "--help", "-h");
  let words = wantsHelp ? args.filter((word) => word !== "--help" && word !== "-h") : args;
  let name = program.name;
  let isHelp = wantsHelp;

  /** Takes the next word that names a command out of `words`. Returns undefined if the list's help is asked for. */
  function choose<Choice>(choices: Readonly<Record<string, Choice>>, hint: string): Choice | undefined {
    const at = indexOfCommand(words);
    const word = words[at];
    if (word === undefined) {
      if (isHelp) return undefined;
      throw new UsageError(`name a command${hint}`);
    }
    words = words.toSpliced(at, 1);
    if (word === "help") {
      isHelp = true;
      return choose(choices, hint);
    }
    if (!Object.hasOwn(choices, word)) {
      const typed = PLAIN_WORD.test(word) ? ` '${name} ${word}'` : "";
      throw new UsageError(`unknown command${typed}${suggestion(word, Object.keys(choices)) || hint}`);
    }
    name += ` ${word}`;
    return choices[word];
  }

  try {
    const top = choose(program.commands, "");
    if (!top) return await printHelp(listHelp(name, program.describe, program.commands));
    let command: CliCommand | Verbs = await top.load();
    if (command instanceof Verbs) {
      const verb = choose(command.commands, `; ${name} takes ${anyOf(Object.keys(command.commands))}`);
      if (!verb) return await printHelp(listHelp(name, top.describe, command.commands));
      command = verb;
    }
    await (isHelp ? printHelp(commandHelp(name, command)) : command.run(parseWords(words, command)));
  } catch (error) {
    throw error instanceof UsageError ? new OperatorError(`${error.message} (see ${name} --help)`) : error;
  }
}

function hasFlag(words: readonly string[], ...spellings: string[]): boolean {
  const end = words.indexOf("--");
  return (end === -1 ? words : words.slice(0, end)).some((word) => spellings.includes(word));
}

/** Flags may come first, as in `weir -p shop queue list`. There, each is taken to have a value. */
function indexOfCommand(words: readonly string[]): number {
  let at = 0;
  while (words[at]?.startsWith("-")) at += /=|^-[^-]./.test(words[at] ?? "") || words[at + 1]?.startsWith("-") ? 1 : 2;
  return at;
}

function printHelp(text: string): Promise<void> {
  return printLines(text.split("\n"));
}
