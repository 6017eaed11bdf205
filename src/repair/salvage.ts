// Decides what a repaired directory holds. It only reads.
import { textField } from "../amqp/field-table.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Command } from "../catalog/commands.ts";
import type { QueueRecord } from "../catalog/records.ts";
import { CATALOG_GROUP } from "../groups/catalog-replica.ts";
import { bodyOf } from "../groups/group-records.ts";
import type { Body } from "../log/body.ts";
import type { Charter } from "../peers/hello.ts";
import type { Directory } from "../platform/disk.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { isWhole, type Remains, remainsOf } from "./histories.ts";
import { type Furniture, type SalvagedCatalog, salvageCatalog } from "./salvage-catalog.ts";
import { queueOfBodies, type SalvagedQueue, salvageQueue } from "./salvage-queue.ts";
import { type Finding, survey } from "./survey.ts";

/** Messages without a known queue get a vhost of their own, since nobody knows who may read them. */
export const SALVAGE_VHOST = "salvaged";

export interface QueueSalvage extends SalvagedQueue {
  readonly record: QueueRecord;
  /**
   * - `partial`: records of it are missing.
   * - `absent`: this directory has none that is surely its own.
   * - `nameless`: it was made for messages whose queue is not known.
   */
  readonly history: "whole" | "partial" | "absent" | "nameless";
}

export interface Salvage {
  readonly findings: readonly Finding[];
  readonly definitions: SalvagedCatalog;
  /** The durable ones. */
  readonly queues: readonly QueueSalvage[];
  /** Whether other nodes rely on what this one has stored. */
  readonly hasPeers: boolean;
}

export async function salvage(directory: Directory, furniture: Furniture, timeMs: number): Promise<Salvage> {
  const segments = await survey(directory);
  const findings = segments.flatMap((segment) => segment.findings);
  const remains = await remainsOf(directory, segments);
  const { histories } = remains;
  const definitions = salvageCatalog(histories.get(CATALOG_GROUP), furniture);
  const { catalog, lastSureQueueId } = definitions;
  const queues = [...catalog.queues()]
    .filter(({ durable }) => durable)
    .map((record): QueueSalvage => {
      const history = record.id <= lastSureQueueId ? histories.get(record.id) : undefined;
      return {
        ...salvageQueue(history),
        record,
        history: !history ? "absent" : isWhole(history) ? "whole" : "partial",
      };
    });

  const mayLackOwners =
    findings.some(({ harm }) => harm === "hole") ||
    queues.some(({ history }) => history === "partial") ||
    [...histories].some(([id, history]) => id > lastSureQueueId && !isWhole(history));
  const nameless: [string, SalvagedQueue][] = [...histories]
    .filter(([id]) => id > lastSureQueueId)
    .map(([id, history]) => [`queue-${id}`, salvageQueue(history)]);
  if (mayLackOwners) nameless.push(["unclaimed", await queueOfBodies(directory, unclaimedOf(remains), timeMs)]);
  for (const [name, queue] of nameless) {
    if (queue.keptCount + queue.lostCount + queue.unaccountedCount === 0) continue;
    queues.push({ ...queue, record: declareForSalvage(catalog, name), history: "nameless" });
  }
  return { findings, definitions, queues, hasPeers: hasPeers(remains, definitions) };
}

function unclaimedOf({ copies, histories }: Remains): Set<Body> {
  const unclaimed = new Set(copies);
  for (const { image, steps } of histories.values()) {
    for (const body of image?.bodies ?? []) unclaimed.delete(body);
    for (const { entry } of steps) unclaimed.delete(bodyOf(entry) as Body);
  }
  return unclaimed;
}

function declareForSalvage(catalog: Catalog, wanted: string): QueueRecord {
  const vhost = SALVAGE_VHOST;
  const apply = (command: Command): QueueRecord | undefined => {
    const { refusal, queue } = catalog.apply(command);
    if (refusal) throw new OperatorError(`cannot keep messages in the vhost '${vhost}': ${refusal.message}`);
    return queue;
  };
  if (!catalog.vhost(vhost)) apply({ kind: "add-vhost", name: vhost });
  for (const { name: user, tags } of catalog.users()) {
    if (!tags.includes("administrator")) continue;
    apply({ kind: "put-permission", vhost, user, configure: ".*", write: ".*", read: ".*" });
  }
  let name = wanted;
  for (let n = 2; catalog.vhost(vhost)?.queues.has(name); n++) name = `${wanted}.${n}`;
  return apply({
    kind: "declare-queue",
    vhost,
    name,
    serverNamed: false,
    durable: true,
    autoDelete: false,
    arguments: new Map([["x-queue-type", textField("classic")]]),
    defaultType: "classic",
    members: [],
    boot: 0,
  }) as QueueRecord;
}

/** A catalog that is whole knows. Without one, any sign of another node counts. */
function hasPeers({ identity, histories }: Remains, { catalog, isWhole, isRefounded }: SalvagedCatalog): boolean {
  const isSure = isWhole && !isRefounded;
  const { member, charter }: { member?: string; charter?: Charter } = JSON.parse(identity?.toString() ?? "{}");
  const witnesses = isSure ? [histories.get(CATALOG_GROUP)] : [...histories.values()];
  const members = [
    ...catalog.nodes.keys(),
    ...witnesses.flatMap((history) => [history?.membership?.voters ?? [], history?.membership?.learners ?? []].flat()),
    ...(isSure ? [] : (charter?.founders ?? []).map((founder) => founder.member)),
    ...(member === undefined ? [] : [member]),
  ];
  return new Set(members).size > 1;
}
