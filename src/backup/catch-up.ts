// Makes sure that this node's log has all that its groups had committed when a backup began.
//
// It is the test of a Raft election: a committed entry is on a majority, so a log that is at least as far as those of a
// majority has it. That needs no leader and no clock, and it writes nothing.
import { CATALOG_GROUP } from "../groups/catalog/catalog-replica.ts";
import type { Groups } from "../groups/groups.ts";
import type { Group } from "../groups/host/group.ts";
import { ifFailed, type Procedure } from "../peers/calls.ts";
import type { Clock } from "../platform/clock.ts";
import { holdsForMajority } from "../primitives/majority.ts";
import { pollUntil } from "../primitives/time-limit.ts";

const CATCH_UP_TIMEOUT_MS = 10_000;
const POLL_PERIOD_MS = 25;

/** A group's id, and the term and the index of one member's last entry. */
export type LogEnd = [group: number, term: number, index: number];

/** The answer leaves out the groups for which that node cannot speak. */
const LOG_ENDS: Procedure<readonly number[], LogEnd[]> = { name: "log-ends" };

/** Positive if `a` is the further of the two. */
export function compareEnds([, aTerm, aIndex]: LogEnd, [, bTerm, bIndex]: LogEnd): number {
  return aTerm - bTerm || aIndex - bIndex;
}

export function endOf({ id, raft }: Group): LogEnd {
  return [id, raft.lastTerm, raft.lastIndex];
}

/** This node's member of a group, unless it has none or a blank one. */
export function memberOf({ catalogReplica, queues }: Groups, id: number): Group | undefined {
  const group = id === CATALOG_GROUP ? catalogReplica.group : queues.replicas.get(id)?.group;
  return group?.raft.membership.voters.length ? group : undefined;
}

export function serveLogEnds(groups: Groups): void {
  groups.calls.serve(LOG_ENDS, (ids) => logEnds(groups, ids));
}

/** Resolves to those of the groups that have not caught up in time. */
export async function catchUp(groups: Groups, clock: Clock, ids: readonly number[]): Promise<Set<number>> {
  const self = groups.identity.member;
  /** For each group that still lags, the first answer of each voter. Under traffic a later one is a moving target. */
  const lagging = new Map(ids.map((id) => [id, new Map<string, LogEnd>()]));
  const beingAsked = new Set<string>();
  const ask = async (member: string): Promise<void> => {
    const unanswered = [...lagging].filter(([, ends]) => !ends.has(member)).map(([id]) => id);
    if (unanswered.length === 0 || beingAsked.has(member)) return;
    beingAsked.add(member);
    const answers = await groups.calls.call(member, LOG_ENDS, unanswered).catch(ifFailed([]));
    for (const end of answers) lagging.get(end[0])?.set(member, end);
    beingAsked.delete(member);
  };
  await pollUntil(clock, { limitMs: CATCH_UP_TIMEOUT_MS, periodMs: POLL_PERIOD_MS }, () => {
    for (const [id, ends] of lagging) {
      const group = memberOf(groups, id);
      if (!group || hasCaughtUp(group, ends)) lagging.delete(id);
    }
    for (const member of groups.members) if (member !== self) void ask(member);
    return lagging.size === 0;
  });
  return new Set(lagging.keys());
}

function hasCaughtUp(group: Group, ends: ReadonlyMap<string, LogEnd>): boolean {
  const { id: self, membership, isRecovering } = group.raft;
  return holdsForMajority(membership.voters, (voter) => {
    if (voter === self) return !isRecovering || membership.voters.length === 1;
    const theirs = ends.get(voter);
    return theirs !== undefined && compareEnds(endOf(group), theirs) >= 0;
  });
}

/** A member that is recovering from damage may have forgotten entries, so its log proves nothing. */
function logEnds(groups: Groups, ids: readonly number[]): LogEnd[] {
  return ids.flatMap((id) => {
    const group = memberOf(groups, id);
    return group && !group.raft.isRecovering ? [endOf(group)] : [];
  });
}
