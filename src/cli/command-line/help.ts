import type { CommandSyntax } from "./command.ts";
import type { Flag, Positional } from "./flags.ts";

const WIDTH = 100;

interface HelpEntry {
  readonly heading: string;
  readonly term: string;
  readonly text: string;
}

/** `name` is the command as it is typed, such as `weir queue purge`. */
export function commandHelp(name: string, syntax: CommandSyntax): string {
  const { describe, details, examples = [], positionals = {}, flags = {} } = syntax;
  const usage = Object.entries(positionals).map(([each, positional]) => usageOf(each, positional));
  return paragraphs([
    `Usage: ${[name, ...usage, "[FLAGS]"].join(" ")}`,
    wrap(details ? `${describe}. ${details}` : `${describe}.`, 0),
    ...sections([
      ...Object.entries(positionals).map(([each, { describe: text }]) => ({
        heading: "Arguments",
        term: each.toUpperCase(),
        text,
      })),
      ...Object.entries(flags).map(([each, flag]) => flagEntry(each, flag)),
    ]),
    ...(examples.length > 0 ? [["Examples:", ...examples].join("\n  ")] : []),
  ]);
}

/** The help of `weir` itself, or of a noun such as `weir queue`. */
export function listHelp(
  name: string,
  describe: string,
  commands: Readonly<Record<string, { readonly describe: string; readonly heading?: string }>>,
): string {
  const entries = Object.entries(commands).map(([term, { describe: text, heading = "Commands" }]) => ({
    heading,
    term,
    text,
  }));
  return paragraphs([
    `Usage: ${name} COMMAND [FLAGS]`,
    wrap(`${describe}.`, 0),
    ...sections(entries),
    `For a command's arguments and flags, run: ${name} COMMAND --help`,
  ]);
}

function usageOf(name: string, { arity }: Positional): string {
  const word = name.toUpperCase();
  return { required: word, optional: `[${word}]`, rest: `[${word}...]` }[arity];
}

function flagEntry(name: string, flag: Flag<unknown>): HelpEntry {
  const { short, aliases = [], placeholder, describe, defaultText, heading = "Flags" } = flag;
  const also = aliases.length > 0 ? `. Also ${aliases.map((alias) => `--${alias}`).join(", ")}` : "";
  return {
    heading,
    term: `${short ? `-${short}, ` : ""}--${name}${placeholder ? ` ${placeholder}` : ""}`,
    text: `${describe}${also}${defaultText ? ` (default: ${defaultText})` : ""}`,
  };
}

/** One paragraph for each heading, with the texts of all in one column. */
function sections(entries: readonly HelpEntry[]): string[] {
  const column = Math.max(0, ...entries.map(({ term }) => term.length)) + 4;
  return [...new Set(entries.map(({ heading }) => heading))].map((heading) =>
    [
      `${heading}:`,
      ...entries
        .filter((entry) => entry.heading === heading)
        .map(({ term, text }) => `  ${term}`.padEnd(column) + wrap(text, column)),
    ].join("\n"),
  );
}

/** Breaks a text that starts at `column` between its words, and indents the further lines to that column. */
function wrap(text: string, column: number): string {
  const lines = text.match(new RegExp(`\\S.{0,${WIDTH - column - 1}}(?= |$)|\\S+`, "g")) ?? [];
  return lines.join(`\n${" ".repeat(column)}`);
}

function paragraphs(texts: readonly string[]): string {
  return texts.join("\n\n");
}
