import type { Groups } from "../../groups/groups.ts";
import type { EventRecorder } from "./event-recorder.ts";

/**
 * Records what the cluster does by itself: the elections that this node wins, the peers that it loses and regains, and
 * the queues and exchanges that end with something else.
 *
 * A group of one elects its only member at every start, which is no news, and neither is a new queue's first leader.
 */
export function recordClusterEvents(groups: Groups, events: EventRecorder): void {
  groups.peers.onPresenceChanged((name, presence) => events.record(`node.${presence}`, { subject: name }));
  groups.catalogReplica.electionListeners.push(({ term }) => {
    if (groups.voters.length > 1) events.record("cluster.leader_elected", { details: { term } });
  });
  groups.queues.electionListeners.push(({ vhost, name, members }, { term }) => {
    if (members.length === 1 || term === 1) return;
    events.record("queue.leader_elected", { vhost, subject: name, details: { term }, isRoutine: true });
  });
  groups.catalogReplica.ownCommandListeners.push(({ kind }, { deletedQueues, endedExchanges = [] }) => {
    for (const { vhost, name } of kind === "node-started" ? deletedQueues : []) {
      events.record("queue.deleted", { vhost, subject: name, details: { reason: "not durable" }, isRoutine: true });
    }
    for (const { vhost, name, autoDelete } of endedExchanges) {
      const details = { reason: autoDelete ? "auto-delete" : "not durable" };
      events.record("exchange.deleted", { vhost, subject: name, details, isRoutine: true });
    }
  });
}
