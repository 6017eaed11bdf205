import type { Argv, CommandModule } from "yargs";
import type { ClusterBody } from "../../admin/api/cluster/cluster-routes.ts";
import { path } from "../api/client.ts";
import { apiCommand, commandGroup } from "../api/command.ts";
import { done, type Report, table } from "../api/report.ts";
import { nameArgument } from "../flags.ts";

function withNode(parser: Argv<object>): Argv<{ node: string }> {
  return parser.positional("node", nameArgument("node"));
}

function withRemoval(parser: Argv<object>): Argv<{ node: string; "delete-queues": boolean }> {
  return withNode(parser).option("delete-queues", {
    type: "boolean",
    default: false,
    describe: "Delete the queues that cannot live on without the node, with their messages",
  });
}

const status = apiCommand({
  command: "status",
  describe: "Show the nodes, as one of them sees them",
  flags: (parser) => parser,
  async run(api): Promise<Report> {
    const cluster = await api.call<ClusterBody>("GET", "/cluster");
    return { json: cluster, lines: describeCluster(cluster) };
  },
});

const add = apiCommand({
  command: "add <node>",
  describe: "Take in a blank node that is running",
  flags: withNode,
  async run(api, { node }): Promise<Report> {
    await api.call("PUT", path`/cluster/nodes/${node}`);
    return done(`${node} is in the cluster. To put existing queues on it, run: weir queue grow ${node} --all`);
  },
});

const forget = apiCommand({
  command: "forget <node>",
  describe: "Remove a stopped node for good",
  flags: withRemoval,
  async run(api, { node, "delete-queues": deletesQueues }): Promise<Report> {
    await api.call("DELETE", path`/cluster/nodes/${node}?delete_queues=${deletesQueues}`);
    return done(`${node} is forgotten.`);
  },
});

const replace = apiCommand({
  command: "replace <node>",
  describe: "Give a lost node's place to the blank one of the same name",
  flags: withRemoval,
  async run(api, { node, "delete-queues": deletesQueues }): Promise<Report> {
    await api.call("POST", path`/cluster/nodes/${node}/replace?delete_queues=${deletesQueues}`);
    return done(`${node} is replaced, and has caught up.`);
  },
});

export const clusterCommands: CommandModule = commandGroup("cluster", "Show and change the nodes of a cluster", [
  status,
  add,
  forget,
  replace,
]);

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
