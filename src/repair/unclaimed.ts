// Builds the queue `unclaimed`. It gets the intact bodies that may belong to a queue whose own record of them is lost.
import { type Body, chunksOf } from "../log/body.ts";
import { copySize, NO_GROUP, RecordKind } from "../log/format.ts";
import { bodyPlaceOf } from "../log/recovery/replay.ts";
import { MIN_SHARED_BYTES } from "../log/shared-bodies.ts";
import { IdSet } from "../primitives/ids/id-set.ts";
import { RangeMap } from "../primitives/ids/range-map.ts";
import { sum } from "../primitives/sum.ts";
import { MessageView } from "../queue/message/layout.ts";
import { columnOf, NO_TTL } from "../queue/state/batch.ts";
import { firstIdOf } from "../queue/state/priorities.ts";
import { Sections } from "../queue/state/sections.ts";
import { type OldLog, READ_STEP_BYTES } from "./old-log.ts";
import type { FoundBatch } from "./queue-contents.ts";
import type { QueueSalvager, SalvagedQueue } from "./salvage-queue.ts";

export interface KnownLosses {
  /** Entries or checkpoints are missing. */
  readonly mayLackOwners: boolean;
  /** The queues of which no checkpoint is left. */
  readonly withoutCheckpoint: ReadonlySet<number>;
  readonly lastSureQueueId: number;
  /** By queue id. `finish` has been called on those that keep messages. */
  readonly salvagers: ReadonlyMap<number, QueueSalvager>;
}

/** A body with a batch of messages, and what its record tells of its owner. */
interface IntactBody {
  readonly body: Body;
  readonly group: number;
  readonly isCopy: boolean;
  readonly isFormat1: boolean;
  /** Whether some queue keeps it. */
  readonly isHeld: boolean;
}

/**
 * The queue has every message of each such body, acknowledged or not, since the records of acks cannot be matched to
 * it.
 */
export async function unclaimedQueue(log: OldLog, losses: KnownLosses, timeMs: number): Promise<SalvagedQueue> {
  const bodiesBySegment = await unclaimedBodies(log, losses);
  async function* batches(): AsyncGenerator<FoundBatch[]> {
    let firstId = firstIdOf(0);
    for (const [segment, { offsets, sizes }] of bodiesBySegment) {
      const all = Array.from(offsets, (offset, i) => ({
        body: log.open({ segment, offset, sizeBytes: sizes[i] as number }),
      }));
      for (const chunk of chunksOf(all, READ_STEP_BYTES)) {
        const found = await log.read(chunk.map(({ body }) => body));
        yield chunk.map(({ body }, i) => {
          const sizes = messageSizesOf(found[i] as Buffer);
          const shape = { count: sizes.length, sizes: columnOf(sizes), ttlsMs: NO_TTL };
          firstId += shape.count;
          return { record: { firstId: firstId - shape.count, shape, enqueuedAtMs: timeMs }, body };
        });
      }
    }
  }
  const ids = new IdSet();
  for await (const chunk of batches()) {
    for (const { record, body } of chunk) {
      ids.addRange(record.firstId, record.firstId + record.shape.count);
      log.hold(body);
    }
  }
  const counts = { keptCount: ids.size, lostCount: 0, unaccountedCount: 0 };
  return {
    ids,
    returns: new RangeMap(),
    awaitingDeadLetter: new RangeMap(),
    sections: new Sections(),
    batches,
    ...counts,
  };
}

