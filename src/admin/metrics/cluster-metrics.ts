// Raft and the links between nodes. Where RabbitMQ has a name for a figure, it is that name.

import { sum } from "../../primitives/sum.ts";
import type { NodeView } from "../node-view.ts";
import type { Labels, MetricSet } from "./metric-set.ts";
import type { ObjectCounts } from "./object-counts.ts";

/** How Erlang numbers the states of a link, which RabbitMQ's alerts rely on. */
const LINK_PENDING = 1;
const LINK_UP = 3;

export function addClusterMetrics(metrics: MetricSet, { broker: { groups } }: NodeView, objects: ObjectCounts): void {
  const { peers, admission, identity } = groups;
  const overPeers = (pick: (member: string) => number) => (): [Labels, number][] =>
    admission.nodes
      .filter(({ member }) => member !== identity.member)
      .map(({ name, member }) => [{ peer: name }, pick(member)]);

  metrics.gauge("weir_raft_groups_awake", "Quorum queues here that keep a timer", [], () => objects.awakeGroups);
  metrics.gauge(
    "weir_queues_without_leader",
    "Queues whose leader this node cannot reach",
    [],
    () => objects.queuesWithoutLeader,
  );
  metrics.gauge("rabbitmq_unreachable_cluster_peers_count", "Peers to which this node has no link", [], () =>
    sum(admission.nodes, ({ member }) => Number(!peers.isLinked(member))),
  );
  metrics.gauge("weir_lease", "1 while a majority of the cluster answers this node", [], () => Number(peers.hasLease));
  metrics.gauge(
    "erlang_vm_dist_node_state",
    "3 while the link to a peer is up",
    ["peer"],
    overPeers((member) => (peers.isLinked(member) ? LINK_UP : LINK_PENDING)),
  );
  metrics.gauge(
    "weir_peer_unsent_bytes",
    "What waits to be written to a peer",
    ["peer"],
    overPeers((member) => peers.of(member).link?.unsentBytes ?? 0),
  );
  metrics.gauge(
    "weir_peer_round_trip_seconds",
    "The last ping's round trip",
    ["peer"],
    overPeers((member) => peers.of(member).roundTripMs / 1000),
  );
}
