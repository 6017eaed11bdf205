// The names and letters are those of RabbitMQ's PerfTest, where it has the option.

import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import {
  choiceFlag,
  type Flag,
  type FlagValues,
  integerFlag,
  readInteger,
  repeatableFlag,
  switchFlag,
  textFlag,
} from "../command-line/flags.ts";
import { STAMP_BYTES } from "./load/message.ts";
import { CONFIRM_STRATEGIES, DEFAULT_PLAN, inFlightLimit, type LoadPlan, usesNamedQueues } from "./plan.ts";
import { planWith, SWEEPS, type SweptOption } from "./sweep.ts";

const CLIENTS_MAX = 20_000;
const QUEUES_MAX = 10_000;
const SIZE_MAX_BYTES = 128 * 1024 * 1024;
const SECONDS_MAX = 86_400;
const SWEPT_MAX: Record<SweptOption, number> = { confirm: 100_000, qos: 65_535, "multi-ack-every": 65_535 };
const SWEEP_TIMES = { warmupSeconds: 1, seconds: 3, drainSeconds: 2 };

/** The default only shows in the help. The value stays undefined, so that `readPlan` can tell which flags were given. */
function whole(min: number, max: number, describe: string, otherwise: unknown): Flag<number | undefined> {
  return { ...integerFlag(min, max, describe), defaultText: String(otherwise) };
}

const usual = DEFAULT_PLAN;

export const PERF_OPTIONS = {
  uri: {
    ...repeatableFlag("URL", "An amqp:// or amqps:// URL, or several with commas between them"),
    short: "H",
    aliases: ["uris", "url"],
    defaultText: "WEIR_URL, or guest on 127.0.0.1:5672",
  },
  producers: { ...whole(0, CLIENTS_MAX, "Publishing connections", usual.producers), short: "x" },
  consumers: { ...whole(0, CLIENTS_MAX, "Consuming connections", usual.consumers), short: "y" },
  queues: whole(1, QUEUES_MAX, "Temporary queues to spread the connections over", usual.queues),
  "quorum-queue": switchFlag("Declare quorum queues instead of classic ones"),
  queue: {
    ...textFlag(
      "NAME",
      "Use this queue in place of temporary ones. It is not deleted, and other clients' messages stay in it",
    ),
    short: "u",
  },
  "queue-pattern": textFlag("PATTERN", "Like --queue, for several: a name with %d in it"),
  "queue-pattern-from": whole(0, 1e9, "The first number for %d", 1),
  "queue-pattern-to": whole(0, 1e9, "The last number for %d", "the first"),
  size: { ...whole(STAMP_BYTES, SIZE_MAX_BYTES, "Bytes in a body", usual.sizeBytes), short: "s" },
  flag: { ...choiceFlag("FLAG", ["persistent"], "Mark each message"), short: "f" },
  rate: { ...whole(1, 1e8, "Messages a second from each producer", "no limit"), short: "r" },
  pmessages: { ...whole(1, 1e12, "Messages from each producer", "no limit"), short: "C" },
  time: { ...whole(1, SECONDS_MAX, "Seconds to measure", usual.seconds), short: "z" },
  warmup: whole(0, SECONDS_MAX, "Seconds of load before the measuring starts", usual.warmupSeconds),
  confirm: {
    ...whole(0, SWEPT_MAX.confirm, "The most unconfirmed messages of a producer; 0 for no confirms", usual.inFlight),
    short: "c",
  },
  "confirm-strategy": {
    ...choiceFlag("HOW", CONFIRM_STRATEGIES, "How to wait for confirms"),
    defaultText: usual.confirmStrategy,
  },
  qos: { ...whole(0, SWEPT_MAX.qos, "Prefetch; 0 for no limit", usual.prefetch), short: "q" },
  "multi-ack-every": {
    ...whole(1, SWEPT_MAX["multi-ack-every"], "Deliveries for each ack", usual.ackEvery),
    short: "A",
  },
  autoack: { ...switchFlag("Consume without acks"), short: "a" },
  "drain-timeout": whole(
    0,
    SECONDS_MAX,
    "Seconds that consumers get at the end to work off a backlog",
    usual.drainSeconds,
  ),
  "loss-timeout": whole(
    1,
    SECONDS_MAX,
    "Seconds without a delivery after which missing messages count as lost",
    usual.lossTimeoutSeconds,
  ),
  json: switchFlag("Print the summary as JSON"),
  sweep: choiceFlag("FLAG", Object.keys(SWEEPS) as SweptOption[], "Try several values of a flag, and name the best"),
  "sweep-values": textFlag("LIST", "The values to try, with commas between them"),
  chart: { ...textFlag("FILE", "Where a sweep writes its SVG chart"), defaultText: "weir-perf-FLAG.svg" },
};

type PerfFlags = FlagValues<typeof PERF_OPTIONS>;

