import type { CommandModule } from "yargs";
import type { ChangedBody, MemberBody } from "../../admin/api/cluster/member-routes.ts";
import type { QueueRow } from "../../admin/api/reports/queues.ts";
import { path } from "../api/client.ts";
import { apiCommand, commandGroup, DEFAULT_VHOST, VHOST_FLAG } from "../api/command.ts";
import { HELD_BY_COLUMNS, listCommand } from "../api/list.ts";
import { done, type Report, table } from "../api/report.ts";
import { nameArgument } from "../flags.ts";

const MOVES = {
  grow: { method: "POST", verb: "add", describe: "Make a node a member of quorum queues", result: "is a member of" },
  shrink: { method: "DELETE", verb: "delete", describe: "Take a node out of quorum queues", result: "is out of" },
} as const;

/** What a row has only if the queue's figures are known. */
const FIGURES = [
  "messages",
  "messages_ready",
  "messages_unacknowledged",
  "messages_dlx",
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

const purge = apiCommand({
  command: "purge <queue>",
  describe: "Discard a queue's ready messages",
  flags: (parser) => parser.positional("queue", nameArgument("queue")).options(VHOST_FLAG),
  async run(api, { vhost = DEFAULT_VHOST, queue }): Promise<Report> {
    await api.call("DELETE", path`/queues/${vhost}/${queue}/contents`);
    return done(`${queue} is purged.`);
  },
});

const remove = apiCommand({
  command: "delete <queue>",
  describe: "Delete a queue and its messages",
  flags: (parser) =>
    parser.positional("queue", nameArgument("queue")).options({
      ...VHOST_FLAG,
      "if-empty": { type: "boolean", default: false, describe: "Only if it has no messages" },
      "if-unused": { type: "boolean", default: false, describe: "Only if it has no consumers" },
      force: { type: "boolean", default: false, describe: "Even if its node, or most of its members, are lost" },
    }),
  async run(api, { vhost = DEFAULT_VHOST, queue, force, "if-empty": ifEmpty, "if-unused": ifUnused }): Promise<Report> {
    await api.call("DELETE", path`/queues/${vhost}/${queue}?if-empty=${ifEmpty}&if-unused=${ifUnused}&force=${force}`);
    return done(`${queue} is deleted.`);
  },
});

const members = apiCommand({
  command: "members <queue>",
  describe: "Show a queue's leader and its other members",
  flags: (parser) => parser.positional("queue", nameArgument("queue")).options(VHOST_FLAG),
  async run(api, { vhost = DEFAULT_VHOST, queue }): Promise<Report> {
    const rows = await api.call<MemberBody[]>("GET", path`/queues/quorum/${vhost}/${queue}/status`);
    return { json: rows, lines: table(rows, ["node", "role", "term", "commit_index", "last_index"]) };
  },
});

const policies = apiCommand({
  command: "policies <queue>",
  describe: "Show the policies that match a queue, and why any of them does not apply",
  flags: (parser) => parser.positional("queue", nameArgument("queue")).options(VHOST_FLAG),
  async run(api, { vhost = DEFAULT_VHOST, queue }): Promise<Report> {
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

function move(change: keyof typeof MOVES): CommandModule {
  const { method, verb, describe, result } = MOVES[change];
  return apiCommand({
    command: `${change} <node> [queue]`,
    describe,
    flags: (parser) =>
      parser
        .positional("node", nameArgument("node"))
        .positional("queue", { type: "string", describe: "The queue's name" })
        .options(VHOST_FLAG)
        .option("all", { type: "boolean", describe: "Every quorum queue, in every virtual host unless -p names one" })
        .check(({ queue, all }) => Boolean(queue) !== Boolean(all) || "after the node, give either a queue or --all"),
    async run(api, { node, queue, vhost }): Promise<Report> {
      if (queue) {
        await api.call(method, path`/queues/quorum/${vhost ?? DEFAULT_VHOST}/${queue}/replicas/${verb}`, { node });
        return done(`${node} ${result} ${queue}.`);
      }
      const changed = await api.call<ChangedBody>(method, path`/queues/quorum/replicas/on/${node}/${change}`, {
        vhost,
      });
      return { json: changed, lines: [`${node} ${result} them all: ${count(changed)} changed.`] };
    },
  });
}

const rebalance = apiCommand({
  command: "rebalance",
  describe: "Even out how many quorum queues each node leads",
  flags: (parser) => parser,
  async run(api): Promise<Report> {
    const changed = await api.call<ChangedBody>("POST", "/rebalance/queues");
    return { json: changed, lines: [`${count(changed)} got another leader.`] };
  },
});

export const queueCommands: CommandModule = commandGroup("queue", "List, purge, delete and move queues", [
  list,
  purge,
  remove,
  policies,
  members,
  move("grow"),
  move("shrink"),
  rebalance,
]);

function count({ queues }: ChangedBody): string {
  return queues === 1 ? "1 queue" : `${queues} queues`;
}
