// The commands for the members of quorum queues.
import type { ChangedBody, MemberBody } from "../../../admin/api/cluster/member-routes.ts";
import { path } from "../../api/client.ts";
import { ANY_VHOST_FLAG, apiCommand, DEFAULT_VHOST, VHOST_FLAG } from "../../api/command.ts";
import { type CommandOutput, done, table } from "../../api/output.ts";
import type { CliCommand } from "../../command-line/command.ts";
import { nameOf, optional, switchFlag, UsageError } from "../../command-line/flags.ts";

const MEMBER_CHANGES = {
  grow: { method: "POST", verb: "add", describe: "Make a node a member of quorum queues", result: "is a member of" },
  shrink: { method: "DELETE", verb: "delete", describe: "Take a node out of quorum queues", result: "is out of" },
} as const;

export const members: CliCommand = apiCommand({
  describe: "Show a queue's leader and its other members",
  positionals: { queue: nameOf("queue") },
  flags: VHOST_FLAG,
  async run(api, { vhost, queue }): Promise<CommandOutput> {
    const rows = await api.call<MemberBody[]>("GET", path`/queues/quorum/${vhost}/${queue}/status`);
    return { json: rows, lines: table(rows, ["node", "role", "term", "commit_index", "last_index"]) };
  },
});

export function changeMembers(change: keyof typeof MEMBER_CHANGES): CliCommand {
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

export const rebalance: CliCommand = apiCommand({
  describe: "Even out how many quorum queues each node leads",
  async run(api): Promise<CommandOutput> {
    const changed = await api.call<ChangedBody>("POST", "/rebalance/queues");
    return { json: changed, lines: [`${count(changed)} got another leader.`] };
  },
});

function count({ queues }: ChangedBody): string {
  return queues === 1 ? "1 queue" : `${queues} queues`;
}
