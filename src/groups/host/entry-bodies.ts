// How the bodies of entries travel to a follower. One whose messages have all been removed travels as an empty blob.
import { type Body, isAbsent } from "../../log/body.ts";
import type { Log } from "../../log/log.ts";
import { idsOfEnqueue } from "../../queue/state/commands.ts";
import type { Group } from "./group.ts";
import { bodyOf, type GroupEntry } from "./group-records.ts";

const OMITTED: Buffer = Buffer.alloc(0);

/**
 * Returns the bodies of the entries, or undefined if any must be read from the disk. They lie in the cache, so they
 * must be copied in this turn.
 */
export function cachedBlobs(group: Group, entries: readonly GroupEntry[]): Buffer[] | undefined {
  const blobs = entries.map((entry) => bodyOf(entry)?.bytes ?? (neededBody(group, entry) ? undefined : OMITTED));
  return blobs.includes(undefined) ? undefined : (blobs as Buffer[]);
}

/** Reads the bodies of the entries. The result may be sent only if the group still leads in the same term. */
export async function readBlobs(log: Log, group: Group, entries: readonly GroupEntry[]): Promise<Buffer[]> {
  const bodies = entries.map((entry) => neededBody(group, entry));
  const inPlace = bodies.map((body) => (body && log.canRead(body) ? body : undefined));
  const found = (await log.read(inPlace.filter((body) => body !== undefined))).reverse();
  const blobs: Buffer[] = [];
  for (const [i, entry] of entries.entries()) {
    if (inPlace[i]) blobs.push(found.pop() as Buffer);
    else blobs.push(bodies[i] ? await readMoved(log, group, entry) : OMITTED);
  }
  return blobs;
}

function neededBody({ appliedIndex, messages }: Group, entry: GroupEntry): Body | undefined {
  if (entry.kind !== "command" || !entry.command.body || isAbsent(entry.command.body)) return undefined;
  if (entry.index > appliedIndex) return entry.command.body;
  const [from, to] = idsOfEnqueue(entry.command.head);
  return messages?.levelOf(from).ids.countIn(from, to) ? entry.command.body : undefined;
}

/** Reads a body that compaction has moved since its entry was applied. Only the queue's state knows its new place. */
async function readMoved(log: Log, { messages }: Group, entry: GroupEntry): Promise<Buffer> {
  if (entry.kind !== "command") return OMITTED;
  const [firstId] = idsOfEnqueue(entry.command.head);
  const page = messages?.levelOf(firstId).pageFrom(firstId);
  const found = await page?.use(() => {
    const body = page.find(firstId)?.body;
    return body && !isAbsent(body) ? log.read([body]) : undefined;
  });
  return found?.[0] ?? OMITTED;
}
