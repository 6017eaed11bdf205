import type { QueueRow } from "../../../admin/api/reports/queues.ts";
import { path } from "../../api/client.ts";
import { apiCommand, VHOST_FLAG } from "../../api/command.ts";
import { HELD_BY_COLUMNS, listCommand } from "../../api/list.ts";
import { type CommandOutput, done, table } from "../../api/output.ts";
import { Verbs } from "../../command-line/command.ts";
import { nameOf, switchFlag, textFlag, UsageError } from "../../command-line/flags.ts";
import { tableFlag, VALUES_HELP } from "../../command-line/value-flags.ts";
import { queueTypeFlag } from "../../queue-type.ts";
import { cancel, copy, discard, jobs, move, release } from "./jobs.ts";
import { changeMembers, members, rebalance } from "./members.ts";
import { peek } from "./peek.ts";

/** The fields that a row lacks while the queue's figures are not known. */
const FIGURES = [
  "messages",
  "messages_ready",
  "messages_unacknowledged",
  "messages_dlx",
  "messages_delayed",
  "message_bytes",
  "message_bytes_ready",
  "message_bytes_unacknowledged",
  "messages_persistent",
  "message_bytes_persistent",
  "consumer_capacity",
  "consumer_utilisation",
  "consumers",
  "active_consumer_since",
  ...["publish", "deliver_get", "redeliver", "ack"].flatMap((of) => [
    `message_stats.${of}`,
    `message_stats.${of}_details.rate`,
  ]),
  ...HELD_BY_COLUMNS,
];

const list = listCommand({
  describe: "List queues, with the counts that they have now",
  columns: ["vhost", "name", "type", "state", "node", "messages_ready", "messages_unacknowledged", "consumers"],
  optional: [...FIGURES, "delivery_limit", "arguments.*", "effective_policy_definition.*"],
  route: "/queues",
  routeIn: (vhost) => path`/queues/${vhost}`,
});

const declare = apiCommand({
  describe: "Create a durable queue, unless the same one exists",
  details: `It fails if the queue exists with other settings. ${VALUES_HELP}`,
  examples: ["weir queue declare orders --type quorum -a x-delivery-limit=5 -a x-dead-letter-exchange=dlx"],
  positionals: { queue: nameOf("queue") },
  flags: {
    type: { ...queueTypeFlag("Its type"), aliases: ["queue-type"], defaultText: "that of the virtual host" },
    argument: { ...tableFlag("An argument, such as x-max-length=1000"), short: "a" },
    transient: switchFlag("Do not make it durable, so that it goes when its node stops"),
    "auto-delete": switchFlag("Delete it when its last consumer goes"),
    node: textFlag("NAME", "The node to place it, or its leader, on"),
    ...VHOST_FLAG,
  },
  async run(api, { vhost, queue, type, argument, transient, node, ...flags }): Promise<CommandOutput> {
    if (type && "x-queue-type" in argument) throw new UsageError("give either --type or the argument x-queue-type");
    const body = { type, durable: !transient, auto_delete: flags["auto-delete"], arguments: argument, node };
    await api.call("PUT", path`/queues/${vhost}/${queue}`, body);
    return done(`${queue} is declared.`);
  },
});

const purge = apiCommand({
  describe: "Discard a queue's ready messages",
  positionals: { queue: nameOf("queue") },
  flags: VHOST_FLAG,
  async run(api, { vhost, queue }): Promise<CommandOutput> {
    await api.call("DELETE", path`/queues/${vhost}/${queue}/contents`);
    return done(`${queue} is purged.`);
  },
});

const remove = apiCommand({
  describe: "Delete a queue and its messages",
  positionals: { queue: nameOf("queue") },
  flags: {
    ...VHOST_FLAG,
    "if-empty": switchFlag("Only if it has no messages"),
    "if-unused": switchFlag("Only if it has no consumers"),
    force: switchFlag("Even if its node, or most of its members, are lost for good"),
  },
  async run(api, { vhost, queue, force, "if-empty": ifEmpty, "if-unused": ifUnused }): Promise<CommandOutput> {
    await api.call("DELETE", path`/queues/${vhost}/${queue}?if-empty=${ifEmpty}&if-unused=${ifUnused}&force=${force}`);
    return done(`${queue} is deleted.`);
  },
});

const policies = apiCommand({
  describe: "Show the policies that match a queue, and why any of them does not apply",
  positionals: { queue: nameOf("queue") },
  flags: VHOST_FLAG,
  async run(api, { vhost, queue }): Promise<CommandOutput> {
    const row = await api.call<QueueRow>("GET", path`/queues/${vhost}/${queue}`);
    const rows = [
      ...(["policy", "operator_policy"] as const).flatMap((kind) =>
        row[kind] === null ? [] : [{ name: row[kind], kind, applies: "yes", reason: null }],
      ),
      ...row.unapplied_policies.map(({ name, kind, reason }) => ({ name, kind, applies: "no", reason })),
    ];
    return { json: rows, lines: table(rows, ["name", "kind", "applies", "reason"]) };
  },
});

export const queueVerbs: Verbs = new Verbs({
  list,
  declare,
  purge,
  delete: remove,
  peek,
  move,
  copy,
  discard,
  release,
  jobs,
  cancel,
  policies,
  members,
  grow: changeMembers("grow"),
  shrink: changeMembers("shrink"),
  rebalance,
});
