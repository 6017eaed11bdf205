import type { CommandModule, InferredOptionTypes } from "yargs";
import { OperatorError } from "../../platform/operator-error.ts";
import { checkQueueName, isSameQueue, RECONNECT_FLAG, readUrls, type Target } from "../client/target.ts";
import { choiceFlag, integerFlag, nameArgument, textFlag } from "../flags.ts";
import { stopSignal } from "../signals.ts";

const urls = { type: "string", array: true, requiresArg: true } as const;

const FLAGS = {
  from: { ...urls, describe: "The broker to take from; repeatable", defaultDescription: "WEIR_FROM_URL" },
  to: { ...urls, describe: "The broker to bring to; repeatable", defaultDescription: "WEIR_URL, or the local one" },
  "to-queue": { ...textFlag("The queue to bring to"), defaultDescription: "that of the same name" },
  "queue-type": choiceFlag("queue-type", ["classic", "quorum"], "Declare that queue with this type if it is missing"),
  follow: { type: "boolean", describe: "Go on when the queue is empty, until SIGTERM or SIGINT" },
  prefetch: { ...integerFlag("prefetch", 65_535, "The most messages to have under way"), default: 256 },
  ...RECONNECT_FLAG,
} as const;

type ShovelFlags = InferredOptionTypes<typeof FLAGS> & { readonly queue: string };

export const shovelCommand: CommandModule<object, ShovelFlags> = {
  command: "shovel <queue>",
  describe: "Move a queue's messages from one broker to another",
  builder: (parser) => parser.positional("queue", nameArgument("queue")).options(FLAGS),
  async handler(flags: ShovelFlags): Promise<void> {
    const signal = stopSignal();
    const from = flags.from ?? process.env.WEIR_FROM_URL?.trim().split(/\s+/);
    if (!from) throw new OperatorError("name the broker to take from, with --from or WEIR_FROM_URL");
    const shared = { queueType: flags["queue-type"], reconnectTimeoutSeconds: flags["reconnect-timeout"] };
    const source: Target = {
      ...shared,
      urls: readUrls(flags.from ? "--from" : "WEIR_FROM_URL", from, process.env),
      queue: checkQueueName(flags.queue),
      declares: "never",
    };
    const destination: Target = {
      ...shared,
      urls: readUrls("--to", flags.to, process.env),
      queue: checkQueueName(flags["to-queue"] ?? flags.queue),
      declares: "with-type",
    };
    if (isSameQueue(source, destination)) {
      throw new OperatorError("the source and the destination are the same queue");
    }
    const { Shovel } = await import("../client/shovel.ts");
    await new Shovel(source, destination, { prefetch: flags.prefetch, follows: flags.follow ?? false }).run(signal);
  },
};
