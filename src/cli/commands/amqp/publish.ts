import { readTarget, TARGET_FLAGS } from "../../client/target.ts";
import { type CliCommand, defineCommand } from "../../command-line/command.ts";
import { integerFlag, nameOf, withDefault } from "../../command-line/flags.ts";

const MiB = 1024 * 1024;

export const publishCommand: CliCommand = defineCommand({
  describe: "Publish each line of stdin as a persistent message",
  details: "The exit status is 0 only if the broker has confirmed every line.",
  positionals: { queue: nameOf("queue") },
  flags: {
    "max-line-bytes": withDefault(16 * MiB, integerFlag(1, 512 * MiB, "The longest line to accept")),
    ...TARGET_FLAGS,
  },
  async run(flags): Promise<void> {
    const target = readTarget(flags, process.env, "always");
    const { readLines } = await import("../../client/lines.ts");
    const { LinePublisher } = await import("../../client/publisher.ts");
    await new LinePublisher(target).run(readLines(process.stdin, flags["max-line-bytes"]));
  },
});
