import { IDENTITY_GROUP } from "../groups/membership/identity.ts";
import { RecordKind } from "../log/format.ts";
import type { Place } from "../log/place.ts";
import { sum } from "../primitives/sum.ts";
import { BodyIds, BodyPlaces } from "./body-places.ts";
import type { Format1Log } from "./format-1-log.ts";
import { decodeFormat1Checkpoint } from "./format-1-records.ts";

/**
 * A checkpoint may grow by this factor: it names a body by its place instead of a short id, and keeps ranges of ids
 * instead of a mark for each message.
 */
const CHECKPOINT_GROWTH = 2;
/** For the header of a group's new checkpoint, and its mentions in an index and in the manifests. */
const BYTES_PER_GROUP = 256;
const SPARE_BYTES = 1024 * 1024;

export interface SurveyedGroup {
  /** Where the group's latest checkpoint is. */
  readonly checkpoint: Place;
  /** Where the group's last record is: that checkpoint, or the last entry after it. */
  last: Place;
  /**
   * The size of the heads of the entries after the checkpoint. No entry adds more than that to a page or a checkpoint.
   */
  entryBytes: number;
}

/** What a migration must know before it writes. */
export interface MigrationSurvey {
  /** The catalog and the queues. */
  readonly groups: ReadonlyMap<number, SurveyedGroup>;
  /** Undefined if the node crashed in its very first start. */
  readonly identity: Buffer | undefined;
  readonly places: BodyPlaces;
  /** A generous estimate of what the migration writes. */
  readonly neededBytes: number;
}

/** Reads everything that the migration will need, so that damage is found before anything is written. */
export async function survey(log: Format1Log): Promise<MigrationSurvey> {
  const groups = await findGroups(log);
  const identityPlace = groups.get(IDENTITY_GROUP)?.checkpoint;
  groups.delete(IDENTITY_GROUP);
  const bytesFor = ({ checkpoint, entryBytes }: SurveyedGroup): number =>
    BYTES_PER_GROUP + CHECKPOINT_GROWTH * checkpoint.sizeBytes + entryBytes;
  return {
    groups,
    identity: identityPlace && (await log.read(identityPlace)),
    places: await findBodies(log, groups.values()),
    neededBytes: SPARE_BYTES + sum(groups.values(), bytesFor),
  };
}

async function findGroups(log: Format1Log): Promise<Map<number, SurveyedGroup>> {
  const groups = new Map<number, SurveyedGroup>();
  for await (const records of log.segments()) {
    for (const { kind, group, head, place } of records) {
      if (kind === RecordKind.checkpoint) groups.set(group, { checkpoint: place, last: place, entryBytes: 0 });
      // An entry without a checkpoint before it is older than its group's checkpoint, or its group is gone.
      const found = kind === RecordKind.entry && groups.get(group);
      if (!found) continue;
      found.last = place;
      found.entryBytes += head.length;
    }
  }
  return groups;
}

/**
 * Finds where the bodies lie that the checkpoints name by id. The entries after a checkpoint have theirs in their own
 * records.
 */
async function findBodies(log: Format1Log, groups: Iterable<SurveyedGroup>): Promise<BodyPlaces> {
  const ids = new BodyIds();
  for (const { checkpoint } of groups) {
    const { bodies, readEntries } = decodeFormat1Checkpoint(await log.read(checkpoint));
    for (const { id } of bodies) ids.add(id);
    for (const { body } of readEntries()) if (body) ids.add(body.id);
  }
  const places = new BodyPlaces(ids);
  if (places.isEmpty) return places;
  for await (const records of log.segments()) {
    for (const { bodyId, place } of records) if (bodyId !== 0) places.set(bodyId, place);
  }
  return places;
}
