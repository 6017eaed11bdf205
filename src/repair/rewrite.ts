import { encodeCatalogImage } from "../groups/catalog/catalog-records.ts";
import { CATALOG_GROUP } from "../groups/catalog/catalog-replica.ts";
import type { HostContext } from "../groups/host/context.ts";
import { encodeCheckpoint } from "../groups/host/group-records.ts";
import { Identity } from "../groups/membership/identity.ts";
import { chunksOf, placeOf } from "../log/body.ts";
import { NO_GROUP, RecordKind } from "../log/format.ts";
import { Log, type LogOptions } from "../log/log.ts";
import { recover } from "../log/recovery/recovery.ts";
import { charterOf } from "../peers/founding.ts";
import type { Logger } from "../platform/logger.ts";
import { IdRanges } from "../primitives/ids/id-ranges.ts";
import { IdSet } from "../primitives/ids/id-set.ts";
import { KEYS } from "../queue/deduplication/key-section.ts";
import { PageCache } from "../queue/state/page-cache.ts";
import { QueueState } from "../queue/state/state.ts";
import { READ_STEP_BYTES } from "./old-log.ts";
import type { QueueOutcome, Salvage } from "./salvage.ts";
import { snapshotForOne } from "./salvage-catalog.ts";

const ignore = (): void => {};
const SILENT: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

export interface RewriteOptions extends Omit<LogOptions, "failed" | "readBytes"> {
  readonly nodeName: string;
}

/**
 * Writes what was salvaged as a new log into an empty directory. The log gets a new member id and a new cluster of one,
 * so that no former peer relies on a vote or an entry that was lost.
 */
export async function rewrite(salvage: Salvage, options: RewriteOptions): Promise<void> {
  const recovery = await recover(options.directory, SILENT);
  await new Promise<void>((resolve, failed) => {
    const log = new Log({ ...options, readBytes: READ_STEP_BYTES, failed }, recovery);
    fill({ ...options, log, failed }, salvage, options).then(resolve, failed);
  });
}

async function fill(
  context: HostContext,
  { definitions, queues }: Salvage,
  { nodeName }: RewriteOptions,
): Promise<void> {
  const { log } = context;
  const identity = new Identity(context, undefined);
  const node = { member: identity.member, name: nodeName };
  const store = (group: number, state: Buffer): void => {
    const point = { index: 1, term: 1, membership: { voters: [node.member], learners: [] } };
    const hardState = { term: point.term, votedFor: undefined };
    log.appendCheckpoint(group, encodeCheckpoint({ hardState, point, state, entries: [] }));
  };
  identity.charter = charterOf([node]);
  identity.checkpoint();
  const catalog = snapshotForOne(definitions.catalog, node);
  store(CATALOG_GROUP, encodeCatalogImage({ progress: new Map(), catalog }));
  const pages = new PageCache(context);
  // The log copies what it is given, so all reads can use the same memory.
  const readRoom = Buffer.allocUnsafeSlow(2 * READ_STEP_BYTES);
  for (const queue of queues) {
    const state = new QueueState(pages, queue.record.id);
    await copy(queue, log, state, readRoom);
    store(queue.record.id, state.checkpoint());
    // Only frees its pages' memory, since nothing compacts this log.
    state.clear();
  }
  await log.close();
}

/**
 * Copies a queue's messages into the new log. All will be flagged as redelivered, since the record of a delivery may be
 * lost.
 */
async function copy(queue: QueueOutcome, log: Log, state: QueueState, readRoom: Buffer): Promise<void> {
  const { ids, returns, awaitingDeadLetter, sections, record, oldLog } = queue;
  for await (const batches of queue.batches()) {
    for (const chunk of chunksOf(batches, READ_STEP_BYTES)) {
      const uncopied = chunk.map(({ body }) => body).filter((body) => !oldLog.newPlaceOf(body));
      const found = await oldLog.read(uncopied, readRoom);
      // After the read, which so overlaps with the sync of the chunk before.
      await log.room();
      const bytesOf = new Map(uncopied.map((body, i) => [body, found[i] as Buffer]));
      for (const { record: batch, body } of chunk) {
        const [place, isShared] = [oldLog.newPlaceOf(body), oldLog.holderCountOf(body) > 1];
        const copied = place
          ? log.open(place)
          : log.appendBody(RecordKind.copy, isShared ? NO_GROUP : record.id, bytesOf.get(body) as Buffer);
        if (isShared) oldLog.setNewPlace(body, placeOf(copied));
        const { firstId, endId, count } = state.add(batch, copied, true);
        // The batch's messages that had left the queue are removed now, while its page is still in memory.
        if (ids.countIn(firstId, endId) < count) state.remove(IdSet.of(new IdRanges([firstId, endId])).without(ids));
      }
    }
  }
  sections.get(KEYS)?.repair(ids, queue.lostCount + queue.unaccountedCount > 0);
  Object.assign(state, { returns, awaitingDeadLetter, sections });
  for (const level of state.levels.values()) level.horizon = level.nextId;
}
