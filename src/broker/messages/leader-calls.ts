// Messages are searched and moved on the node that leads their queue, so that no body crosses a link for nothing.
import type { QueueClient } from "../../groups/client/queue-client.ts";
import type { Groups } from "../../groups/groups.ts";
import { ifFailed, type Procedure } from "../../peers/calls.ts";
import type { QueueBrowser } from "../../queue/leader/browser.ts";

/** A request to a queue's leader. The reply is null from a node that does not lead the queue, or is not ready yet. */
export type LeaderProcedure<Input, Output> = Procedure<{ queueId: number; input: Input }, Output | null>;

export function serveAsLeader<Input, Output>(
  { calls, queues }: Groups,
  procedure: LeaderProcedure<Input, Output>,
  handle: (browser: QueueBrowser, input: Input) => Promise<Output>,
): void {
  calls.serve(procedure, ({ queueId, input }) => {
    const replica = queues.replicas.get(queueId);
    // Without a lease, the others may have elected another leader.
    const browser = replica?.leaseNumber === undefined ? undefined : replica.leader?.browser;
    return browser ? handle(browser, input) : null;
  });
}

/**
 * Resolves to null if no leader took the request, and to undefined if the link to the leader ended before the reply. In
 * that case the request may have had its effect.
 */
export async function callLeader<Input, Output>(
  { calls }: Groups,
  { leaderMember, record }: QueueClient,
  procedure: LeaderProcedure<Input, Output>,
  input: Input,
): Promise<Output | null | undefined> {
  if (leaderMember === undefined) return null;
  return calls.call(leaderMember, procedure, { queueId: record.id, input }).catch(ifFailed(undefined));
}
