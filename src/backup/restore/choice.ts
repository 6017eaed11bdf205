// Chooses, among backups of one cluster, the one from which each group is restored.
import { CATALOG_GROUP } from "../../groups/catalog/catalog-replica.ts";
import { compareEnds, type LogEnd } from "../catch-up.ts";
import type { BackupSummary } from "../file/format.ts";
import type { BackupGaps } from "../summary.ts";

/**
 * For each group, the position in `summaries` of the backup whose copy of it is furthest. By Raft's rules that one has
 * every committed entry that any of the others has, whatever the nodes' clocks said.
 */
export function furthestCopies(summaries: readonly BackupSummary[]): Map<number, number> {
  const furthest = new Map<number, { readonly end: LogEnd; readonly position: number }>();
  for (const [position, { groups }] of summaries.entries()) {
    for (const end of groups) {
      const rival = furthest.get(end[0]);
      if (!rival || compareEnds(end, rival.end) > 0) furthest.set(end[0], { end, position });
    }
  }
  return new Map([...furthest].map(([group, { position }]) => [group, position]));
}

/** What the backups lack even together. */
export function gapsOf(summaries: readonly BackupSummary[]): BackupGaps {
  const chosen = furthestCopies(summaries);
  const { missing, is_catalog_lagging } = summaries[chosen.get(CATALOG_GROUP) ?? 0] as BackupSummary;
  return {
    missing: missing.filter(({ id }) => !chosen.has(id)),
    lagging: summaries.flatMap(({ lagging }, position) => lagging.filter(({ id }) => chosen.get(id) === position)),
    is_catalog_lagging,
  };
}
