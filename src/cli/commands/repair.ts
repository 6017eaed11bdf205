import type { Settings } from "../../settings/schema.ts";
import { type CliCommand, defineCommand } from "../command-line/command.ts";
import { type FlagValues, switchFlag, textFlag } from "../command-line/flags.ts";
import { escapeControls } from "../terminal.ts";

export const STOPPED_NODE_FLAGS = {
  "data-dir": { ...textFlag("DIR", "The node's data directory"), defaultText: "weir-data" },
  config: { ...textFlag("FILE", "The node's settings"), defaultText: "WEIR_CONFIG_FILE" },
};

export async function settingsOfStoppedNode(flags: FlagValues<typeof STOPPED_NODE_FLAGS>): Promise<Settings> {
  const { loadSettings } = await import("../../settings/load.ts");
  const value = flags["data-dir"];
  const overrides = value === undefined ? [] : [{ key: "data_dir", value, origin: "--data-dir" }];
  return loadSettings({ file: flags.config, environment: process.env, overrides });
}

export const repairCommand: CliCommand = defineCommand({
  describe: "Check the data directory of a stopped node, and salvage it if it is damaged",
  details: "The exit status is 1 if it stays damaged.",
  flags: {
    ...STOPPED_NODE_FLAGS,
    "dry-run": switchFlag("Check every record and body, and change nothing"),
    alone: switchFlag("Turn a member of a cluster into a new cluster of one"),
  },
  async run(flags): Promise<void> {
    const { nodePlatform } = await import("../../platform/platform.ts");
    const { repair } = await import("../../repair/repair.ts");
    await repair({
      settings: await settingsOfStoppedNode(flags),
      platform: nodePlatform(),
      isDryRun: flags["dry-run"],
      goesAlone: flags.alone,
      say: (line) => console.log(escapeControls(line)),
    });
  },
});
