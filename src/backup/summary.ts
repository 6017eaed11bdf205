// Says what a backup has and lacks.
import { describe } from "../catalog/names.ts";
import type { QueueRecord } from "../catalog/records.ts";
import { CATALOG_GROUP } from "../groups/catalog/catalog-replica.ts";
import type { Groups } from "../groups/groups.ts";
import { FORMAT_VERSION } from "../log/format.ts";
import { endOf, memberOf } from "./catch-up.ts";
import type { BackupSummary } from "./file/format.ts";

export type BackupGaps = Pick<BackupSummary, "missing" | "lagging" | "is_catalog_lagging">;

/** The catalog, and the durable queues of which this node has a copy. */
export function heldGroups(groups: Groups): number[] {
  groups.queues.deferredStarts.startAll();
  return [CATALOG_GROUP, ...groups.queues.replicas.keys()].filter((id) => memberOf(groups, id));
}

/** `isLagging` says of a group that this node has whether it may lack what was confirmed before the backup began. */
export function summarize(
  groups: Groups,
  isLagging: (group: number) => boolean,
  wallMs: number,
): Omit<BackupSummary, "files"> {
  const { catalog, identity, admission } = groups;
  const held = new Set(heldGroups(groups));
  const durable = [...catalog.queues()].filter((queue) => queue.durable);
  const named = ({ id, vhost, name }: QueueRecord): BackupSummary["lagging"][number] => ({ id, vhost, name });
  const nodesOf = ({ members }: QueueRecord): string[] =>
    members.filter((member) => member !== identity.member).map((member) => catalog.nodes.get(member)?.name ?? member);
  return {
    weir_version: admission.own.version ?? "",
    storage_format: FORMAT_VERSION,
    feature_level: catalog.featureLevel,
    taken_at: new Date(wallMs).toISOString(),
    cluster_id: identity.charter?.id ?? "",
    node: admission.own.name,
    nodes: admission.nodes.map(({ name }) => name),
    groups: [...held].flatMap((id) => memberOf(groups, id) ?? []).map(endOf),
    missing: durable.filter(({ id }) => !held.has(id)).map((queue) => ({ ...named(queue), nodes: nodesOf(queue) })),
    lagging: durable.filter(({ id }) => held.has(id) && isLagging(id)).map(named),
    is_catalog_lagging: isLagging(CATALOG_GROUP),
  };
}

export function laggingNamesOf({ lagging, is_catalog_lagging }: BackupGaps): string[] {
  return [...(is_catalog_lagging ? ["the definitions"] : []), ...lagging.map((queue) => describe("queue", queue))];
}

/** A line for each. */
export function describeGaps(gaps: BackupGaps): string[] {
  return [
    ...gaps.missing.map(
      (queue) => `Missing: the messages of ${describe("queue", queue)}, on ${queue.nodes.join(", ")}`,
    ),
    ...laggingNamesOf(gaps).map((name) => `May lack what was confirmed: ${name}`),
  ];
}
