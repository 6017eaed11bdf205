// Every replica judges every command, so all must judge alike. A feature is therefore used only once the cluster's level,
// which is the lowest of its nodes, has reached the feature's. No node may join or return below it, so it never falls.

import { refusal } from "../../amqp/errors.ts";
import type { Command } from "../commands.ts";
import type { NodeRecord, QueueRecord } from "../records.ts";
import { FEATURES, type Feature } from "./table.ts";

const FIRST_LEVEL = 1;

/** The level of this build. */
export const FEATURE_LEVEL: number = Math.max(FIRST_LEVEL, ...FEATURES.map(({ level }) => level));

/** What a node runs. */
export type Release = Required<Pick<NodeRecord, "version" | "featureLevel">>;

type NodesByMember = ReadonlyMap<string, NodeRecord>;

export function levelOf(node: Partial<Release>): number {
  return node.featureLevel ?? FIRST_LEVEL;
}

export function clusterLevelOf(nodes: NodesByMember): number {
  let level = nodes.size === 0 ? FIRST_LEVEL : Number.POSITIVE_INFINITY;
  for (const node of nodes.values()) level = Math.min(level, levelOf(node));
  return level;
}

/** Throws a refusal that names the nodes to upgrade. */
export function requireFeature(nodes: NodesByMember, { level, name }: Feature): void {
  const behind = [...nodes.values()].filter((node) => levelOf(node) < level).map((node) => node.name);
  if (behind.length > 0) throw refusal(`${name} needs feature level ${level}: first upgrade ${behind.join(", ")}`);
}

export function requireFeaturesOf(nodes: NodesByMember, command: Command): void {
  for (const feature of unavailableIn(nodes)) if (uses(command, feature)) requireFeature(nodes, feature);
}

/** Returns the queue without the arguments that the oldest node does not know, so that all nodes treat it alike. */
export function atClusterLevel(nodes: NodesByMember, queue: QueueRecord): QueueRecord {
  const unknown = unavailableIn(nodes).flatMap(({ queueArguments = [] }) => queueArguments);
  if (unknown.length === 0) return queue;
  return { ...queue, arguments: new Map([...queue.arguments].filter(([name]) => !unknown.includes(name))) };
}

function unavailableIn(nodes: NodesByMember): Feature[] {
  const clusterLevel = clusterLevelOf(nodes);
  return FEATURES.filter(({ level }) => level > clusterLevel);
}

function uses(command: Command, feature: Feature): boolean {
  if (command.kind === "batch") return command.commands.some((part) => uses(part, feature));
  if (feature.isUsedBy?.(command)) return true;
  return command.kind === "declare-queue" && (feature.queueArguments ?? []).some((name) => command.arguments.has(name));
}
