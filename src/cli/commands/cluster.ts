import type { ClusterBody } from "../../admin/api/cluster/cluster-routes.ts";
import { path } from "../api/client.ts";
import { apiCommand } from "../api/command.ts";
import { type CommandOutput, done, table } from "../api/output.ts";
import { Verbs } from "../command-line/command.ts";
import { nameOf, switchFlag } from "../command-line/flags.ts";

const NODE = { node: nameOf("node") };
const REMOVAL_FLAGS = {
  "delete-queues": switchFlag("Delete the queues that cannot go on without the node, with their messages"),
};

const status = apiCommand({
  describe: "Show the nodes with their versions, alarms and queues, as the node that is asked sees them",
  async run(api): Promise<CommandOutput> {
    const cluster = await api.call<ClusterBody>("GET", "/cluster");
    return { json: cluster, lines: describeCluster(cluster) };
  },
});

const add = apiCommand({
  describe: "Add a running node to the cluster",
  details:
    "The node must be blank: started on an empty data directory, with --peers that name itself and a node of the cluster.",
  positionals: NODE,
  async run(api, { node }): Promise<CommandOutput> {
    await api.call("PUT", path`/cluster/nodes/${node}`);
    return done(`${node} is in the cluster. To put existing queues on it, run: weir queue grow ${node} --all`);
  },
});

const forget = apiCommand({
  describe: "Remove a stopped node for good",
  positionals: NODE,
  flags: REMOVAL_FLAGS,
  async run(api, { node, "delete-queues": deletesQueues }): Promise<CommandOutput> {
    await api.call("DELETE", path`/cluster/nodes/${node}?delete_queues=${deletesQueues}`);
    return done(`${node} is forgotten.`);
  },
});

const replace = apiCommand({
  describe: "Replace a node whose data is lost",
  details: "First start a node of the same name on an empty data directory. It then copies its queues from the others.",
  positionals: NODE,
  flags: REMOVAL_FLAGS,
  async run(api, { node, "delete-queues": deletesQueues }): Promise<CommandOutput> {
    await api.call("POST", path`/cluster/nodes/${node}/replace?delete_queues=${deletesQueues}`);
    return done(`${node} is replaced, and has caught up.`);
  },
});

export const clusterVerbs: Verbs = new Verbs({ status, add, forget, replace });

function describeCluster({ id, node, has_majority: hasMajority, nodes, waiting }: ClusterBody): string[] {
  if (id === null) return [`${node} is blank and in no cluster yet. Its log says what it waits for.`];
  const remedy = (blank: string): string => (nodes.some(({ name }) => name === blank) ? "replace" : "add");
  return [
    `Cluster ${id}, as seen by ${node}, which ${hasMajority ? "reaches" : "cannot reach"} a majority.`,
    "",
    ...table(nodes, [
      "name",
      "state",
      "version",
      "feature_level",
      "address",
      "queue_leaders",
      "queue_members",
      "alarms",
    ]),
    ...waiting.flatMap((blank) => ["", `A blank ${blank} waits for: weir cluster ${remedy(blank)} ${blank}`]),
  ];
}
