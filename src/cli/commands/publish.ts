import type { CommandModule } from "yargs";
import { readTarget, type TargetFlags, withTargetFlags } from "../client/target.ts";
import { integerFlag } from "../flags.ts";

const MiB = 1024 * 1024;

interface PublishFlags extends TargetFlags {
  readonly "max-line-bytes": number;
}

export const publishCommand: CommandModule<object, PublishFlags> = {
  command: "publish <queue>",
  describe: "Publish each line of stdin as a persistent message",
  builder: (parser) =>
    withTargetFlags(parser).option("max-line-bytes", {
      ...integerFlag("max-line-bytes", 512 * MiB, "The longest line to accept"),
      default: 16 * MiB,
    }),
  async handler(flags: PublishFlags): Promise<void> {
    const target = readTarget(flags, process.env, "always");
    const { readLines } = await import("../client/lines.ts");
    const { Publisher } = await import("../client/publisher.ts");
    await new Publisher(target).run(readLines(process.stdin, flags["max-line-bytes"]));
  },
};
