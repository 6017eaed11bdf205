import { createWriteStream, fstatSync } from "node:fs";
import type { Writable } from "node:stream";
import { LineConsumer } from "../../client/consumer.ts";
import { escapedBody, jsonLine, rawBody } from "../../client/message-format.ts";
import { readTarget, TARGET_FLAGS } from "../../client/target.ts";
import { type CliCommand, defineCommand } from "../../command-line/command.ts";
import { choiceFlag, integerFlag, nameOf, withDefault } from "../../command-line/flags.ts";
import { stopSignal } from "../../signals.ts";

export const consumeCommand: CliCommand = defineCommand({
  describe: "Write a queue's messages to stdout, one a line",
  details:
    "Each is acknowledged, and so leaves the queue, once it is written. To look without taking, use weir queue peek.",
  examples: ["weir consume jobs --count 5 --formatter json"],
  positionals: { queue: nameOf("queue") },
  flags: {
    count: {
      ...integerFlag(1, Number.MAX_SAFE_INTEGER, "Exit after this many messages"),
      defaultText: "run until SIGTERM or SIGINT",
    },
    formatter: withDefault(
      "body",
      choiceFlag("FORM", ["body", "json"], "Only each body, or JSON with its properties and headers too"),
    ),
    prefetch: withDefault(64, integerFlag(1, 65_535, "The most messages to hold unacknowledged")),
    ...TARGET_FLAGS,
  },
  async run(flags): Promise<void> {
    const signal = stopSignal();
    const target = readTarget(flags, process.env, "with-type");
    const bodyFormat = process.stdout.isTTY ? escapedBody : rawBody;
    const consumer = new LineConsumer(target, {
      output: stdout(),
      format: flags.formatter === "json" ? jsonLine : bodyFormat,
      count: flags.count ?? Number.POSITIVE_INFINITY,
      prefetch: flags.prefetch,
    });
    await consumer.run(signal);
  },
});

/** On a file, `process.stdout` takes a short write for a whole one, so a full disk would cost a message. */
function stdout(): Writable {
  return fstatSync(1).isFile() ? createWriteStream("", { fd: 1, autoClose: false }) : process.stdout;
}
