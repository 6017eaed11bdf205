import type { CommandSyntax, NoEntries } from "../src/cli/command-line/command.ts";
import type { FlagSet, FlagValues } from "../src/cli/command-line/flags.ts";
import { commandHelp } from "../src/cli/command-line/help.ts";
import { parseWords } from "../src/cli/command-line/parse.ts";

/** Returns the flags that an npm script was given. With `--help`, it prints the help and ends the process. */
export function scriptFlags<Flags extends FlagSet>(
  script: string,
  syntax: CommandSyntax<NoEntries, Flags>,
  args: readonly string[] = process.argv.slice(2),
): FlagValues<Flags> {
  if (!args.includes("--help")) return parseWords(args, syntax) as FlagValues<Flags>;
  console.log(commandHelp(`npm run ${script} --`, syntax));
  process.exit(0);
}
