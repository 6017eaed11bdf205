import { SHORT_STRING_MAX_BYTES } from "../../../amqp/frames.ts";
import { ensureQueue } from "../../client/ensure-queue.ts";
import { readLines, readWhole } from "../../client/lines.ts";
import { encodeProperties, PROPERTY_NAMES } from "../../client/message-format.ts";
import { LinePublisher } from "../../client/publisher.ts";
import { readBrokers, readTarget, TARGET_FLAGS } from "../../client/target.ts";
import { type CliCommand, defineCommand } from "../../command-line/command.ts";
import {
  anyOf,
  type FlagValues,
  integerFlag,
  optional,
  switchFlag,
  textFlag,
  UsageError,
  withDefault,
} from "../../command-line/flags.ts";
import { pairsFlag, tableFlag, VALUES_HELP } from "../../command-line/value-flags.ts";

const MiB = 1024 * 1024;

const FLAGS = {
  exchange: { ...textFlag("NAME", "Publish to this exchange, in place of a queue"), short: "e" },
  "routing-key": { ...textFlag("KEY", "The routing key for the exchange"), short: "k", defaultText: "empty" },
  "allow-unroutable": switchFlag("Go on if the exchange routes a message to no queue, which loses that message"),
  header: { ...tableFlag("A header of each message"), short: "H" },
  property: pairsFlag(`A property of each message: ${anyOf(PROPERTY_NAMES)}`, (text) => text),
  whole: switchFlag("Publish all of stdin, unchanged, as one message"),
  "max-line-bytes": withDefault(16 * MiB, integerFlag(1, 512 * MiB, "The longest message to accept")),
  ...TARGET_FLAGS,
};

type PublishFlags = FlagValues<typeof FLAGS>;

export const publishCommand: CliCommand = defineCommand({
  describe: "Publish each line of stdin as a persistent message, to a queue or an exchange",
  details: `The exit status is 0 only if the broker has confirmed every line. For a header: ${VALUES_HELP}`,
  examples: [
    "seq 3 | weir publish jobs",
    "weir publish -e events -k order.paid -H tenant=acme --whole < order.json",
    "echo hurry | weir publish jobs --property priority=9 --property expiration=60000",
  ],
  positionals: { queue: optional("The queue to publish to, which is declared if it is missing") },
  flags: FLAGS,
  async run({ queue, ...flags }): Promise<void> {
    const properties = encodeProperties(flags.property, flags.header);
    const publisher = queue === undefined ? toExchange(flags, properties) : toQueue(queue, flags, properties);
    await publisher.run((flags.whole ? readWhole : readLines)(process.stdin, flags["max-line-bytes"]));
  },
});

function toQueue(queue: string, flags: PublishFlags, properties: Buffer): LinePublisher {
  if (flags.exchange !== undefined) throw new UsageError("give either a queue or --exchange");
  if (flags["routing-key"] !== undefined || flags["allow-unroutable"]) {
    throw new UsageError("--routing-key and --allow-unroutable need --exchange in place of the queue");
  }
  const target = readTarget({ ...flags, queue }, process.env, "always");
  const whenUnroutable = `a message came back, because the queue ${queue} was deleted`;
  const envelope = { exchange: "", routingKey: queue, properties, whenUnroutable };
  return new LinePublisher(target, envelope, (client) => ensureQueue(client, target));
}

function toExchange(flags: PublishFlags, properties: Buffer): LinePublisher {
  const { exchange, "routing-key": routingKey = "" } = flags;
  if (exchange === undefined) throw new UsageError("name a queue, or give --exchange");
  if (flags["queue-type"]) throw new UsageError("--queue-type needs a queue in place of --exchange");
  if ([exchange, routingKey].some((text) => Buffer.byteLength(text) > SHORT_STRING_MAX_BYTES)) {
    throw new UsageError(`--exchange and --routing-key take at most ${SHORT_STRING_MAX_BYTES} bytes`);
  }
  const whenUnroutable = flags["allow-unroutable"]
    ? undefined
    : `the exchange '${exchange}' routes the key '${routingKey}' to no queue (to go on anyway, give --allow-unroutable)`;
  return new LinePublisher(readBrokers(flags, process.env), { exchange, routingKey, properties, whenUnroutable });
}
