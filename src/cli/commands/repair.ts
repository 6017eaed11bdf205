import type { CommandModule, InferredOptionTypes } from "yargs";
import { textFlag } from "../flags.ts";
import { escapeControls } from "../terminal.ts";

const FLAGS = {
  "data-dir": textFlag("The data directory of a node that is stopped"),
  config: textFlag("The node's settings file"),
  "dry-run": { type: "boolean", describe: "Check every record and body, and change nothing" },
  alone: { type: "boolean", describe: "Turn a member of a cluster into a new cluster of one" },
} as const;

type RepairFlags = InferredOptionTypes<typeof FLAGS>;

export const repairCommand: CommandModule<object, RepairFlags> = {
  command: "repair",
  describe: "Check a data directory, and salvage a damaged one",
  builder: (parser) => parser.options(FLAGS),
  async handler(flags: RepairFlags): Promise<void> {
    const { loadSettings } = await import("../../settings/load.ts");
    const { nodePlatform } = await import("../../platform/platform.ts");
    const { repair } = await import("../../repair/repair.ts");
    const value = flags["data-dir"];
    const overrides = value === undefined ? [] : [{ key: "data_dir", value, origin: "--data-dir" }];
    await repair({
      settings: loadSettings({ file: flags.config, environment: process.env, overrides }),
      platform: nodePlatform(),
      isDryRun: flags["dry-run"] === true,
      goesAlone: flags.alone === true,
      say: (line) => console.log(escapeControls(line)),
    });
  },
};
