import type { Argv, CommandModule } from "yargs";
import { choiceFlag, textFlag } from "../flags.ts";
import { ApiClient } from "./client.ts";
import { ENDPOINT_FLAGS, type EndpointFlags, readEndpoint } from "./endpoint.ts";
import { print, type Report } from "./report.ts";

const SHARED_FLAGS = {
  ...ENDPOINT_FLAGS,
  formatter: { ...choiceFlag("formatter", ["table", "json"], "The form of the output"), default: "table" },
} as const;

export const DEFAULT_VHOST = "/";
export const VHOST_FLAG = {
  vhost: { ...textFlag("The virtual host"), alias: "p", defaultDescription: DEFAULT_VHOST },
} as const;

export interface ApiCommand<Flags> {
  readonly command: string;
  readonly describe: string;
  readonly flags: (parser: Argv<object>) => Argv<Flags>;
  readonly run: (api: ApiClient, flags: Flags) => Promise<Report>;
}

/** A command that asks a node's HTTP API. All of them take the same flags for the node, the login and the output. */
export function apiCommand<Flags>({ command, describe, flags, run }: ApiCommand<Flags>): CommandModule {
  return {
    command,
    describe,
    builder: (parser) => flags(parser).options(SHARED_FLAGS),
    async handler(parsed): Promise<void> {
      const given = parsed as unknown as Flags & EndpointFlags & { formatter: string };
      await print(await run(new ApiClient(readEndpoint(given, process.env)), given), given.formatter);
    },
  };
}

/** A noun, such as `cluster`, with its verbs. */
export function commandGroup(noun: string, describe: string, verbs: CommandModule[]): CommandModule {
  return {
    command: noun,
    describe,
    builder: (parser) =>
      parser
        .command(verbs)
        .demandCommand(1, `name a ${noun} command`)
        .check(() => `unknown ${noun} command`, false),
    handler: () => {},
  };
}
