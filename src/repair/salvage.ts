// Works out what can be saved from a damaged directory: the definitions, and the messages of each queue. It writes
// nothing; `rewrite.ts` makes a new log of the result.
import { textField } from "../amqp/field-table.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Command } from "../catalog/commands.ts";
import { holdersOf } from "../catalog/plans/nodes.ts";
import type { QueueRecord } from "../catalog/records.ts";
import { CATALOG_GROUP } from "../groups/catalog/catalog-replica.ts";
import { IDENTITY_GROUP } from "../groups/membership/identity.ts";
import { isPendingFlush } from "../log/recovery/damaged-flushes.ts";
import { UNFINISHED_MIGRATION } from "../migration/migrate.ts";
import type { Charter } from "../peers/hello.ts";
import type { ReadableDirectory } from "../platform/disk.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { notMigrated } from "./format-1.ts";
import { type GroupHistory, historiesOf, isWhole, outlinesOf } from "./histories.ts";
import { OldLog } from "./old-log.ts";
import { type CatalogDefaults, type SalvagedCatalog, salvageCatalog } from "./salvage-catalog.ts";
import { QueueSalvager, type SalvagedQueue, searchForBatches } from "./salvage-queue.ts";
import { type LogFinding, survey } from "./survey.ts";
import { unclaimedQueue } from "./unclaimed.ts";

const PENDING_FLUSH = "was cut off the log by a start, and what it holds is not counted";

/** Messages without a known queue get a vhost of their own, since nobody knows who may read them. */
export const SALVAGE_VHOST = "salvaged";

export interface QueueOutcome extends SalvagedQueue {
  readonly record: QueueRecord;
  /** Where its bodies lie. */
  readonly oldLog: OldLog;
  /**
   * How much of the queue's history was found.
   * - `whole`: all of it.
   * - `partial`: some of its records are missing.
   * - `absent`: this directory has no record that surely belongs to it.
   * - `elsewhere`: this node was not a member of the queue.
   * - `nameless`: the repair made this queue, for messages whose own queue is not known.
   */
  readonly history: "whole" | "partial" | "absent" | "elsewhere" | "nameless";
}

interface StoredIdentity {
  readonly member?: string;
  readonly charter?: Charter;
}

export interface Salvage {
  readonly findings: readonly LogFinding[];
  readonly definitions: SalvagedCatalog;
  /** The durable queues. */
  readonly queues: readonly QueueOutcome[];
  /** Whether other nodes rely on what this one has stored. */
  readonly hasPeers: boolean;
}

/** A log that is known to be intact needs no search for unclaimed bodies, which could find only acknowledged ones. */
export async function salvage(
  directory: ReadableDirectory,
  defaults: CatalogDefaults,
  timeMs: number,
  { seeksUnclaimed = true }: { readonly seeksUnclaimed?: boolean } = {},
): Promise<Salvage> {
  const files = await directory.list();
  if (files.includes(UNFINISHED_MIGRATION)) throw notMigrated(directory.path);
  const { segments, manifest } = await survey(directory);
  const oldLog = new OldLog(directory, segments);
  const outlines = await outlinesOf(oldLog);
  const hasIdentity =
    outlines.has(IDENTITY_GROUP) || manifest?.checkpoints.some(({ group }) => group === IDENTITY_GROUP);
  if (!hasIdentity && segments.some(({ isFormat1 }) => isFormat1)) throw notMigrated(directory.path);
  const findings = segments.flatMap((segment) => segment.findings);
  for (const file of files.filter(isPendingFlush)) {
    findings.push({ file, problem: PENDING_FLUSH, harm: "harmless" });
  }
  const storedIdentity = outlines.get(IDENTITY_GROUP)?.checkpoint;
  const identity: StoredIdentity = storedIdentity ? JSON.parse(String(await oldLog.readOne(storedIdentity))) : {};

  const catalogHistory = (await historiesOf(oldLog, outlines, (id) => id === CATALOG_GROUP)).get(CATALOG_GROUP);
  const definitions = salvageCatalog(catalogHistory, defaults);
  const { catalog, lastSureQueueId } = definitions;
  const records = [...catalog.queues()].filter(({ durable }) => durable);
  const durableIds = new Set(records.map(({ id }) => id));
  const isQueue = (id: number): boolean => id !== IDENTITY_GROUP && (id > lastSureQueueId || durableIds.has(id));
  const histories = await historiesOf(oldLog, outlines, isQueue);
  const salvagers = new Map([...histories].map(([id, history]) => [id, new QueueSalvager(oldLog, id, history)]));
  for (const queue of salvagers.values()) await queue.check();
  await searchForBatches(oldLog, salvagers);

  const queues = records.map((record): QueueOutcome => {
    const history = record.id <= lastSureQueueId ? histories.get(record.id) : undefined;
    const queue = ((history && salvagers.get(record.id)) ?? new QueueSalvager(oldLog, record.id, undefined)).finish();
    const isMember = identity.member === undefined || holdersOf(record).includes(identity.member);
    // The change that made this node a member may be among the lost ones.
    if (!isMember && (definitions.isWhole || !history)) {
      return { ...queue, lostCount: 0, unaccountedCount: 0, record, oldLog, history: "elsewhere" };
    }
    return { ...queue, record, oldLog, history: !history ? "absent" : isWhole(history) ? "whole" : "partial" };
  });
  const nameless = [...salvagers]
    .filter(([id]) => id > lastSureQueueId)
    .map(([id, queue]): [string, SalvagedQueue] => [`queue-${id}`, queue.finish()]);
  const mayLackOwners =
    findings.some(({ harm }) => harm === "hole") ||
    [...salvagers.values()].some(({ mayHaveMovedBatches }) => mayHaveMovedBatches) ||
    [...histories.values()].some((history) => !isWhole(history));
  const ownIds = queues.filter(({ history }) => history !== "elsewhere").map(({ record }) => record.id);
  const withoutCheckpoint = new Set([...ownIds, ...histories.keys()].filter((id) => !histories.get(id)?.state));
  const losses = { mayLackOwners, withoutCheckpoint, lastSureQueueId, salvagers };
  if (seeksUnclaimed) nameless.push(["unclaimed", await unclaimedQueue(oldLog, losses, timeMs)]);
  for (const [name, queue] of nameless) {
    if (queue.keptCount + queue.lostCount + queue.unaccountedCount === 0) continue;
    queues.push({ ...queue, record: declareForSalvage(catalog, name), oldLog, history: "nameless" });
  }
  return {
    findings,
    definitions,
    queues,
    hasPeers: hasPeers(identity, catalogHistory, histories, definitions),
  };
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

/**
 * Whether the node is one of several. An undamaged catalog settles that. With a damaged one, any trace of another
 * member counts, in a queue's membership or in the charter.
 */
function hasPeers(
  { member, charter }: StoredIdentity,
  catalogHistory: GroupHistory | undefined,
  queueHistories: ReadonlyMap<number, GroupHistory>,
  { catalog, isWhole, isRefounded }: SalvagedCatalog,
): boolean {
  const isSure = isWhole && !isRefounded;
  const consulted = [catalogHistory, ...(isSure ? [] : queueHistories.values())];
  const members = [
    ...catalog.nodes.keys(),
    ...consulted.flatMap((history) => [history?.membership?.voters ?? [], history?.membership?.learners ?? []].flat()),
    ...(isSure ? [] : (charter?.founders ?? []).map((founder) => founder.member)),
    ...(member === undefined ? [] : [member]),
  ];
  return new Set(members).size > 1;
}