export function readPlan(flags: PerfFlags): LoadPlan {
  const base = flags.sweep ? { ...usual, ...SWEEP_TIMES } : usual;
  const strategy = flags["confirm-strategy"];
  const plan: LoadPlan = {
    producers: flags.producers ?? base.producers,
    consumers: flags.consumers ?? base.consumers,
    queues: readQueueNames(flags) ?? flags.queues ?? base.queues,
    queueType: flags["quorum-queue"] ? "quorum" : base.queueType,
    sizeBytes: flags.size ?? base.sizeBytes,
    persistent: flags.flag === "persistent",
    rate: flags.rate ?? base.rate,
    messages: flags.pmessages ?? base.messages,
    confirmStrategy: strategy ?? (flags.confirm === 0 ? "none" : base.confirmStrategy),
    inFlight: flags.confirm || base.inFlight,
    prefetch: flags.qos ?? base.prefetch,
    ackEvery: flags.autoack ? 0 : (flags["multi-ack-every"] ?? base.ackEvery),
    warmupSeconds: flags.warmup ?? (flags.pmessages ? 0 : base.warmupSeconds),
    seconds: flags.time ?? (flags.pmessages ? 0 : base.seconds),
    drainSeconds: flags["drain-timeout"] ?? base.drainSeconds,
    lossTimeoutSeconds: flags["loss-timeout"] ?? base.lossTimeoutSeconds,
  };
  const limit = inFlightLimit(plan);
  refuseIf((flags.confirm ?? limit) !== limit, `--confirm ${flags.confirm} contradicts --confirm-strategy ${strategy}`);
  refuseIf(flags.autoack && flags["multi-ack-every"], "--autoack sends no acks, so --multi-ack-every cannot apply");
  refuseIf(
    flags.autoack && plan.consumers > 0 && usesNamedQueues(plan),
    "--autoack would discard the messages of others, so it takes no named queue",
  );
  refuseIf(plan.producers + plan.consumers === 0, "there must be a producer or a consumer");
  refuseIf(plan.producers === 0 && !usesNamedQueues(plan), "without producers, name a --queue to consume");
  refuseIf(plan.producers === 0 && plan.messages, "--pmessages needs a producer");
  refuseIf(!flags.sweep && (flags["sweep-values"] ?? flags.chart), "--sweep-values and --chart need --sweep");
  refuseIf(!flags.sweep && wouldStall(plan), STALL);
  return plan;
}

/** In ascending order. */
export function readSweepValues(flags: PerfFlags, option: SweptOption, plan: LoadPlan): number[] {
  const isOfProducers = option === "confirm";
  refuseIf(flags[option] !== undefined, `--sweep ${option} sets --${option} itself; use --sweep-values`);
  refuseIf(usesNamedQueues(plan), "--sweep needs empty queues for each value, so it takes no named ones");
  refuseIf(isOfProducers && inFlightLimit(plan) <= 1, "--sweep confirm needs the strategy window or pipelined");
  refuseIf(
    !isOfProducers && (plan.consumers === 0 || plan.ackEvery === 0),
    `--sweep ${option} needs consumers that ack`,
  );
  const given = flags["sweep-values"]
    ?.split(",")
    .map((word) => readInteger(word.trim(), "--sweep-values", 1, SWEPT_MAX[option]));
  const canRun = (value: number): boolean => !wouldStall(planWith(plan, option, value));
  const values = given ?? SWEEPS[option].values.filter(canRun);
  refuseIf(values.length === 0 || !values.every(canRun), STALL);
  return [...new Set(values)].sort((a, b) => a - b);
}

const STALL = "--multi-ack-every must not exceed --qos, or the consumer would wait for ever";

function wouldStall({ prefetch, ackEvery }: LoadPlan): boolean {
  return prefetch > 0 && ackEvery > prefetch;
}

function readQueueNames(flags: PerfFlags): string[] | undefined {
  const { queue, queues, "queue-pattern": pattern, "queue-pattern-from": given, "queue-pattern-to": to } = flags;
  const ways = [queue, queues, pattern].filter((way) => way !== undefined);
  refuseIf(ways.length > 1, "give only one of --queues, --queue and --queue-pattern");
  const needsPattern = (pattern ?? given ?? to) !== undefined;
  refuseIf(needsPattern && !pattern?.includes("%d"), "--queue-pattern must be a name with %d in it");
  const name = queue ?? pattern;
  if (name === undefined) return undefined;
  const from = given ?? 1;
  const length = (to ?? from) - from + 1;
  refuseIf(length < 1 || length > QUEUES_MAX, `--queue-pattern-from and -to must span 1 to ${QUEUES_MAX} queues`);
  const names = pattern ? Array.from({ length }, (_, i) => pattern.replaceAll("%d", String(from + i))) : [name];
  const isUnfit = (each: string): boolean => each === "" || Buffer.byteLength(each) > SHORT_STRING_MAX_BYTES;
  refuseIf(names.some(isUnfit), `a queue's name must be 1 to ${SHORT_STRING_MAX_BYTES} bytes long`);
  return names;
}

function refuseIf(isWrong: unknown, problem: string): void {
  if (isWrong) throw new OperatorError(problem);
}
