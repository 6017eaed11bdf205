import {
  type CliCommand,
  type CommandSyntax,
  defineCommand,
  type Given,
  type NoEntries,
} from "../command-line/command.ts";
import { choiceFlag, type FlagSet, type PositionalSet, textFlag, withDefault } from "../command-line/flags.ts";
import { ApiClient } from "./client.ts";
import { ENDPOINT_FLAGS, readEndpoint } from "./endpoint.ts";
import { type CommandOutput, type OutputForm, print } from "./output.ts";

const SHARED_FLAGS = {
  formatter: withDefault("table", choiceFlag("FORM", ["table", "json"], "The form of the output")),
  ...ENDPOINT_FLAGS,
};

export const DEFAULT_VHOST = "/";
export const VHOST_FLAG = {
  vhost: { ...withDefault(DEFAULT_VHOST, textFlag("VHOST", "The virtual host")), short: "p" },
};
/** For a command that covers every virtual host unless it is given one. */
export const ANY_VHOST_FLAG = {
  vhost: { ...textFlag("VHOST", "Only this virtual host"), short: "p", defaultText: "all of them" },
};

/** A command that asks a node's HTTP API. All of them take the same flags for the node, the login and the output. */
export function apiCommand<Positionals extends PositionalSet = NoEntries, Flags extends FlagSet = NoEntries>(
  command: CommandSyntax<Positionals, Flags> & {
    run(api: ApiClient, given: Given<Positionals, Flags>, form: OutputForm): Promise<CommandOutput>;
  },
): CliCommand {
  return defineCommand<NoEntries, typeof SHARED_FLAGS>({
    ...command,
    flags: { ...command.flags, ...SHARED_FLAGS },
    async run(given): Promise<void> {
      const api = new ApiClient(readEndpoint(given, process.env));
      await print(
        await command.run(api, given as unknown as Given<Positionals, Flags>, given.formatter),
        given.formatter,
      );
    },
  });
}
