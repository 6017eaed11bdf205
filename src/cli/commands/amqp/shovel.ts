import { OperatorError } from "../../../platform/operator-error.ts";
import { checkQueueName, isSameQueue, type QueueTarget, RECONNECT_FLAG, readEndpoints } from "../../client/target.ts";
import { type CliCommand, defineCommand } from "../../command-line/command.ts";
import {
  integerFlag,
  repeatableFlag,
  required,
  switchFlag,
  textFlag,
  UsageError,
  withDefault,
} from "../../command-line/flags.ts";
import { queueTypeFlag } from "../../queue-type.ts";
import { stopSignal } from "../../signals.ts";

export const shovelCommand: CliCommand = defineCommand({
  describe: "Move a queue's messages from one AMQP 0-9-1 broker to another",
  details:
    "A message leaves the source only when the destination has confirmed it. The command ends when the source has nothing ready. For shovels that run in the broker, see weir shovels.",
  examples: ["weir shovel orders --from amqp://shop:secret@old.example --queue-type quorum"],
  positionals: { queue: required("The queue to take messages from") },
  flags: {
    from: { ...repeatableFlag("URL", "The source broker"), defaultText: "WEIR_FROM_URL" },
    to: { ...repeatableFlag("URL", "The destination broker"), defaultText: "WEIR_URL, or the one on this machine" },
    "to-queue": { ...textFlag("NAME", "The destination queue"), defaultText: "the same name" },
    "queue-type": queueTypeFlag("If the destination queue is missing, declare it with this type"),
    follow: switchFlag("Go on when the source is empty, until SIGTERM or SIGINT"),
    prefetch: withDefault(256, integerFlag(1, 65_535, "The most messages to have under way")),
    ...RECONNECT_FLAG,
  },
  async run(flags): Promise<void> {
    const signal = stopSignal();
    const hasFromFlag = flags.from.length > 0;
    const from = hasFromFlag ? flags.from : process.env.WEIR_FROM_URL?.trim().split(/\s+/);
    if (!from) {
      const hint = flags.queue === "list" ? "; for the broker's own shovels, run weir shovels list" : "";
      throw new UsageError(`name the source broker, with --from or WEIR_FROM_URL${hint}`);
    }
    const shared = { queueType: flags["queue-type"], reconnectTimeoutSeconds: flags["reconnect-timeout"] };
    const source: QueueTarget = {
      ...shared,
      endpoints: readEndpoints(hasFromFlag ? "--from" : "WEIR_FROM_URL", from, process.env),
      queue: checkQueueName(flags.queue),
      declares: "never",
    };
    const destination: QueueTarget = {
      ...shared,
      endpoints: readEndpoints("--to", flags.to, process.env),
      queue: checkQueueName(flags["to-queue"] ?? flags.queue),
      declares: "with-type",
    };
    if (isSameQueue(source, destination)) {
      throw new OperatorError("the source and the destination are the same queue");
    }
    const { CommandShovel } = await import("../../client/shovel.ts");
    await new CommandShovel(source, destination, { prefetch: flags.prefetch, follows: flags.follow }).run(signal);
  },
});
