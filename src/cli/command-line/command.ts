import type { FlagSet, FlagValues, PositionalSet, PositionalValues } from "./flags.ts";

/** What a command takes, and what its help says. */
export interface CommandSyntax<Positionals extends PositionalSet = PositionalSet, Flags extends FlagSet = FlagSet> {
  /** One line without a full stop, which also stands in the list of a noun's commands. */
  readonly describe: string;
  /** A paragraph that only the command's own help has. */
  readonly details?: string;
  readonly examples?: readonly string[];
  readonly positionals?: Positionals;
  readonly flags?: Flags;
}

/** The values of a command's arguments and flags, by their names. */
export type Given<Positionals extends PositionalSet, Flags extends FlagSet> = PositionalValues<Positionals> &
  FlagValues<Flags>;

export interface CliCommand extends CommandSyntax {
  run(given: Readonly<Record<string, unknown>>): Promise<void>;
}

/** The commands under a noun, such as `list` and `purge` under `queue`. */
export class Verbs {
  readonly commands: Readonly<Record<string, CliCommand>>;

  constructor(commands: Readonly<Record<string, CliCommand>>) {
    this.commands = commands;
  }
}

/** A first word of the command line. Its code is loaded only when it is named, which keeps the start short. */
export interface TopCommand {
  readonly describe: string;
  /** Under which `weir --help` lists it. */
  readonly heading: string;
  load(): Promise<CliCommand | Verbs>;
}

export type NoEntries = Record<never, never>;

/** Gives `run` the types that follow from the declared arguments and flags. */
export function defineCommand<Positionals extends PositionalSet = NoEntries, Flags extends FlagSet = NoEntries>(
  command: CommandSyntax<Positionals, Flags> & { run(given: Given<Positionals, Flags>): Promise<void> },
): CliCommand {
  return { ...command, run: (given) => command.run(given as Given<Positionals, Flags>) };
}
