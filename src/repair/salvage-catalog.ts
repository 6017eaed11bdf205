import { Catalog } from "../catalog/catalog.ts";
import { decodeCommand, type Found } from "../catalog/commands.ts";
import type { NodeRecord } from "../catalog/records.ts";
import { decodeSnapshot, encodeSnapshot } from "../catalog/snapshot.ts";
import {
  decodeCatalogImage,
  decodeProposal,
  type ProposerPosition,
  skippedBetween,
} from "../groups/catalog/catalog-records.ts";
import { type GroupHistory, isWhole } from "./histories.ts";

/** The default vhost and user, for a catalog whose founding command is lost. */
export type CatalogDefaults = Pick<Found, "vhost" | "user">;

export interface SalvagedCatalog {
  readonly catalog: Catalog;
  /**
   * The highest queue id whose name is certain. Ids are assigned in the order of the declares, so after a lost catalog
   * command any later id may belong to another name.
   */
  readonly lastSureQueueId: number;
  readonly isWhole: boolean;
  /** Its beginning is lost, so it has the default user and vhost of a new node. */
  readonly isRefounded: boolean;
}

export function salvageCatalog(history: GroupHistory | undefined, defaults: CatalogDefaults): SalvagedCatalog {
  const image = history?.state && decodeCatalogImage(history.state);
  const progress = image?.progress ?? new Map<string, ProposerPosition>();
  const catalog = image ? Catalog.restore(image.catalog) : new Catalog();
  let lastSureQueueId: number | undefined;
  let isRefounded = false;
  const markFirstLoss = (): number => {
    isRefounded = catalog.nodes.size === 0;
    catalog.apply({ kind: "found", nodes: [], ...defaults });
    return catalog.lastQueueId;
  };
  for (const { entry, missingBefore } of history?.steps ?? []) {
    if (missingBefore > 0) lastSureQueueId ??= markFirstLoss();
    if (entry.kind !== "command") continue;
    const proposal = decodeProposal(entry.command.head);
    const skipped = skippedBetween(progress.get(proposal.member), proposal);
    if (skipped < 0 || (skipped > 0 && lastSureQueueId === undefined)) continue;
    progress.set(proposal.member, proposal);
    const command = decodeCommand(proposal.command);
    if (!("id" in command) || command.id <= (lastSureQueueId ?? command.id)) catalog.apply(command);
  }
  lastSureQueueId ??= markFirstLoss();
  return { catalog, lastSureQueueId, isWhole: history !== undefined && isWhole(history), isRefounded };
}

/** The snapshot of a catalog in which `node` is the only one, and has every durable queue. */
export function snapshotForOne(catalog: Catalog, node: NodeRecord): Buffer {
  const state = decodeSnapshot(catalog.snapshot());
  state.nodes.clear();
  state.nodes.set(node.member, { ...node, featureLevel: catalog.featureLevel });
  for (const queue of [...state.queuesById.values()]) {
    Object.assign(queue, { members: [node.member], leaving: undefined, moves: undefined, founders: undefined });
    if (!queue.durable) state.removeQueue(queue);
  }
  return encodeSnapshot(state);
}
