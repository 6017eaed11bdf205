// Moving, copying and discarding messages. The broker does the work as a job, which these commands start and follow.
import { counted, whole } from "../../../admin/diagnosis/figures.ts";
import type { JobAction, JobStatus } from "../../../broker/messages/job-status.ts";
import { OperatorError } from "../../../platform/operator-error.ts";
import { type ApiClient, path } from "../../api/client.ts";
import { apiCommand, VHOST_FLAG } from "../../api/command.ts";
import { listCommand } from "../../api/list.ts";
import type { CommandOutput } from "../../api/output.ts";
import type { CliCommand, Given } from "../../command-line/command.ts";
import { integerFlag, repeatableFlag, required, switchFlag, textFlag, UsageError } from "../../command-line/flags.ts";
import { TIMES_HELP } from "../../command-line/value-flags.ts";
import { ProgressTeller } from "../../progress.ts";
import { stopSignal } from "../../signals.ts";
import { tell } from "../../terminal.ts";
import { FILTER_FLAGS, readFilter } from "./filters.ts";

const PAST_TENSE: Readonly<Record<JobAction, string>> = {
  move: "moved",
  copy: "copied",
  delete: "discarded",
  release: "released",
};
/** How long the node holds back its reply for the job's end. It sets the pace of the progress lines. */
const WAIT_SECONDS = 1;
const JOB_HELP = `The broker does the work, and leaves messages that a consumer holds. Ctrl-C cancels it, and what is done by then stays done. ${TIMES_HELP}`;

const SOURCE = { queue: required("The queue that has the messages") };
const TARGET_FLAGS = {
  to: textFlag("QUEUE", "The target, an existing queue in the same virtual host"),
  "to-origin": switchFlag("Send each message to the queue in which it last died"),
};
const JOB_FLAGS = {
  count: { ...integerFlag(1, Number.MAX_SAFE_INTEGER, "Stop after this many messages"), defaultText: "no limit" },
  id: repeatableFlag("ID", "Only the message with this id, as weir queue peek shows it"),
  "dry-run": switchFlag("Count what would be done, and change nothing"),
  detach: switchFlag("Start the job and return at once. weir queue jobs shows how far it is"),
  ...VHOST_FLAG,
  ...FILTER_FLAGS,
};

type JobFlags = Given<typeof SOURCE, typeof JOB_FLAGS>;

function transfer(action: "move" | "copy", describe: string, examples: readonly string[]): CliCommand {
  return apiCommand({
    describe,
    details: JOB_HELP,
    examples,
    positionals: SOURCE,
    flags: { ...TARGET_FLAGS, ...JOB_FLAGS },
    async run(api, given): Promise<CommandOutput> {
      const { to, "to-origin": to_origin } = given;
      if ((to !== undefined) === to_origin) throw new UsageError("give either --to QUEUE or --to-origin");
      return runJob(api, action, given, { to, to_origin });
    },
  });
}

export const move: CliCommand = transfer("move", "Move all or some of a queue's messages to another queue", [
  "weir queue move jobs.dead --to-origin --dry-run",
  "weir queue move jobs.dead --to jobs --reason expired --count 100",
]);

export const copy: CliCommand = transfer("copy", "Copy all or some of a queue's messages to another queue", [
  "weir queue copy jobs.dead --to jobs.debug --id 4711",
]);

export const discard: CliCommand = apiCommand({
  describe: "Delete the messages of a queue that a filter selects",
  details: JOB_HELP,
  examples: ["weir queue discard jobs.dead --until 30d --dry-run"],
  positionals: SOURCE,
  flags: JOB_FLAGS,
  async run(api, given): Promise<CommandOutput> {
    if (Object.keys(readFilter(given)).length === 0 && given.id.length === 0 && given.count === undefined) {
      throw new UsageError("give a filter, --id or --count; to discard all messages, use weir queue purge");
    }
    return runJob(api, "delete", given, {});
  },
});

export const release: CliCommand = apiCommand({
  describe: "End the wait of all or some of a queue's delayed messages",
  details: JOB_HELP,
  examples: ["weir queue release jobs --id 4711", "weir queue release amq.delayed.reminders --routing-key mail"],
  positionals: SOURCE,
  flags: JOB_FLAGS,
  run: (api, given) => runJob(api, "release", given, {}),
});