async function unclaimedBodies(
  log: OldLog,
  losses: KnownLosses,
): Promise<Map<number, { offsets: Uint32Array; sizes: Uint32Array }>> {
  const bySegment = new Map<number, { offsets: Uint32Array; sizes: Uint32Array }>();
  const withDamagedPages = [...losses.salvagers.values()].filter(({ missingBytes }) => missingBytes.size > 0);
  const keptOffsets = new Map<QueueSalvager, Map<number, Set<number>>>();
  for (const queue of withDamagedPages) keptOffsets.set(queue, await keptOffsetsOf(queue));
  for (const segment of log.segments) {
    const queues = withDamagedPages.filter(({ missingBytes }) => missingBytes.has(segment));
    if (!losses.mayLackOwners && queues.length === 0) continue;
    const candidates = await candidatesIn(log, segment);
    const chosen = new Set([
      ...candidates.filter((candidate) => losses.mayLackOwners && mayHaveLostItsOwner(candidate, losses)),
      ...queues.flatMap((queue) => {
        const kept = keptOffsets.get(queue)?.get(segment);
        const others = candidates.filter(({ body }) => !kept?.has(body.offset));
        return ofDamagedPages(others, queue.group, queue.missingBytes.get(segment) as number);
      }),
    ]);
    const bodies = candidates.filter((candidate) => chosen.has(candidate)).map(({ body }) => body);
    const offsets = Uint32Array.from(bodies, ({ offset }) => offset);
    bySegment.set(segment, { offsets, sizes: Uint32Array.from(bodies, ({ sizeBytes }) => sizeBytes) });
  }
  return bySegment;
}

function mayHaveLostItsOwner({ group, isCopy, isFormat1, isHeld }: IntactBody, losses: KnownLosses): boolean {
  const { withoutCheckpoint, lastSureQueueId, salvagers } = losses;
  // A copy without a group may be shared, so it can have lost one owner and kept another.
  if (isCopy) return !isHeld || (group === NO_GROUP && !isFormat1 && withoutCheckpoint.size > 0);
  // The body is part of an entry. An entry of format 2 names its queue, which has then found the body itself. Entries
  // of format 1 are not read, so their bodies are orphans if the queue's checkpoint or name is lost.
  return isFormat1 && !isHeld && (withoutCheckpoint.has(group) || (group > lastSureQueueId && !salvagers.has(group)));
}

/** Which of a segment's bodies a queue's damaged pages may have listed, if they held `missingBytes` there. */
function ofDamagedPages(candidates: readonly IntactBody[], group: number, missingBytes: number): IntactBody[] {
  const own = candidates.filter((one) =>
    one.isFormat1 ? !one.isHeld && (one.isCopy || one.group === group) : one.isCopy && one.group === group,
  );
  if (sum(own, ({ body }) => copySize(body.sizeBytes)) === missingBytes) return own;
  // The rest may be bodies that it shared with other queues, whether or not those still keep them.
  const mayBeShared = (one: IntactBody): boolean =>
    !one.isFormat1 &&
    (one.isCopy ? one.group === NO_GROUP : one.group !== group && one.body.sizeBytes >= MIN_SHARED_BYTES);
  return [...own, ...candidates.filter(mayBeShared)];
}

/** By segment, the offsets of the bodies that the queue keeps, for the segments in which it also misses bodies. */
async function keptOffsetsOf(queue: QueueSalvager): Promise<Map<number, Set<number>>> {
  const offsets = new Map([...queue.missingBytes.keys()].map((segment) => [segment, new Set<number>()]));
  for await (const batches of queue.batches()) {
    for (const { body } of batches) offsets.get(body.segment?.number ?? 0)?.add(body.offset);
  }
  return offsets;
}

async function candidatesIn(log: OldLog, segment: number): Promise<IntactBody[]> {
  const isFormat1 = !log.format2Segments.includes(segment);
  const candidates: IntactBody[] = [];
  for (const record of await log.recordsOf(segment)) {
    const { kind, group, hasBody } = record;
    if (!hasBody || (kind !== RecordKind.copy && kind !== RecordKind.entry)) continue;
    const body = log.open(bodyPlaceOf(segment, record));
    if (!log.isIntact(body)) continue;
    candidates.push({ body, group, isCopy: kind === RecordKind.copy, isFormat1, isHeld: log.holderCountOf(body) > 0 });
  }
  return candidates;
}

function messageSizesOf(batch: Buffer): number[] {
  const message = new MessageView();
  const sizes: number[] = [];
  for (let at = 0; at < batch.length; at = message.end) sizes.push(message.moveTo(batch, at).end - message.bodyAt);
  return sizes;
}
