import type { ChangedBody, MemberBody } from "../../../admin/api/cluster/member-routes.ts";
import type { QueueRow } from "../../../admin/api/reports/queues.ts";
import { path } from "../../api/client.ts";
import { ANY_VHOST_FLAG, apiCommand, DEFAULT_VHOST, VHOST_FLAG } from "../../api/command.ts";
import { HELD_BY_COLUMNS, listCommand } from "../../api/list.ts";
import { type CommandOutput, done, table } from "../../api/output.ts";
import { type CliCommand, Verbs } from "../../command-line/command.ts";
import { nameOf, optional, switchFlag, UsageError } from "../../command-line/flags.ts";

const MEMBER_CHANGES = {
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

const members = apiCommand({
  describe: "Show a queue's leader and its other members",
  positionals: { queue: nameOf("queue") },
  flags: VHOST_FLAG,
  async run(api, { vhost, queue }): Promise<CommandOutput> {
    const rows = await api.call<MemberBody[]>("GET", path`/queues/quorum/${vhost}/${queue}/status`);
    return { json: rows, lines: table(rows, ["node", "role", "term", "commit_index", "last_index"]) };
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

function changeMembers(change: keyof typeof MEMBER_CHANGES): CliCommand {
  const { method, verb, describe, result } = MEMBER_CHANGES[change];
  return apiCommand({
    describe,
    positionals: { node: nameOf("node"), queue: optional("The queue's name") },
    flags: {
      vhost: { ...ANY_VHOST_FLAG.vhost, describe: "The virtual host", defaultText: "/, or with --all every one" },
      all: switchFlag("Every quorum queue, in place of one by its name"),
    },
    async run(api, { node, queue, vhost, all }): Promise<CommandOutput> {
      if (Boolean(queue) === all) throw new UsageError("after the node, give either a queue or --all");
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
  describe: "Even out how many quorum queues each node leads",
  async run(api): Promise<CommandOutput> {
    const changed = await api.call<ChangedBody>("POST", "/rebalance/queues");
    return { json: changed, lines: [`${count(changed)} got another leader.`] };
  },
});

export const queueVerbs: Verbs = new Verbs({
  list,
  purge,
  delete: remove,
  policies,
  members,
  grow: changeMembers("grow"),
  shrink: changeMembers("shrink"),
  rebalance,
});

function count({ queues }: ChangedBody): string {
  return queues === 1 ? "1 queue" : `${queues} queues`;
}