export const jobs: CliCommand = listCommand({
  describe: "List the moves, copies, discards and releases that run or have lately ended",
  columns: ["id", "vhost", "queue", "action", "dry_run", "to", "state", "processed", "scanned", "total", "reason"],
  route: "/message-jobs",
  routeIn: (vhost) => path`/message-jobs/${vhost}`,
});

export const cancel: CliCommand = apiCommand({
  describe: "Stop a move, a copy, a discard or a release. What it has done stays done",
  positionals: { job: required("The job's id, as weir queue jobs shows it") },
  flags: VHOST_FLAG,
  async run(api, { vhost, job: id }): Promise<CommandOutput> {
    const job = await follow(api, await api.call<JobStatus>("DELETE", routeOf({ vhost, id })));
    return { json: job, lines: [`The job is ${job.state}.`, ...describeJob(job)] };
  },
});

async function runJob(api: ApiClient, action: JobAction, given: JobFlags, target: object): Promise<CommandOutput> {
  const { vhost, queue, count, id: ids, detach } = given;
  const order = { ...target, filter: readFilter(given), ids: ids.length > 0 ? ids : undefined, count };
  // Listens before the job exists, or a signal during its start would leave it running unseen.
  const signal = stopSignal();
  const route = path`/queues/${vhost}/${queue}/messages/${action}`;
  const started = await api.start<JobStatus>(route, { ...order, dry_run: given["dry-run"] });
  if (detach) return { json: started, lines: [`The job ${started.id} is started. To follow it, run: weir queue jobs`] };
  const job = await follow(api, started, signal);
  const failure = job.state === "failed" ? `the job failed: ${job.reason}` : "the job was cancelled before its end";
  return { json: job, lines: describeJob(job), failure: job.state === "done" ? undefined : failure };
}

/** Returns the job once it has ended, and tells its progress until then. The signal cancels it. */
async function follow(api: ApiClient, started: JobStatus, signal?: Promise<unknown>): Promise<JobStatus> {
  const progress = new ProgressTeller();
  let mustCancel = false;
  void signal?.then(() => {
    mustCancel = true;
    tell(`cancelling the job ${started.id}; a second Ctrl-C ends this command at once, and may leave the job running`);
  });
  let job = started;
  try {
    while (job.state === "running") {
      const waiting = job.reason === null ? "" : `; waiting, because ${job.reason}`;
      progress.update(
        `${describeCount(job)} so far, of ${whole(job.scanned)} searched and ${whole(job.total)} in all${waiting}`,
      );
      job = await (mustCancel
        ? api.call<JobStatus>("DELETE", routeOf(job))
        : api.call<JobStatus>("GET", `${routeOf(job)}?wait=${WAIT_SECONDS}`));
    }
    return job;
  } catch (cause) {
    if (!(cause instanceof OperatorError)) throw cause;
    const known = `when last seen, the job ${job.id} had ${describeCount(job)}`;
    throw new OperatorError(`${cause.message}; ${known}, and weir queue jobs shows whether it goes on`, { cause });
  }
}

function routeOf({ vhost, id }: Pick<JobStatus, "vhost" | "id">): string {
  return path`/message-jobs/${vhost}/${id}`;
}

function describeCount({ action, dry_run: isDryRun, processed }: JobStatus): string {
  return `${isDryRun ? "counted" : PAST_TENSE[action]} ${counted(processed, "message")}`;
}

function describeJob({ action, dry_run: isDryRun, queue, processed, targets, skipped }: JobStatus): string[] {
  const verb = `${isDryRun ? "would be" : processed === 1 ? "was" : "were"} ${PAST_TENSE[action]}`;
  const left = (count: number, why: string): string[] =>
    count > 0 ? [`Passed over ${counted(count, "message")} ${why}.`] : [];
  return [
    `${counted(processed, "message")} ${verb} from ${queue}.`,
    ...targets.map((target) => `  ${whole(target.messages)} to ${target.queue}`),
    ...left(skipped.in_use, "in use: held by a consumer, delayed, or on the way out as a dead letter"),
    ...left(skipped.no_origin, "without an origin: it never died, or died in this queue or in one that is gone"),
    ...(isDryRun ? ["Nothing was changed."] : []),
  ];
}
