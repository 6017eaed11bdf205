import { createWriteStream, fstatSync } from "node:fs";
import type { Writable } from "node:stream";
import type { CommandModule } from "yargs";
import { readTarget, type TargetFlags, withTargetFlags } from "../client/target.ts";
import { integerFlag } from "../flags.ts";
import { stopSignal } from "../signals.ts";

interface ConsumeFlags extends TargetFlags {
  readonly count: number | undefined;
  readonly prefetch: number;
}

export const consumeCommand: CommandModule<object, ConsumeFlags> = {
  command: "consume <queue>",
  describe: "Write a queue's messages to stdout, one a line",
  builder: (parser) =>
    withTargetFlags(parser).options({
      count: integerFlag("count", Number.MAX_SAFE_INTEGER, "Exit after this many messages"),
      prefetch: { ...integerFlag("prefetch", 65_535, "The most messages to hold unacknowledged"), default: 64 },
    }),
  async handler(flags: ConsumeFlags): Promise<void> {
    const signal = stopSignal();
    const target = readTarget(flags, process.env, "with-type");
    const { Consumer } = await import("../client/consumer.ts");
    const consumer = new Consumer(target, {
      output: stdout(),
      escaped: process.stdout.isTTY,
      count: flags.count ?? Number.POSITIVE_INFINITY,
      prefetch: flags.prefetch,
    });
    await consumer.run(signal);
  },
};

/** On a file, `process.stdout` takes a short write for a whole one, so a full disk would cost a message. */
function stdout(): Writable {
  return fstatSync(1).isFile() ? createWriteStream("", { fd: 1, autoClose: false }) : process.stdout;
}
